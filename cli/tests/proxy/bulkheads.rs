//! A pool bounds what the upstream is doing, and nothing else.

use std::net::SocketAddr;
use std::thread::sleep;

use cofferdam::monitor::Policy;
use cofferdam::{Outcome, Proxy, Workers};

use crate::mock::{FINE, Upstream, next_head};
use crate::support::{Client, eventually, get};
use crate::{SHORT, front, front_with};

#[track_caller]
fn assert_still_full(address: SocketAddr, upstream: &Upstream) {
    sleep(SHORT * 2);
    assert_eq!(get(address, "/slow").status, 503);
    assert!(upstream.try_accept().is_none());
}

/// Asks until the pool takes a request, and answers that.
fn await_free(address: SocketAddr, upstream: &Upstream) {
    let asking = std::thread::spawn(move || {
        eventually("the place is free", || get(address, "/slow").status != 503);
    });
    upstream.accept().0.send(FINE);
    asking.join().unwrap();
}

#[test]
fn a_request_that_timed_out_keeps_its_place_until_the_upstream_lets_go() {
    for last_words in [FINE, ""] {
        let upstream = Upstream::new();
        let (_server, address) = front(Proxy::new([upstream.url()]).response_timeout(SHORT));
        assert_eq!(get(address, "/slow").status, 504);
        let (mut stuck, _) = upstream.accept();
        assert_still_full(address, &upstream);
        stuck.send(last_words);
        let _stays_open = (!last_words.is_empty()).then_some(stuck);
        await_free(address, &upstream);
    }
}

#[test]
fn a_request_whose_client_left_keeps_its_place_until_the_upstream_answers() {
    for leave in [drop, Client::reset] {
        let upstream = Upstream::new();
        let (_server, address) = front(Proxy::new([upstream.url()]));
        let client = Client::asking(address, "/slow");
        let (mut stuck, _) = upstream.accept();
        leave(client);
        assert_still_full(address, &upstream);
        stuck.send("HTTP/1.1 204 Done\r\nConnection: close\r\n\r\n");
        await_free(address, &upstream);
    }
}

#[test]
fn the_watchdog_answers_for_a_blocked_worker_but_neither_frees_nor_replaces_it() {
    let upstream = Upstream::new();
    let watched = Workers::new(1..=1).queue(0).watch(Policy::new(SHORT).interrupt(true));
    let proxy = Proxy::new([upstream.url()]).buffer_uploads(false);
    let (_server, address) = front_with(proxy, watched, |it| it);

    // Waiting for a slow upload is not blocked time.
    let mut client = Client::connect(address);
    client.send("PUT /slow HTTP/1.1\r\nHost: a\r\nContent-Length: 70001\r\n\r\n").send([0; 70_000]);
    let (_stuck, _) = upstream.accept();
    sleep(SHORT * 4);
    client.0.get_ref().set_nonblocking(true).unwrap();
    assert!(client.head().is_err());
    client.0.get_ref().set_nonblocking(false).unwrap();

    assert_eq!(client.send("x").reply().status, 504);
    assert_still_full(address, &upstream);
}

#[test]
fn held_places_do_not_delay_a_shutdown() {
    let upstream = Upstream::new();
    let watched = Workers::new(1..=1).watch(Policy::new(SHORT).interrupt(true));
    let (server, address) = front_with(Proxy::new([upstream.url()]), watched, |it| it);
    assert_eq!(get(address, "/slow").status, 504);
    let leaving = Client::asking(address, "/");
    let _stuck = [upstream.accept(), upstream.accept()];
    drop(leaving);
    assert!(matches!(server.shutdown(), Outcome::Idle));
}

#[test]
fn each_pool_has_its_own_connections() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let mut client = Client::connect(address);
    let mut connections = ["/slow", "/other"].map(|path| {
        client.ask(path);
        let (mut connection, _) = upstream.accept();
        connection.send(FINE);
        client.reply();
        connection
    });
    for (path, connection) in ["/slow", "/other"].into_iter().zip(&mut connections) {
        client.ask(path);
        assert!(next_head(connection).contains(path));
        connection.send(FINE);
        client.reply();
    }
}

#[test]
fn a_full_pool_does_not_stall_the_other_streams_of_an_http2_connection() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let caller =
        cofferdam::client::Client::builder().version(cofferdam::client::HttpVersion::Http2);
    let caller = caller.no_retry().response_timeout(crate::support::PATIENCE).build().unwrap();
    let call = |path| caller.get(format!("http://{address}{path}"));
    let stuck_call = call("/slow");
    let (mut stuck, _) = upstream.accept();
    assert_eq!(call("/slow").wait().unwrap().status(), 503);
    let other_call = call("/other");
    upstream.accept().0.send(FINE);
    assert_eq!(other_call.wait().unwrap().status(), 200);
    stuck.send(FINE);
    assert_eq!(stuck_call.wait().unwrap().status(), 200);
    assert_eq!(caller.stats().dialled, 1);
}
