//! What becomes of the handlers and requests that a live change leaves behind.

mod support;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use cofferdam::{
    App, Handler, Listener, Request, RequestExt, Responder, Server, Workers, handler_fn, http,
    reply, task,
};
use support::{Client, Gate, PATIENCE, eventually};

const SHORT: Duration = Duration::from_millis(100);

/// The applications have no pools of their own, so they share the listener's two workers.
fn start(grace: Duration, apps: impl IntoIterator<Item = App>) -> (Server, SocketAddr) {
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(2..=2));
    let builder = Server::builder().grace(grace).listener(listener);
    let server = apps.into_iter().fold(builder, |builder, app| builder.app(app)).start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

#[test]
fn in_a_shared_pool_only_the_old_versions_requests_end_with_the_grace_period() {
    let (entered, entries) = mpsc::channel();
    let sleeper = |id: &str| {
        let entered = entered.clone();
        let sleep = handler_fn(move |_| {
            entered.send(task::interrupter().unwrap()).unwrap();
            Ok(task::sleep(2 * PATIENCE).map(|()| reply::text("slept"))?)
        });
        App::new(id, format!("/{id}")).handler("/", sleep)
    };
    let (server, address) = start(SHORT, [sleeper("stays"), sleeper("goes")]);
    let _staying = Client::asking(address, "/stays");
    let staying_task = entries.recv().unwrap();
    let running = Client::asking(address, "/goes");
    entries.recv().unwrap();
    let queued = Client::asking(address, "/goes");
    eventually("two run and one waits", || server.in_flight() == 3);

    server.undeploy("goes").unwrap();
    assert_eq!([running, queued].map(|mut client| client.reply().status), [503, 503]);
    assert!(entries.try_recv().is_err(), "the queued request ran");
    assert!(staying_task.interrupt(), "the other application's request had ended");
}

#[test]
fn a_handler_that_keeps_requests_is_stopped_after_the_grace_period() {
    #[derive(Default)]
    struct LongPoll(Mutex<Vec<Responder>>);
    impl Handler for LongPoll {
        fn handle(&self, _: Request, responder: Responder) {
            responder.set_timeout(Duration::MAX);
            self.0.lock().unwrap().push(responder);
        }

        fn stop(&self) {
            self.0.lock().unwrap().drain(..).for_each(|it| it.send(reply::text("goodbye")));
        }
    }
    let handler = Arc::<LongPoll>::default();
    let (server, address) = start(SHORT, [App::new("app", "/").handler("/", Arc::clone(&handler))]);
    let mut client = Client::asking(address, "/");
    eventually("it is suspended", || handler.0.lock().unwrap().len() == 1);
    server.undeploy("app").unwrap();
    assert_eq!(client.reply().body, "goodbye");
}

/// Notes its starts, and both ends of each stop.
#[derive(Clone, Default)]
struct SlowToStop {
    journal: Arc<Mutex<Vec<&'static str>>>,
    gate: Gate,
}

impl SlowToStop {
    fn entries(&self) -> String {
        self.journal.lock().unwrap().join(", ")
    }
}

impl Handler for SlowToStop {
    fn handle(&self, request: Request, responder: Responder) {
        self.gate.handle(request, responder);
    }

    fn start(&self) -> cofferdam::Result<()> {
        self.journal.lock().unwrap().push("start");
        Ok(())
    }

    fn stop(&self) {
        self.journal.lock().unwrap().push("stopping");
        thread::sleep(3 * SHORT);
        self.journal.lock().unwrap().push("stopped");
    }
}

#[test]
fn a_stop_ends_before_the_same_handler_starts_again_and_before_a_shutdown_does() {
    let handler = SlowToStop::default();
    let app = App::new("app", "/").handler("/", handler.clone());
    let (server, _) = start(PATIENCE, [app.clone()]);
    server.undeploy("app").unwrap();
    eventually("it is stopping", || handler.entries().contains("stopping"));
    server.deploy(app).unwrap();
    assert_eq!(handler.entries(), "start, stopping, stopped, start");
    server.undeploy("app").unwrap();
    eventually("it is stopping", || handler.entries().contains("stopped, start, stopping"));
    server.shutdown();
    assert_eq!(handler.entries(), "start, stopping, stopped, start, stopping, stopped");
}

#[test]
fn a_handler_that_the_new_version_shares_is_not_stopped_with_the_old() {
    let handler = SlowToStop::default();
    let app = App::new("app", "/").handler("/", handler.clone());
    let (server, address) = start(Duration::ZERO, [app.clone()]);
    let mut overdue = Client::asking(address, "/");
    handler.gate.await_entered(1);
    server.deploy(app).unwrap();
    thread::sleep(5 * SHORT);
    handler.gate.open();
    assert_eq!((overdue.reply().status, overdue.ask("/").reply().status), (200, 200));
    assert_eq!(handler.entries(), "start");
}

#[test]
fn an_endless_stream_learns_that_its_listener_or_application_was_removed() {
    let endless = |request: Request, responder: Responder| {
        let mut body = responder.stream(http::Response::new(()));
        eventually("it drains", || request.info().is_draining());
        body.write_all(b"goodbye").and_then(|()| body.finish()).unwrap();
    };
    for remove in [Server::remove_listener, Server::undeploy] {
        let (server, address) = start(2 * PATIENCE, [App::new("web", "/").handler("/", endless)]);
        let mut client = Client::asking(address, "/");
        client.head().unwrap();
        remove(&server, "web").unwrap();
        assert_eq!([(); 2].map(|()| client.chunk().unwrap()), [Some("goodbye".into()), None]);
    }
}

#[test]
fn a_removed_listeners_connections_close_after_the_grace_period() {
    let gate = Gate::default();
    let (server, address) = start(SHORT, [App::new("app", "/").handler("/", gate.clone())]);
    let mut client = Client::asking(address, "/");
    gate.await_entered(1);
    server.remove_listener("web").unwrap();
    assert!(client.is_closed());
    gate.open();
}
