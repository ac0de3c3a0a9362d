//! A service's requests are bounded, fenced, watched, dropped and drained by their pool.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{io, thread};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::response::sse::{Event, Sse};
use axum::routing::get as route;
use cofferdam::monitor::Policy;
use cofferdam::{App, Listener, Outcome, Server, TowerService, Workers};
use futures_lite::{StreamExt, stream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use crate::support::{Client, eventually, get, while_running};

pub(crate) struct Rig {
    pub(crate) server: Server,
    pub(crate) address: SocketAddr,
    _runtime: Runtime,
}

impl Rig {
    pub(crate) fn start(router: Router, workers: Workers) -> Self {
        Self::with_grace(router, workers, crate::PATIENCE)
    }

    fn with_grace(router: Router, workers: Workers, grace: Duration) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let app = App::new("app", "/")
            .handler("/", TowerService::new(router, runtime.handle().clone()))
            .group("other", ["/other"], Workers::new(0..=1));
        let listener = Listener::http("web", "127.0.0.1:0", workers);
        let server = Server::builder().listener(listener).app(app).grace(grace).start().unwrap();
        Self { address: server.address("web").unwrap(), server, _runtime: runtime }
    }

    fn running(&self) -> Vec<cofferdam::RunningRequest> {
        self.server.threads().into_iter().filter_map(|it| it.request).collect()
    }

    #[track_caller]
    pub(crate) fn await_places(&self, count: usize) {
        eventually("so many places are taken", || self.running().len() == count);
    }
}

/// Routes that wait until it is opened. Each waiting future has a receiver, so they can be counted.
#[derive(Clone, Default)]
struct Hang(watch::Sender<bool>);

impl Hang {
    async fn wait(self) -> &'static str {
        _ = self.0.subscribe().wait_for(|is_open| *is_open).await;
        "done"
    }

    fn router(&self) -> Router {
        let [head, body, events] = [(); 3].map(|()| self.clone());
        let body =
            async move || Body::from_stream(stream::once_future(body.wait()).map(io::Result::Ok));
        let event = |text| io::Result::Ok(Event::default().data(text));
        Router::new()
            .route("/hang/{id}", route(|| head.wait()))
            .route("/body", route(body))
            .route(
                "/events",
                route(async move || Sse::new(stream::once_future(events.wait()).map(event))),
            )
            .fallback(async |body: Bytes| format!("quick {}", body.len()))
    }

    #[track_caller]
    fn await_futures(&self, count: usize) {
        eventually("so many futures wait", || self.0.receiver_count() == count);
    }

    fn open(&self) {
        self.0.send_replace(true);
    }
}

#[test]
fn a_full_pool_queues_and_refuses_with_no_thread_and_another_pool_serves() {
    let hang = Hang::default();
    let rig = Rig::start(hang.router(), Workers::new(0..=2).queue(1));
    let running = ["/hang/1", "/body"].map(|path| Client::asking(rig.address, path));
    hang.await_futures(2);
    let queued = Client::asking(rig.address, "/hang/2");
    eventually("the third is queued", || rig.server.in_flight() == 3);
    assert_eq!(get(rig.address, "/").body, "503 Service Unavailable: the pool is full\n");
    assert_eq!(get(rig.address, "/other").body, "quick 0");
    assert_eq!(hang.0.receiver_count(), 2);
    assert!(rig.server.threads().iter().all(|it| it.os_thread_id.is_none()));
    hang.open();
    for mut client in running.into_iter().chain([queued]) {
        assert_eq!(client.reply().body, "done");
    }
}

#[test]
fn a_hung_route_is_fenced_off_from_the_rest_of_its_pool() {
    let hang = Hang::default();
    let rig = Rig::start(hang.router(), Workers::new(0..=8).auto_fence(true));
    let quick = || {
        assert_eq!(get(rig.address, "/quick").status, 200);
        thread::sleep(Duration::from_millis(20));
        1
    };
    quick();
    let mut flood: Vec<_> =
        (0..30).map(|id| Client::asking(rig.address, &format!("/hang/{id}"))).collect();
    // A fence goes up only while other requests are answered.
    while_running(&[&quick], |_| {
        let refused = flood.last_mut().unwrap().reply();
        assert!(refused.body.contains("fenced off"), "{refused:?}");
    });
    assert!(hang.0.receiver_count() < 8);
    assert_eq!(get(rig.address, "/quick").status, 200);
}

#[test]
fn a_hung_route_is_fenced_even_if_its_clients_keep_timing_out() {
    let rig = Rig::start(Hang::default().router(), Workers::new(0..=16).auto_fence(true));
    let mut clients = VecDeque::new();
    eventually("the route is fenced off", || {
        clients.push_back(Client::asking(rig.address, "/hang/1"));
        thread::sleep(Duration::from_millis(20));
        assert_eq!(get(rig.address, "/quick").status, 200);
        let Some(mut oldest) = (clients.len() > 40).then(|| clients.pop_front()).flatten() else {
            return false;
        };
        oldest.0.get_ref().set_nonblocking(true).unwrap();
        oldest.try_reply().is_ok_and(|reply| reply.body.contains("fenced off"))
    });
}

#[test]
fn the_future_is_dropped_when_its_client_leaves_and_events_hold_no_place() {
    let hang = Hang::default();
    let rig = Rig::start(hang.router(), Workers::new(0..=1));
    for (path, places) in [("/hang/1", 1), ("/body", 1), ("/events", 0)] {
        for leave in [drop, Client::reset] {
            let mut client = Client::asking(rig.address, path);
            hang.await_futures(1);
            if path != "/hang/1" {
                client.head().unwrap();
            }
            rig.await_places(places);
            leave(client);
            hang.await_futures(0);
            rig.await_places(0);
            eventually("nothing is in flight", || rig.server.in_flight() == 0);
        }
    }
}

#[test]
fn the_watchdog_drops_a_hung_future_but_not_one_that_waits_for_its_client() {
    let (hang, policy) = (Hang::default(), Policy::new(Duration::from_millis(500)).interrupt(true));
    let rig = Rig::start(hang.router(), Workers::new(0..=4).watch(policy));
    let mut uploader = Client::connect(rig.address);
    uploader.send(crate::post(200_000) + &"x".repeat(199_999));
    rig.await_places(1);
    let body = get(rig.address, "/hang/1").body;
    assert_eq!(body, "503 Service Unavailable: the request was interrupted\n");
    assert!(Client::asking(rig.address, "/body").try_reply().is_err());
    hang.await_futures(0);
    assert_eq!(uploader.send("x").reply().body, "quick 200000");
}

#[test]
fn a_future_that_blocks_its_thread_keeps_its_place_after_an_interrupt() {
    let barrier = Arc::new(Barrier::new(2));
    let inside = Arc::clone(&barrier);
    let router = Router::new().fallback(async move || _ = [inside.wait(), inside.wait()]);
    let rig = Rig::start(router, Workers::new(0..=1).queue(0));
    let mut client = Client::asking(rig.address, "/");
    barrier.wait();
    rig.server.interrupt(&rig.running()[0].id).unwrap();
    let answers = [client.reply().body, get(rig.address, "/").body];
    barrier.wait();
    assert!(answers[0].contains("interrupted") && answers[1].contains("is full"), "{answers:?}");
    rig.await_places(0);
}

#[test]
fn a_body_that_is_always_ready_can_be_interrupted() {
    let busy = stream::repeat_with(|| {
        thread::sleep(Duration::from_millis(2));
        io::Result::Ok("x".repeat(10_000))
    });
    let router = Router::new().fallback(async move || Body::from_stream(busy));
    let rig = Rig::start(router, Workers::new(0..=1));
    let mut client = Client::asking(rig.address, "/");
    client.head().unwrap();
    rig.server.interrupt(&rig.running()[0].id).unwrap();
    let chunks = (0..2000).take_while(|_| client.chunk().is_ok()).count();
    assert!(chunks < 2000);
}

#[test]
fn a_shutdown_lets_requests_finish() {
    let hang = Hang::default();
    let rig = Rig::start(hang.router(), Workers::new(0..=4));
    let clients = ["/hang/1", "/body"].map(|path| Client::asking(rig.address, path));
    hang.await_futures(2);
    thread::scope(|scope| {
        let shutdown = scope.spawn(|| rig.server.shutdown());
        eventually("the port has closed", || Client::try_connect(rig.address).is_err());
        hang.open();
        assert_eq!(clients.map(|mut client| client.reply().body), ["done"; 2]);
        assert_eq!(shutdown.join().unwrap(), Outcome::Idle);
    });
}

#[test]
fn a_shutdown_ends_an_idle_event_stream_properly() {
    let hang = Hang::default();
    let rig = Rig::start(hang.router(), Workers::new(0..=4));
    let mut client = Client::asking(rig.address, "/events");
    client.head().unwrap();
    assert_eq!(rig.server.shutdown(), Outcome::Idle);
    assert_eq!(client.chunk().unwrap(), None);
}

#[test]
fn futures_are_dropped_when_the_grace_period_of_a_redeploy_or_a_shutdown_ends() {
    for is_shutdown in [false, true] {
        let hang = Hang::default();
        let rig = Rig::with_grace(hang.router(), Workers::new(0..=4), Duration::from_millis(100));
        let _clients =
            ["/hang/1", "/body", "/events"].map(|path| Client::asking(rig.address, path));
        hang.await_futures(3);
        if is_shutdown {
            let outcome = rig.server.shutdown();
            assert!(
                matches!(&outcome, Outcome::RequestsActive(cut) if cut.len() == 3),
                "{outcome:?}"
            );
        } else {
            rig.server.deploy(App::new("app", "/")).unwrap();
        }
        hang.await_futures(0);
    }
}
