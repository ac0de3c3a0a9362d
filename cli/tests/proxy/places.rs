//! A request keeps its place for as long as its upstream works on it, and no longer.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::thread::sleep;

use cofferdam::{App, HoldStreams, Proxy, Workers};

use crate::mock::{BEGUN, CLOSING, EVENTS, Responding, Upstream};
use crate::support::{Client, eventually, get};
use crate::{SHORT, activities, await_places, front};

fn holding(upstream: &Upstream) -> Proxy {
    Proxy::new([upstream.url()])
}

fn app(proxy: Proxy) -> App {
    App::new("app", "/").handler("/", proxy).group("slow", ["/slow"], Workers::new(1..=1).queue(0))
}

#[track_caller]
fn assert_full(address: SocketAddr, upstream: &Upstream) {
    assert_eq!(get(address, "/slow").status, 503);
    assert!(upstream.try_accept().is_none());
}

#[test]
fn hold_streams_decides_which_streams_keep_their_place() {
    type Adjust = fn(Proxy) -> Proxy;
    let cases: [(Adjust, _); 4] = [
        (|it| it, [1, 0]),
        (|it| it.workers(9), [1, 0]),
        (|it| it.workers(9).hold_streams(HoldStreams::None), [0, 0]),
        (|it| it.hold_streams(HoldStreams::All), [1, 1]),
    ];
    for (case, (adjust, expected)) in cases.into_iter().enumerate() {
        let held = [BEGUN, EVENTS].map(|beginning| {
            let upstream = Upstream::new();
            let (server, address) = front(adjust(Proxy::new([upstream.url()])));
            let mut client = Client::asking(address, "/slow");
            let (mut connection, _) = upstream.accept();
            connection.send(beginning);
            client.head().unwrap();
            activities(&server).len()
        });
        assert_eq!(held, expected, "case {case}");
    }
}

#[test]
fn a_stream_keeps_its_place_until_it_ends() {
    let upstream = Upstream::new();
    let (_server, address) = front(holding(&upstream));
    let mut client = Client::asking(address, "/slow");
    let (mut connection, _) = upstream.accept();
    connection.send(BEGUN);
    client.head().unwrap();
    assert_eq!(client.chunk().unwrap().unwrap(), "a");
    assert_full(address, &upstream);
    connection.send("0\r\n\r\n");
    assert_eq!(client.chunk().unwrap(), None);
    client.ask("/slow");
    crate::mock::next_head(&mut connection);
}

#[test]
fn a_stream_that_lost_its_client_or_timed_out_is_held_until_the_upstream_writes() {
    for times_out in [false, true] {
        let upstream = Upstream::new();
        let proxy = holding(&upstream);
        let (server, address) = front(if times_out { proxy.read_timeout(SHORT) } else { proxy });
        let mut client = Client::asking(address, "/slow");
        let (mut connection, _) = upstream.accept();
        connection.send(BEGUN);
        client.head().unwrap();
        client.chunk().unwrap();
        if times_out {
            assert!(client.chunk().is_err());
        }
        client.reset();
        await_places(&server, 1, "holding");
        assert_full(address, &upstream);
        sleep(SHORT * 3);
        connection.send("1\r\nb\r\n");
        await_places(&server, 0, "");
        assert!(connection.is_closed());
    }
}

#[test]
fn an_upstream_that_writes_to_an_abandoned_request_without_a_pause_is_closed() {
    let upstream = Upstream::new();
    let (server, address) = front(holding(&upstream));
    let mut client = Client::asking(address, "/slow");
    let (mut connection, _) = upstream.accept();
    connection.send(BEGUN);
    client.head().unwrap();
    client.reset();
    eventually("it is closed", || connection.0.get_mut().write_all(b"1\r\nb\r\n").is_err());
    await_places(&server, 0, "");
}

#[test]
fn an_upstream_that_hangs_after_its_head_keeps_the_place_of_a_client_that_left_before_it() {
    let upstream = Upstream::new();
    let (server, address) = front(holding(&upstream));
    let client = Client::asking(address, "/slow");
    let (mut connection, _) = upstream.accept();
    client.reset();
    await_places(&server, 1, "holding");
    connection.send(BEGUN);
    // A selector reads its sockets in turn, so many round trips after it the head has been read.
    for _ in 0..50 {
        assert_full(address, &upstream);
    }
    drop(connection);
    await_places(&server, 0, "");
}

#[test]
fn an_abandoned_short_response_keeps_its_place_even_if_streams_do_not() {
    let upstream = Upstream::new();
    let proxy = Proxy::new([upstream.url()]).hold_streams(HoldStreams::None);
    let (server, address) = front(proxy.response_timeout(SHORT));
    assert_eq!(get(address, "/slow").status, 504);
    let (mut connection, _) = upstream.accept();
    connection.send("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n");
    for _ in 0..50 {
        assert_full(address, &upstream);
    }
    connection.send("late");
    await_places(&server, 0, "");
}

#[test]
fn a_client_that_does_not_read_keeps_no_place_and_loses_no_byte() {
    let body = "0123456789".repeat(3_000_000);
    let upstream = Upstream::new();
    let (server, address) = front(holding(&upstream));
    let mut client = Client::asking(address, "/slow");
    upstream.accept().0.send(crate::mock::response(200, &body));
    await_places(&server, 0, "");
    assert!(client.reply().body == body);
}

#[test]
fn a_buffered_upload_takes_its_place_once_it_is_whole_and_goes_with_its_length() {
    let upstream = Upstream::new();
    let (_server, address) = front(holding(&upstream));
    let mut client = Client::connect(address);
    client.send("PUT /slow HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
    client.send(format!("f4240\r\n{}\r\n", "x".repeat(1_000_000)));

    let mut other = Client::asking(address, "/slow/other");
    let (mut connection, head) = upstream.accept();
    assert!(head.starts_with("GET /slow/other"), "{head}");
    connection.send(CLOSING);
    assert_eq!(other.reply().status, 200);

    client.send("0\r\n\r\n");
    let (mut connection, head) = upstream.accept();
    assert!(head.contains("Content-Length: 1000000\r\n"), "{head}");
    connection.0.read_exact(&mut vec![0; 1_000_000]).unwrap();
    connection.send(CLOSING);
    assert_eq!(client.reply().status, 200);
}

#[test]
fn a_redeploy_brings_no_new_places() {
    let upstream = Upstream::new();
    let (server, address) = front(holding(&upstream));
    let mut client = Client::asking(address, "/slow");
    let (mut connection, _) = upstream.accept();
    for _ in 0..3 {
        server.deploy(app(holding(&upstream))).unwrap();
        assert_full(address, &upstream);
    }
    connection.send(CLOSING);
    assert_eq!(client.reply().status, 200);
    let _next = Client::asking(address, "/slow");
    upstream.accept();
}

#[test]
fn an_operators_interrupt_releases_a_place() {
    for client_leaves in [false, true] {
        let upstream = Upstream::new();
        let (server, address) = front(holding(&upstream));
        let mut client = Some(Client::asking(address, "/slow"));
        let (mut connection, _) = upstream.accept();
        if client_leaves {
            client.take().unwrap().reset();
            await_places(&server, 1, "holding");
        }
        let request = server.threads().into_iter().find_map(|thread| thread.request).unwrap();
        assert_eq!(request.upstream, Some(upstream.url()));
        server.interrupt(&request.id).unwrap();
        await_places(&server, 0, "");
        assert!(connection.is_closed());
        assert!(client.is_none_or(|mut client| client.reply().status == 504));
    }
}

#[test]
fn removing_an_upstream_releases_its_places() {
    for client_leaves in [false, true] {
        let (frozen, healthy) = (Upstream::new(), Responding::saying("healthy"));
        let (server, address) = front(holding(&frozen));
        let mut client = Some(Client::asking(address, "/slow"));
        let (mut connection, _) = frozen.accept();
        if client_leaves {
            client.take().unwrap().reset();
        }
        server.deploy(app(Proxy::new([&healthy.url]))).unwrap();
        await_places(&server, 0, "");
        assert_eq!(get(address, "/slow").body, "healthy");
        if let Some(mut client) = client {
            connection.send(CLOSING);
            assert_eq!(client.reply().body, "fine");
        }
    }
}

#[test]
fn an_event_stream_closes_as_soon_as_its_client_leaves() {
    let upstream = Upstream::new();
    let (_server, address) = front(holding(&upstream));
    let mut client = Client::asking(address, "/slow");
    let (mut connection, _) = upstream.accept();
    connection.send(EVENTS);
    client.head().unwrap();
    drop(client);
    assert!(connection.is_closed());
}
