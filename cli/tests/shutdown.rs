//! The graceful shutdown, by call and by real signals.

mod support;

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use cofferdam::{
    App, Handler, Listener, Outcome, Request, Responder, Server, ServerBuilder, Workers,
    handler_fn, reply, task,
};
use rustix::process::Signal;
use support::{Client, Gate, PATIENCE, Site, eventually, get};

/// Longer than any test's patience, so that a shutdown that waits it out fails.
const LONG_GRACE: [&str; 2] = ["--grace", "5m"];

fn one_worker(builder: ServerBuilder, handler: impl Handler) -> (Server, SocketAddr) {
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=1));
    let server =
        builder.listener(listener).app(App::new("app", "/").handler("/", handler)).start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

fn await_refusal(address: SocketAddr) {
    eventually("the listener has closed", || TcpStream::connect(address).is_err());
}

#[test]
fn a_test_server_finishes_its_queued_requests_too() {
    let gate = Gate::default();
    let server = Server::builder()
        .listener(Listener::http("web", "127.0.0.1:0", Workers::new(1..=1)))
        .app(App::new("app", "/").handler("/", gate.clone()))
        .test()
        .unwrap();
    thread::scope(|scope| {
        let clients = [(); 2].map(|()| scope.spawn(|| server.get("/").unwrap().status()));
        eventually("one runs and one waits", || server.in_flight() == 2);
        let (report, outcome) = mpsc::channel();
        server.shutdown_then(move |outcome| report.send(outcome).unwrap());
        assert!(outcome.recv_timeout(Duration::from_millis(300)).is_err());
        gate.open();
        assert_eq!(clients.map(|client| client.join().unwrap()), [200; 2]);
        assert_eq!(outcome.recv(), Ok(Outcome::Idle));
    });
}

#[test]
fn running_and_queued_requests_get_their_whole_answers() {
    let gate = Gate::default();
    let (server, address) = one_worker(Server::builder(), gate.clone());
    let clients = [(); 2].map(|()| Client::asking(address, "/"));
    eventually("one runs and one waits", || server.in_flight() == 2);
    let (report, outcome) = mpsc::channel();
    server.shutdown_then(move |outcome| report.send(outcome).unwrap());
    await_refusal(address);
    gate.open();
    for mut client in clients {
        let reply = client.reply();
        assert_eq!((&*reply.body, reply.header("connection")), ("connection/web", Some("close")));
    }
    assert_eq!(outcome.recv(), Ok(Outcome::Idle));
}

#[test]
fn the_delay_serves_on_while_readiness_is_false() {
    let gate = Gate::default();
    gate.open();
    let (server, address) =
        one_worker(Server::builder().shutdown_delay(Duration::MAX), gate.clone());
    assert!(server.is_ready());
    server.shutdown_then(drop);
    thread::sleep(Duration::from_millis(100));
    assert_eq!((server.is_ready(), get(address, "/").status), (false, 200));
    eventually("none is in flight", || server.in_flight() == 0);
    server.abort();
    assert_eq!(server.wait(), Outcome::Idle);
}

#[test]
fn the_end_of_the_grace_period_refuses_the_queue_and_lists_what_was_cut_off() {
    let gate = Gate::default();
    let (server, address) =
        one_worker(Server::builder().grace(Duration::from_millis(100)), gate.clone());
    let gone = Client::asking(address, "/running");
    gate.await_entered(1);
    gone.reset();
    eventually("its client has gone", || server.in_flight() == 0);
    let mut queued = Client::asking(address, "/queued?a=1");
    eventually("one waits", || server.in_flight() == 1);
    let Outcome::RequestsActive(cut_off) = server.shutdown() else { panic!("it was not idle") };
    let [running] = &cut_off[..] else { panic!("{cut_off:?}") };
    assert!(running.to_string().starts_with("GET localhost/running (request"), "{running}");
    assert_eq!(running.pool(), "connection/web");
    let refusal = queued.reply();
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, Some("1")));
    gate.open();
}

#[test]
fn the_end_of_the_grace_period_interrupts_the_handlers() {
    let (report, reports) = mpsc::channel();
    let sleeper = move |_: Request, _responder: Responder| {
        report.send("sleeping").unwrap();
        report.send(if task::sleep(PATIENCE).is_err() { "interrupted" } else { "slept" }).unwrap();
    };
    let (server, address) = one_worker(Server::builder().grace(Duration::ZERO), sleeper);
    let _client = Client::asking(address, "/");
    assert_eq!(reports.recv(), Ok("sleeping"));
    assert_ne!(server.shutdown(), Outcome::Idle);
    assert_eq!(reports.recv(), Ok("interrupted"));
}

#[test]
fn a_request_is_cut_off_from_its_first_byte() {
    let hello = handler_fn(|_| Ok(reply::text("hello")));
    let (server, address) = one_worker(Server::builder().grace(Duration::ZERO), hello);
    let [mut idle, mut halfway] = [(); 2].map(|()| Client::connect(address));
    idle.send("GET / HTTP/1.1\r\n");
    halfway.send("GET / HTTP/1.1\r\nHost: a\r\n\r\nGET / HT").reply();
    idle.send("Host: a\r\n\r\n").reply();
    eventually("both are answered", || server.in_flight() == 0);
    let Outcome::RequestsActive(cut_off) = server.shutdown() else { panic!("it was idle") };
    let client = halfway.0.get_ref().local_addr().unwrap();
    assert_eq!(
        cut_off.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [format!("a request still arriving from {client} in connection/web")]
    );
}

#[test]
fn a_request_is_cut_off_until_its_last_byte() {
    let large: &[u8] = vec![0; 32 << 20].leak();
    for _ in 0..50 {
        let download = handler_fn(move |_| Ok(reply::text(large)));
        let (server, address) = one_worker(Server::builder().grace(Duration::ZERO), download);
        let mut not_reading = Client::asking(address, "/");
        not_reading.head().unwrap();
        assert!(
            matches!(server.shutdown(), Outcome::RequestsActive(cut_off) if cut_off.len() == 1)
        );
    }
}

#[test]
fn a_handler_that_hangs_as_it_stops_does_not_outlast_the_grace_period() {
    struct Hanging(Arc<Mutex<()>>);
    impl Handler for Hanging {
        fn handle(&self, _: Request, _: Responder) {}

        fn stop(&self) {
            drop(self.0.lock());
        }
    }
    let database = Arc::new(Mutex::new(()));
    let (server, _) =
        one_worker(Server::builder().grace(Duration::ZERO), Hanging(Arc::clone(&database)));
    let (_stuck_query, (report, outcome)) = (database.lock(), mpsc::channel());
    server.shutdown_then(move |outcome| report.send(outcome).unwrap());
    assert_eq!(outcome.recv_timeout(PATIENCE), Ok(Outcome::Idle));
}

#[test]
fn idle_connections_and_endless_streams_do_not_hold_up_a_signal() {
    for signal in [Signal::TERM, Signal::INT] {
        let site = Site::with_pool("<min>2</min><max>2</max>");
        let mut server = site.serve(&LONG_GRACE);
        let address = server.address("http1");
        let (mut silent, mut idle) =
            (Client::connect(address), Client::asking(address, "/demo/hello"));
        idle.reply();
        let mut suspended = Client::asking(address, "/demo/later?ms=500");
        let mut endless = Client::asking(address, "/demo/stream?n=1000000&ms=10");
        endless.head().unwrap();
        server.signal(signal);
        while endless.chunk().unwrap().is_some() {}
        assert_eq!(suspended.reply().body, "Hello, World!");
        assert!(silent.is_closed() && idle.is_closed());
        assert_eq!(server.exit_code(), Some(0));
    }
}

#[test]
fn a_second_signal_ends_the_wait_with_status_3() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let mut server = site.serve(&LONG_GRACE);
    let address = server.address("http1");
    let _stuck = Client::asking(address, "/demo/stuck?ms=600000");
    server.signal(Signal::TERM);
    await_refusal(address);
    thread::sleep(Duration::from_millis(200));
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(3));
    server.await_log("cut off: GET localhost/demo/stuck?ms=***");
}

/// Sends until the server is gone. Returns how many requests were sent before the signal.
fn load(address: SocketAddr, signalled: &AtomicBool, mut random: fastrand::Rng) -> usize {
    let upload = format!(
        "POST /demo/echo HTTP/1.1\r\nHost: a\r\nContent-Length: 3000\r\n\r\n{}",
        "x".repeat(3000)
    );
    let plain = |target| format!("GET /demo/{target} HTTP/1.1\r\nHost: a\r\n\r\n");
    let kinds = [
        (plain("hello"), 13),
        (plain("sleep?ms=5"), 13),
        (plain("later?ms=5"), 13),
        (upload, 3000),
    ];
    let mut owed = 0;
    while let Ok(mut client) = Client::try_connect(address) {
        for _ in 0..random.usize(1..10) {
            let ((request, length), pipelined) =
                (random.choice(&kinds).unwrap(), random.usize(1..3));
            let sent = client.0.get_mut().write_all(request.repeat(pipelined).as_bytes());
            // On loopback, what was written has reached the server.
            if signalled.load(SeqCst) {
                return owed;
            }
            sent.unwrap();
            for _ in 0..pipelined {
                let reply = client.reply();
                assert_eq!((reply.status, reply.body.len()), (200, *length));
                owed += 1;
            }
        }
    }
    owed
}

#[test]
fn a_hundred_stops_under_load_lose_no_request() {
    let site = Site::with_pool("<min>2</min><max>4</max>");
    let (mut random, mut answered) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..100 {
        let mut server = site.serve(&LONG_GRACE);
        let (address, signalled) = (server.address("http1"), &AtomicBool::new(false));
        answered += thread::scope(|scope| {
            let clients = [(); 12]
                .map(|()| random.fork())
                .map(|random| scope.spawn(move || load(address, signalled, random)));
            thread::sleep(Duration::from_micros(random.u64(0..60_000)));
            signalled.store(true, SeqCst);
            server.signal(Signal::TERM);
            clients.map(|client| client.join().unwrap()).iter().sum::<usize>()
        });
        assert_eq!(server.exit_code(), Some(0));
    }
    println!("{answered} requests were sent before a signal, and all were answered");
    assert!(answered > 100);
}
