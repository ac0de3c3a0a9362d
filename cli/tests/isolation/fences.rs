//! Automatic fences around Rust handlers, in a pool that names no URI.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use cofferdam::monitor::{Alert, Phase};
use cofferdam::{App, Handler, Listener, Request, Responder, Server, Workers, http, reply};

use crate::flood;
use crate::support::{Client, Gate, eventually, get};

struct Shop {
    server: Server,
    address: SocketAddr,
    gate: Gate,
    is_sick: Arc<AtomicBool>,
    alerts: Receiver<Alert>,
}

impl Shop {
    /// While it is sick, a request hangs if its head has the word `export`.
    fn start(workers: Workers) -> Self {
        let (gate, (sender, alerts)) = (Gate::default(), mpsc::channel());
        let hanging = gate.clone();
        let is_sick = Arc::new(AtomicBool::new(false));
        let hangs = Arc::clone(&is_sick);
        let handler = move |request: Request, responder: Responder| {
            if hangs.load(Relaxed)
                && format!("{} {:?}", request.uri(), request.headers()).contains("export")
            {
                return hanging.handle(request, responder);
            }
            responder.conclude(Ok(reply::text("ok")));
        };
        let server = Server::builder()
            .listener(Listener::http("web", "127.0.0.1:0", workers))
            .app(App::new("shop", "/").handler("/", handler))
            .alerts(move |alert: &Alert| Ok(sender.send(alert.clone())?))
            .start()
            .unwrap();
        Self { address: server.address("web").unwrap(), server, gate, is_sick, alerts }
    }

    #[track_caller]
    fn assert_serves(&self, target: &str) {
        for number in 0..20 {
            assert_eq!(get(self.address, &target.replace('#', &number.to_string())).status, 200);
        }
    }

    /// A fence changes only while other requests are answered, so it keeps asking for `target`.
    #[track_caller]
    fn await_alert(&self, phase: Phase, route: &str, target: &str) {
        let mut alert = None;
        eventually("an alert comes", || {
            get(self.address, target);
            alert = self.alerts.recv_timeout(Duration::from_millis(20)).ok();
            alert.is_some()
        });
        let alert = alert.unwrap();
        assert!(alert.phase() == phase && alert.body().contains(route), "{}", alert.body());
    }
}

#[test]
fn a_route_that_hangs_is_fenced_off_until_it_answers_again() {
    let shop = Shop::start(Workers::new(4..=4).auto_fence(true));
    shop.assert_serves("/users/#/export");
    shop.assert_serves("/users/#");
    shop.is_sick.store(true, Relaxed);
    let hung = |number| flood(shop.address, &format!("/users/{number}/export"), 1);
    let mut clients: Vec<_> = (100..130).flat_map(hung).collect();
    shop.await_alert(Phase::Raised, "GET /users/{id}/export", "/users/1");
    // The incident may be told before the fence goes up.
    let refusal = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| clients.last_mut().unwrap().reply());
        eventually("it is refused", || {
            get(shop.address, "/users/1").status == 200 && waiting.is_finished()
        });
        waiting.join().unwrap()
    });
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, Some("1")));
    assert!(refusal.body.contains("fenced"), "{refusal:?}");
    shop.assert_serves("/users/#");

    shop.server.reload().unwrap();
    assert!(get(shop.address, "/users/7/export").body.contains("fenced"), "a reload keeps it");
    shop.assert_serves("/users/#");
    assert!(shop.gate.entered() < 4);

    shop.gate.open();
    shop.await_alert(Phase::Recovered, "GET /users/{id}/export", "/users/1/export");
    shop.assert_serves("/users/#/export");
}

#[test]
fn fence_by_tells_the_operations_of_one_url_apart() {
    let shop = Shop::start(
        Workers::new(4..=4).auto_fence(true).fence_by_header(http::HeaderName::from_static("x-op")),
    );
    let export = || {
        let mut client = Client::connect(shop.address);
        client.send("GET /app.do HTTP/1.1\r\nHost: localhost\r\nX-Op: export\r\n\r\n");
        client
    };
    (0..20).for_each(|_| assert_eq!(export().reply().status, 200));
    shop.assert_serves("/app.do");
    shop.is_sick.store(true, Relaxed);
    let _clients = [(); 30].map(|()| export());
    shop.await_alert(Phase::Raised, "GET /app.do [x-op: #", "/app.do");
    shop.assert_serves("/app.do");
    shop.gate.open();
}

#[test]
fn a_handler_that_keeps_streaming_is_not_fenced() {
    let ticks = |_: Request, responder: Responder| {
        let mut body = responder.stream(http::Response::default());
        while body.write_all(b"tick").and_then(|()| body.flush()).is_ok() {
            thread::sleep(Duration::from_millis(100));
        }
    };
    let (sender, alerts) = mpsc::channel();
    let server = Server::builder()
        .listener(Listener::http("web", "127.0.0.1:0", Workers::new(4..=4).auto_fence(true)))
        .app(App::new("shop", "/").handler("/", ticks))
        .alerts(move |alert: &Alert| Ok(sender.send(alert.body().to_owned())?))
        .start()
        .unwrap();
    let _clients = flood(server.address("web").unwrap(), "/ticks", 20);
    assert_eq!(alerts.recv_timeout(Duration::from_secs(5)).ok(), None);
}

#[test]
fn a_pool_that_does_not_ask_for_fences_gives_one_route_every_place() {
    let shop = Shop::start(Workers::new(4..=4));
    shop.is_sick.store(true, Relaxed);
    let _clients = flood(shop.address, "/export", 6);
    eventually("every place is taken", || shop.gate.entered() == 4);
    shop.gate.open();
}
