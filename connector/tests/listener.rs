//! A listener's limits, and its drain.

mod support;

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use cofferdam_connector::server::{Answer, Descriptors, Http, Inbound, Service};
use cofferdam_connector::{Account, Budget};
use support::{Client, Fixture, PATIENCE, eventually, get, post};

const SHORT: Duration = Duration::from_millis(200);

#[test]
fn each_way_of_being_slow_ends_at_its_own_limit() {
    let server = Fixture::with_limits(|limits| limits.head_timeout = SHORT);
    assert_eq!(server.connect().send("GET / HTTP/1.1\r\nHo").reply().status, 408);

    let server = Fixture::with_limits(|limits| limits.idle_timeout = SHORT);
    assert_eq!(server.connect().rest(), "");
    assert!(server.connect().send(get("/slow")).rest().ends_with("slow"));

    let server = Fixture::with_limits(|limits| limits.stall_timeout = SHORT);
    let mut not_reading = server.connect();
    not_reading.send(get("/endless")).reply();
    server.await_connections(0);
    assert_eq!(server.connect().send(post("/echo", 10) + "12").reply().status, 408);
}

#[test]
fn a_trickle_below_the_minimum_rate_is_cut_off() {
    let server = Fixture::with_limits(|limits| limits.stall_timeout = 2 * SHORT);
    let mut client = server.connect();
    client.send(post("/echo", 30));
    for _ in 0..30 {
        client.send("x");
        thread::sleep(Duration::from_millis(40));
    }
    assert_eq!(client.reply().status, 408);
}

#[test]
fn at_the_connection_limit_the_longest_idle_one_closes() {
    let server = Fixture::with_limits(|limits| limits.max_connections = 2);
    let [mut oldest, mut newer, _newest] = [(); 3].map(|()| {
        let mut client = server.connect();
        assert_eq!(client.send(get("/")).reply().status, 200);
        thread::sleep(Duration::from_millis(50));
        client
    });
    assert_eq!(oldest.rest(), "");
    assert_eq!(newer.send(get("/")).reply().status, 200);
}

#[test]
fn buffered_bodies_share_one_budget() {
    let budget = Budget::new(1000);
    let server = Fixture::serving(support::service().budget(budget.clone()));
    let mut holder = server.connect();
    holder.send(post("/echo", 901)).send([b'x'; 900]);
    eventually(|| budget.used() == 900);
    assert_eq!(server.connect().send(post("/echo", 200)).send([b'x'; 200]).reply().status, 503);
    assert_eq!(holder.send("x").reply().status, 200);
    eventually(|| budget.used() == 0);
}

#[test]
fn a_drain_closes_idle_connections_and_answers_all_that_has_arrived() {
    let server = Fixture::start();
    let address = server.listener.address();
    let [mut silent, mut idle, mut pipelining, mut halfway] = [(); 4].map(|()| server.connect());
    idle.send(get("/")).reply();
    pipelining.send(get("/slow") + &get("/second"));
    halfway.send("GET /halfway HTTP/1.1\r\n");
    let mut unaccepted = Client::connect(address);
    unaccepted.send(get("/last"));

    let connections = server.listener.close();
    assert!(TcpStream::connect(address).is_err());
    assert_eq!(unaccepted.reply().body, "/last");
    assert_eq!((silent.rest(), idle.rest()), (String::new(), String::new()));
    assert_eq!(pipelining.reply().body, "slow");
    for last in [pipelining.reply(), halfway.send("Host: t\r\n\r\n").reply()] {
        assert!(last.status == 200 && last.head.contains("Connection: close"), "{last:?}");
    }
    assert!(connections.wait_closed(PATIENCE));
}

#[test]
fn a_drain_answers_a_pipelined_request_that_is_still_unread() {
    let server = Fixture::start();
    let mut client = server.connect();
    // Once the first is answered, the second has been read and the socket is left alone.
    client.send(get("/") + &get("/slow")).reply();
    client.send(get("/unread"));
    let _connections = server.listener.close();
    assert_eq!([(); 2].map(|()| client.reply().body), ["slow", "/unread"]);
}

#[test]
fn an_abort_ends_a_connection_that_a_drain_waits_for() {
    let server = Fixture::start();
    let mut client = server.connect();
    client.send(get("/endless")).reply();
    let connections = server.listener.close();
    assert!(!connections.wait_closed(SHORT));
    connections.abort();
    assert!(connections.wait_closed(PATIENCE));
}

fn answered_client(server: &Fixture) -> Client {
    let mut client = server.connect();
    assert_eq!(client.send(get("/")).reply().status, 200);
    client
}

#[test]
fn listeners_that_share_descriptors_close_each_others_idle_connections() {
    let descriptors = Descriptors::new(2);
    let [one, other] =
        [(); 2].map(|()| Fixture::serving(support::service().descriptors(descriptors.clone())));
    let mut idle = answered_client(&one);
    let mut busy = other.connect();
    busy.send(get("/endless")).reply();
    let mut newest = answered_client(&other);
    assert_eq!(idle.rest(), "");
    eventually(|| descriptors.used() == 2);

    let mut files = Vec::new();
    eventually(|| {
        files.push(descriptors.reserve());
        other.listener.connections().count() == 1
    });
    assert_eq!(newest.rest(), "");
    drop((files, busy));
    eventually(|| descriptors.used() == 0);
}

#[test]
fn a_new_connection_has_time_to_send_before_it_is_evicted() {
    let server = Fixture::with_limits(|limits| limits.max_connections = 1);
    let began = std::time::Instant::now();
    let mut silent = server.connect();
    let _next = answered_client(&server);
    assert_eq!(silent.rest(), "");
    assert!(began.elapsed() >= SHORT, "{:?}", began.elapsed());
}

#[test]
fn a_connection_that_lingers_after_a_refusal_gives_way_to_a_new_one() {
    let server = Fixture::with_limits(|limits| limits.max_connections = 1);
    let mut refused = server.connect();
    assert_eq!(refused.send(post("/refuse", 1 << 20)).reply().status, 503);
    let _next = answered_client(&server);
    // While it is fed, a lingering connection would otherwise stay for longer than this waits.
    eventually(|| std::io::Write::write_all(refused.0.get_mut(), b"x").is_err());
}

struct Share(AtomicUsize);

impl Account for Share {
    fn try_take(&self, bytes: usize) -> bool {
        self.0.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(bytes)).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.0.fetch_add(bytes, SeqCst);
    }
}

#[test]
fn an_upload_can_be_charged_to_an_account_in_place_of_the_listener() {
    let share = Arc::new(Share(1000.into()));
    let budget = Budget::backed_by(share.clone());
    let echo = move |request: Inbound| {
        let upload = request.upload.charge_to(&budget);
        async move {
            let body = match request.head.uri.path() {
                "/stream" => upload.stream(None),
                _ => upload.receive(None).await,
            };
            body.map_or_else(
                |it| Answer::error(it.status(), it),
                |it| http::Response::new(it).into(),
            )
        }
    };
    let server = Fixture::serving(Service::new(Http::new(Arc::new(echo))).budget(Budget::new(0)));
    let upload =
        |path, length| server.connect().send(post(path, length) + &"x".repeat(length)).reply();
    assert_eq!((upload("/", 1000).status, upload("/", 1001).status), (200, 503));
    // A stream that the account has no room for passes one chunk at a time.
    assert_eq!(upload("/stream", 40_000).body.len(), 40_000);
    eventually(|| share.0.load(SeqCst) == 1000);
}
