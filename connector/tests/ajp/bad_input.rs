//! Input that closes its connection, and no other.

use cofferdam_connector::server::{Limits, Service};

use crate::front::{CPING, Forward, Front, Packet, data, get, packet, post};
use crate::support::Fixture;
use crate::{ajp, start};

#[test]
fn a_bad_request_is_told_why_and_closed() {
    let mut limits = Limits::default();
    (limits.max_header_count, limits.max_header_size) = (2, 1000);
    let server = Fixture::serving(Service::new(ajp()).limits(limits));
    let mut bystander = Front::of(&server);
    let cases = [
        (Forward { secret: None, ..get("/") }, 403, "secret"),
        (Forward { secret: Some("s3cre"), ..get("/") }, 403, "secret"),
        (Forward { secret: Some("s3creT"), ..get("/") }, 403, "secret"),
        (Forward { method: 0, ..get("/") }, 400, "method"),
        (Forward { method: 0xFF, ..get("/") }, 400, "method"),
        (get("relative"), 400, "path"),
        (get("/a?b"), 400, "path"),
        (get("/a#b"), 400, "path"),
        (get("/a b"), 400, "path"),
        (get("/").header("a b", "c"), 400, "header's name"),
        (get("/").coded_header(0x0F, "c"), 400, "header's name"),
        (get("/").header("a", "b\r\nc: d"), 400, "header's value"),
        (get("/").header("host", "a").header("host", "b"), 400, "several Host"),
        (get("/").attribute(0x42, &["a"]), 400, "attribute"),
        (get("/").header("content-length", "+1"), 400, "body's end"),
        (get("/").header("content-length", "99999999999999999999"), 400, "Content-Length"),
        (get("/").header("transfer-encoding", "gzip, chunked"), 400, "body's end"),
        (post("/", 1).header("content-length", "2"), 400, "body's end"),
        (post("/", 1).header("transfer-encoding", "chunked"), 400, "body's end"),
        (post("/", 0).header("a", "").header("b", ""), 431, "max-header-count of 2"),
        (get("/").header("a", &"b".repeat(1000)), 431, "max-header-size of 1000"),
    ];
    for (request, status, cause) in cases {
        let mut front = Front::of(&server);
        let reply = front.ask(request);
        assert!(reply.status == status && reply.body.contains(cause), "{cause}: {reply:?}");
        assert_eq!((reply.reuse, front.next()), (Some(false), Packet::Closed), "{cause}");
    }
    assert_eq!(bystander.ask(get("/fine")).body, "/fine");
}

#[test]
fn a_request_that_is_cut_anywhere_is_refused() {
    let server = start();
    let whole = get("/").header("a", "b").attribute(0x0A, &["c", "d"]).bytes();
    for end in 4..whole.len() {
        assert_eq!(Front::of(&server).send(packet(&whole[4..end])).reply().status, 400, "at {end}");
    }
}

#[test]
fn body_data_that_belies_a_length_ends_the_connection() {
    let server = start();
    for bad in [data(b"123"), packet(b"\0\x01ab"), b"\x12\x34\xff\xff".into()] {
        let mut front = Front::of(&server);
        let reply = front.send(post("/echo", 2).bytes()).send(bad).reply();
        assert_eq!((reply.status, reply.reuse, front.next()), (400, Some(false), Packet::Closed));
    }
}

#[test]
fn the_shutdown_packet_is_ignored() {
    let server = start();
    assert_eq!(Front::of(&server).send(packet(&[7])).send(CPING).next(), Packet::Pong);
}
