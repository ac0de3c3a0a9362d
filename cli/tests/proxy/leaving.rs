//! An upstream is told that its client has left, and keeps its place until it shows that it is done.

use std::io::Write;
use std::net::Shutdown;
use std::thread::sleep;

use rustix::process::Signal;

use crate::mock::{BEGUN, EVENTS, FINE, Upstream};
use crate::support::Client;
use crate::{SHORT, assert_is_next_at, serve};

const ANNOUNCED: &str = "HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n";

#[test]
fn an_upstream_is_told_at_each_stage_and_keeps_the_place_until_it_closes() {
    let upstream = Upstream::new();
    let (server, address) = serve(&upstream.proxy(), "<abandon-hold>0</abandon-hold>");
    for beginning in ["", ANNOUNCED, BEGUN] {
        for leave in [drop, Client::reset] {
            let mut client = Client::asking(address, "/");
            let (mut connection, _) = upstream.accept();
            connection.send(beginning);
            if beginning == BEGUN {
                client.head().unwrap();
                client.chunk().unwrap();
            }
            leave(client);
            assert!(connection.is_closed(), "{beginning}");
            let mut next = Client::asking(address, "/next");
            sleep(SHORT);
            assert!(upstream.try_accept().is_none(), "{beginning}");
            drop(connection);
            upstream.accept().0.send(crate::mock::CLOSING);
            assert_eq!(next.reply().status, 200);
        }
    }
    assert!(!server.log().contains("cannot proxy"), "{}", server.log());
}

#[test]
fn a_short_response_that_hangs_after_its_head_runs_into_the_response_timeout() {
    let upstream = Upstream::new();
    let times = "<response-timeout>500</response-timeout><read-timeout>3600000</read-timeout>";
    let (_server, address) = serve(&upstream.proxy(), times);
    let mut client = Client::asking(address, "/");
    let (mut connection, _) = upstream.accept();
    connection.send(ANNOUNCED);
    assert_eq!(client.reply().status, 504);
    assert!(connection.is_closed());
}

#[test]
fn a_client_that_only_half_closed_gets_a_late_answer() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "");
    let mut client = Client::asking(address, "/");
    let (mut connection, _) = upstream.accept();
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!(connection.is_closed());
    connection.send(FINE);
    assert_eq!(client.reply().body, "fine");
}

#[test]
fn a_player_that_seeks_stops_the_download_that_it_left() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "<hold-streams>all</hold-streams>");
    let mut client = Client::asking(address, "/");
    let (mut connection, _) = upstream.accept();
    connection.send("HTTP/1.1 206 Part\r\nContent-Length: 900000000\r\n\r\n").send([0; 300_000]);
    client.head().unwrap();
    std::io::Read::read_exact(&mut client.0, &mut vec![0; 300_000]).unwrap();
    client.reset();
    assert!(connection.is_closed());
    // One more write shows that it is not hung, however soon it comes.
    _ = connection.0.get_mut().write_all(&[0; 1000]);
    assert_is_next_at(address, &upstream);
}

#[test]
fn a_shutdown_ends_an_idle_event_stream_properly_and_lets_a_posted_one_finish() {
    let upstream = Upstream::new();
    let (mut server, address) = serve(&upstream.proxy(), "");
    let [(mut endless, _open), (mut posted, mut connection)] = ["GET", "POST"].map(|method| {
        let mut client = Client::connect(address);
        client.send(format!("{method} / HTTP/1.1\r\nHost: a\r\n\r\n"));
        let (mut connection, _) = upstream.accept();
        connection.send(EVENTS);
        client.head().unwrap();
        (client, connection)
    });
    server.signal(Signal::TERM);
    assert_eq!(endless.chunk().unwrap(), None);
    connection.send("4\r\nlast\r\n0\r\n\r\n");
    assert_eq!(posted.chunk().unwrap().unwrap(), "last");
    assert_eq!(posted.chunk().unwrap(), None);
    assert_eq!(server.exit_code(), Some(0));
}
