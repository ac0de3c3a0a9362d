//! Full pools: who is refused, who is spared, and when a place is freed.

mod support;

use std::net::SocketAddr;
use std::time::Duration;

use cofferdam::{App, Host, Listener, RequestExt, Server, Workers, handler_fn, reply};
use support::{Client, Gate, eventually, get};

/// `/stuck` is held by the gate on a group of `workers`. All else names its pool at once.
fn start(
    gate: &Gate,
    workers: Workers,
    listener: impl FnOnce(Listener) -> Listener,
) -> (Server, SocketAddr) {
    let name_pool = handler_fn(|request| Ok(reply::text(request.info().pool().to_owned())));
    let app = App::new("app", "/")
        .group("stuck", ["/stuck"], workers)
        .handler("/stuck", gate.clone())
        .handler("/", name_pool);
    let listener = listener(Listener::http("web", "127.0.0.1:0", Workers::new(1..=2)));
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

fn hold(server: &Server, address: SocketAddr, count: usize) -> Vec<Client> {
    let before = server.in_flight();
    let clients = (0..count).map(|_| Client::asking(address, "/stuck")).collect();
    eventually("the requests are in flight", || server.in_flight() == before + count);
    clients
}

#[test]
fn a_full_pool_refuses_and_borrows_from_no_other() {
    let gate = Gate::default();
    let (server, address) = start(&gate, Workers::new(1..=3).queue(2), |it| it);
    let held = hold(&server, address, 5);
    gate.await_entered(3);
    let refused = get(address, "/stuck");
    assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));
    assert_eq!(get(address, "/other").body, "connection/web");
    assert_eq!(gate.entered(), 3);
    gate.open();
    held.into_iter().for_each(|mut client| assert_eq!(client.reply().body, "context/app/stuck"));
}

#[test]
fn a_queued_request_whose_client_has_gone_never_runs() {
    for leave in [Client::reset, drop] {
        let gate = Gate::default();
        let (server, address) = start(&gate, Workers::new(1..=1).queue(50), |it| it);
        let mut running = hold(&server, address, 1);
        gate.await_entered(1);
        hold(&server, address, 50).into_iter().for_each(leave);
        eventually("their places are free", || server.in_flight() == 1);
        let mut fresh = hold(&server, address, 1);
        gate.open();
        assert_eq!(
            (running[0].reply().status, fresh[0].reply().status, gate.entered()),
            (200, 200, 2)
        );
    }
}

#[cfg(all(feature = "client", feature = "http2"))]
#[test]
fn a_queued_http2_stream_that_is_reset_frees_its_place() {
    use cofferdam::client::{Client as Caller, HttpVersion};
    let gate = Gate::default();
    let (server, address) = start(&gate, Workers::new(1..=1).queue(1), |it| it);
    let _running = hold(&server, address, 1);
    gate.await_entered(1);
    let caller = Caller::builder().version(HttpVersion::Http2).response_timeout(support::PATIENCE);
    let caller = caller.build().unwrap();
    let call = caller.get(format!("http://{address}/stuck"));
    eventually("it waits", || server.in_flight() == 2);
    call.handle().abort();
    eventually("it has gone", || server.in_flight() == 1);
    let mut fresh = hold(&server, address, 1);
    gate.open();
    assert_eq!((fresh[0].reply().status, gate.entered()), (200, 2));
}

#[test]
fn a_request_that_waits_too_long_is_refused_while_every_worker_is_stuck() {
    let gate = Gate::default();
    let (_server, address) = start(
        &gate,
        Workers::new(1..=1).queue(50).max_queue_wait(Duration::from_millis(300)),
        |it| it,
    );
    let mut running = Client::asking(address, "/stuck");
    gate.await_entered(1);
    for _twice_the_queue in 0..2 {
        let waiting: Vec<_> = (0..50).map(|_| Client::asking(address, "/stuck")).collect();
        waiting
            .into_iter()
            .for_each(|mut client| assert!(client.reply().body.contains("waited too long")));
    }
    gate.open();
    assert_eq!(
        (running.reply().status, get(address, "/stuck").status, gate.entered()),
        (200, 200, 2)
    );
}

#[test]
fn a_pool_with_no_max_queue_may_hold_most_of_a_few_connections() {
    let gate = Gate::default();
    let (server, address) =
        start(&gate, Workers::new(2..=2), |it| it.limits(|limits| limits.max_connections = 40));
    let mut held = hold(&server, address, 24);
    gate.open();
    assert!(held.iter_mut().all(|client| client.reply().status == 200));
}

#[test]
fn one_client_gets_only_its_share_even_if_it_hangs_up() {
    let gate = Gate::default();
    let trusting = |it: Listener| it.trust_proxies([127, 0, 0, 0].into(), 8);
    let (_server, address) = start(&gate, Workers::new(4..=4).max_per_client(1), trusting);
    let ask_for = |client: &str| {
        let mut connection = Client::connect(address);
        connection
            .send(format!("GET /stuck HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: {client}\r\n\r\n"));
        connection
    };
    let (first, mut other) = (ask_for("192.0.2.1"), ask_for("192.0.2.2"));
    gate.await_entered(2);
    first.reset();
    assert_eq!(ask_for("192.0.2.1").reply().status, 429);
    gate.open();
    assert_eq!((other.reply().status, ask_for("192.0.2.2").reply().status), (200, 200));
}

#[test]
fn a_client_gets_its_whole_share_back() {
    let gate = Gate::default();
    let (server, address) = start(&gate, Workers::new(2..=2).max_per_client(2), |it| it);
    let held = hold(&server, address, 2);
    gate.await_entered(2);
    assert_eq!(get(address, "/stuck").status, 429);
    gate.open();
    held.into_iter().for_each(|mut client| assert_eq!(client.reply().status, 200));
    assert_eq!(get(address, "/stuck").status, 200);
}

#[test]
fn one_worker_and_no_queue_never_refuse_a_client_that_waits_its_turn() {
    let gate = Gate::default();
    gate.open();
    let (_server, address) = start(&gate, Workers::new(1..=1).queue(0), |it| it);
    let mut client = Client::connect(address);
    assert!((0..2000).all(|_| client.ask("/stuck").reply().status == 200));
}

#[test]
fn a_slow_client_holds_no_worker_for_its_head_or_a_short_body() {
    let gate = Gate::default();
    gate.open();
    let (_server, address) = start(&gate, Workers::new(1..=1).queue(0), |it| it);
    let (mut slow_head, mut slow_body) = (Client::connect(address), Client::connect(address));
    slow_head.send("GET /stuck HTTP/1.1\r\n");
    slow_body
        .send("POST /stuck HTTP/1.1\r\nHost: a\r\nContent-Length: 65536\r\n\r\n")
        .send([0; 65535]);
    assert_eq!((get(address, "/stuck").status, gate.entered()), (200, 1));
    assert_eq!(slow_body.send([0]).reply().status, 200);
    assert_eq!(slow_head.send("Host: a\r\n\r\n").reply().status, 200);
}

#[test]
fn no_spelling_of_a_url_changes_its_pool() {
    let gate = Gate::default();
    gate.open();
    let (server, address) = start(&gate, Workers::new(1..=1), |it| it);
    for target in [
        "/%73tuck",
        "//stuck",
        "/x/../stuck",
        "/./stuck/",
        "/stuck;v=1",
        "http://elsewhere/stuck?x",
    ] {
        assert_eq!(get(address, target).body, "context/app/stuck", "{target}");
    }
    for target in [
        "/x%2F..%2Fstuck",
        "/x/%2e%2e/stuck",
        "/x/..;/stuck",
        "/../stuck",
        "stuck",
        "*",
        "/stuck%00",
        "/x\\..\\stuck",
    ] {
        assert_eq!(get(address, target).status, 400, "{target}");
    }
    server.add_host(Host::new("shop", ["shop.test"]).workers(Workers::new(0..=1))).unwrap();
    server.deploy(App::new("shop", "/").on_host("shop").handler("/", gate)).unwrap();
    for request in [
        "/ HTTP/1.1\r\nHost: SHOP.Test",
        "/ HTTP/1.1\r\nHost: shop.test.:80",
        "http://shop.test/ HTTP/1.1\r\nHost: a",
    ] {
        assert_eq!(
            Client::connect(address).send(format!("GET {request}\r\n\r\n")).reply().body,
            "host/shop",
            "{request}"
        );
    }
}
