//! The old and the new process together never give an upstream more than its workers.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use cofferdam::{App, Listener, Server, Workers, handler_fn, reply};
use rustix::process::Signal;
use serde_json::Value;

use super::Service;
use super::load::post_once;
use crate::support::{Client, Site, eventually, get, while_running};

/// Echoes a body after 2 ms, and notes how many requests it had at once. `/hang` waits for `release`.
pub(super) struct Application {
    /// First, so that the server's end does not wait for a request that hangs.
    release: mpsc::Sender<()>,
    server: Server,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    working: AtomicUsize,
    most: AtomicUsize,
}

impl Application {
    pub(super) fn start() -> Self {
        let (counts, (release, released)) = (Arc::<Counts>::default(), mpsc::channel());
        let (counted, released) = (Arc::clone(&counts), Mutex::new(released));
        let handler = handler_fn(move |mut request| {
            counted.most.fetch_max(counted.working.fetch_add(1, SeqCst) + 1, SeqCst);
            let body = std::io::read_to_string(request.body_mut());
            if request.uri().path() == "/hang" {
                _ = released.lock().unwrap().recv();
            }
            thread::sleep(Duration::from_millis(2));
            counted.working.fetch_sub(1, SeqCst);
            Ok(reply::text(body?))
        });
        let listener = Listener::http("web", "127.0.0.1:0", Workers::new(8..=64));
        let server =
            Server::builder().listener(listener).app(App::new("app", "/").handler("/", handler));
        Self { release, server: server.start().unwrap(), counts }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.server.address("web").unwrap()
    }

    pub(super) fn most_at_once(&self) -> usize {
        self.counts.most.load(SeqCst)
    }

    #[track_caller]
    fn await_working(&self, count: usize) {
        eventually("the application has its requests", || {
            self.counts.working.load(SeqCst) == count
        });
    }

    /// Also returns the address of the proxy.
    fn behind_proxy(&self, options: &[&str]) -> (Service, SocketAddr) {
        let upstream = self.address().to_string();
        let arguments = [&["proxy", &upstream, "--listen=127.0.0.1:0"], options].concat();
        let service = Service::start(Site::empty(), &[], &arguments);
        let address = service.first.address("http1");
        (service, address)
    }
}

#[track_caller]
fn await_pool(service: &Service, key: &str, count: usize) {
    eventually(key, || service.admin(&["pools"])["pools"][0][key] == count);
}

fn busy(service: &Service) -> Value {
    service.admin(&["upstreams"])["upstreams"][0]["busy"].clone()
}

#[test]
fn places_stay_taken_through_two_upgrades_and_older_requests_go_first() {
    let application = Application::start();
    let (service, address) = application.behind_proxy(&["--workers=1"]);
    let mut running = Client::asking(address, "/hang");
    application.await_working(1);
    let mut queued_in_first = Client::asking(address, "/hang");
    await_pool(&service, "queued", 1);
    service.upgrade();
    service.upgrade();
    assert_eq!(busy(&service), 1);
    let mut queued_in_third = Client::asking(address, "/quick");
    await_pool(&service, "queued", 1);

    for client in [&mut running, &mut queued_in_first] {
        application.release.send(()).unwrap();
        assert_eq!(client.reply().status, 200);
    }
    assert_eq!(queued_in_third.reply().status, 200);
    assert_eq!(application.most_at_once(), 1);
    drop((running, queued_in_first));
    service.await_stopped(2);
    assert_eq!(busy(&service), 0);
}

#[test]
fn the_old_process_outlasts_its_grace_period_while_the_upstream_has_its_request() {
    let application = Application::start();
    let (mut service, address) = application.behind_proxy(&["--workers=1", "--grace=100ms"]);
    let mut cut_off = Client::asking(address, "/hang");
    application.await_working(1);
    service.upgrade();
    assert!(cut_off.try_reply().is_err());
    service.first.await_log("staying until the upstreams have finished");
    let mut next = Client::asking(address, "/quick");
    await_pool(&service, "queued", 1);

    application.release.send(()).unwrap();
    assert_eq!((next.reply().status, application.most_at_once()), (200, 1));
    assert_eq!(service.first.exit_code(), Some(3));
}

#[test]
fn the_places_of_an_old_process_that_is_killed_or_told_to_stop_are_freed() {
    for signal in [Signal::KILL, Signal::TERM] {
        let application = Application::start();
        let (service, address) = application.behind_proxy(&["--workers=1", "--grace=100ms"]);
        let _hanging = Client::asking(address, "/hang");
        application.await_working(1);
        service.upgrade();
        assert_eq!(busy(&service), 1);
        service.first.signal(signal);
        assert_eq!(get(address, "/quick").status, 200);
    }
}

#[test]
fn the_old_process_finishes_its_queue_if_the_new_one_dies() {
    let application = Application::start();
    let (mut service, address) = application.behind_proxy(&["--workers=1"]);
    let mut running = Client::asking(address, "/hang");
    application.await_working(1);
    let mut queued = Client::asking(address, "/quick");
    await_pool(&service, "queued", 1);
    service.upgrade();
    service.signal(Signal::KILL);
    application.release.send(()).unwrap();
    assert_eq!([running.reply().status, queued.reply().status], [200, 200]);
    assert_eq!(service.first.exit_code(), Some(0));
}

#[test]
fn a_route_that_hangs_gains_no_places_from_upgrades() {
    let application = Application::start();
    let (service, address) = application.behind_proxy(&["--workers=4"]);
    let mut reports = Vec::new();
    while_running(&[&|| post_once(address, "/quick")], |await_progress| {
        for _ in 0..4 {
            reports.extend((0..6).map(|_| Client::asking(address, "/hang")));
            thread::sleep(Duration::from_millis(300));
            await_progress();
            service.upgrade();
        }
        reports.extend((0..12).map(|_| Client::asking(address, "/hang")));
        service.first.await_log("fenced");
        await_progress();
    });
    assert!(application.most_at_once() <= 4 && application.counts.working.load(SeqCst) < 4);
}

#[test]
fn learned_routes_and_a_drained_upstream_are_kept() {
    let application = Application::start();
    let (service, address) = application.behind_proxy(&["--workers=4"]);
    for id in 1..=8 {
        get(address, &format!("/users/{id}/export"));
    }
    let usual_time = || {
        let routes = service.admin(&["routes"])["routes"].take();
        let mut routes = routes.as_array().unwrap().iter();
        routes
            .find(|it| it["route"] == "GET /users/{id}/export")
            .map(|it| it["usual_ms"].as_f64().unwrap())
    };
    let before = usual_time().unwrap();
    service.admin(&["drain", &application.address().to_string()]);
    service.upgrade();
    service.upgrade();
    assert!((usual_time().unwrap() - before).abs() < 0.01);
    assert_eq!(service.admin(&["upstreams"])["upstreams"][0]["state"], "draining");
}
