//! Requests and responses that keep to the protocol.

use std::thread;
use std::time::Duration;

use cofferdam_connector::server::Service;

use crate::front::{CPING, Forward, Front, Packet, data, get, packet, post};
use crate::support::Fixture;
use crate::{ajp, numbers, start};

#[test]
fn every_field_of_a_request_arrives() {
    let mut request =
        Forward { method: 0xFF, secure: true, client: "fe80::7%eth0", ..get("/show/%2541") }
            .coded_header(0x0B, "shop.test")
            .header("X-Twice", "1")
            .header("x-twice", "2")
            .attribute(0x03, &["jürgen"])
            .attribute(0x05, &["a=%20?"])
            .attribute(0x08, &["TLS_AES_256_GCM_SHA384"])
            .attribute(0x0A, &["AJP_REMOTE_PORT", "4711"])
            .attribute(0x0A, &["AJP_LOCAL_ADDR", "192.0.2.1"])
            .attribute(0x0D, &["PATCH"]);
    request.attributes.extend([0x0B, 1, 0]);
    assert_eq!(
        Front::of(&start()).ask(request).body,
        "PATCH /show/%2541?a=%20? HTTP/1.1\n\
         from [fe80::7]:4711 to 192.0.2.1:80, secure true, user Some(\"jürgen\")\n\
         host: \"shop.test\"\nx-twice: \"1\"\nx-twice: \"2\"\n"
    );
}

#[test]
fn other_attributes_change_nothing() {
    let server = start();
    let mut front = Front::of(&server);
    let plain = front.ask(get("/show"));
    assert!(plain.body.ends_with("host: \"front.test:80\"\n"), "{plain:?}");
    let steered = get("/show")
        .attribute(0x01, &["/other"])
        .attribute(0x02, &["/WEB-INF/web.xml"])
        .attribute(0x0A, &["javax.servlet.include.path_info", "/WEB-INF/web.xml"])
        .attribute(0x0D, &["DELETE"]);
    assert_eq!(front.ask(steered), plain);
}

#[test]
fn a_conversation_is_the_same_however_it_is_split() {
    let server = start();
    let mut front = Front::of(&server);
    let bytes = [CPING, &post("/echo", 2).bytes(), &data(b"hi"), &get("/next").bytes()].concat();
    let splits = (0..bytes.len()).map(|at| vec![&bytes[..at], &bytes[at..]]);
    for pieces in splits.chain([bytes.chunks(1).collect()]) {
        for piece in &pieces {
            front.send(piece);
            thread::sleep(Duration::from_millis(1));
        }
        let heard = (front.next(), front.reply().body, front.reply().body);
        assert_eq!(heard, (Packet::Pong, "hi".into(), "/next".into()), "at {}", pieces[0].len());
    }
}

#[test]
fn bodies_pass_with_and_without_a_length() {
    let server = start();
    let mut front = Front::of(&server);
    for length in [1, 8186, 8187, 65_536, 300_000] {
        let body = numbers(length);
        let (first, rest) = body.as_bytes().split_at(length.min(8186));
        let reply = front.send(post("/echo", length).bytes()).send(data(first)).reply_feeding(rest);
        assert!(reply.body == body && reply.length == Some(length), "{length} with a length");
        let chunked = get("/echo").header("Transfer-Encoding", "chunked");
        let reply = front.send(chunked.bytes()).reply_feeding(body.as_bytes());
        assert!(reply.body == body && reply.reuse == Some(true), "{length} without one");
    }
}

#[test]
fn an_empty_packet_ends_a_body_or_cuts_it_short() {
    let server = start();
    let mut front = Front::of(&server);
    front.send(get("/echo").header("Transfer-Encoding", "chunked").bytes());
    assert_eq!(front.next(), Packet::WantBody(8186));
    assert_eq!(front.send(packet(b"")).reply().status, 200);
    let reply = front.send(post("/echo", 5).bytes()).send(data(b"123")).reply();
    assert_eq!((reply.status, reply.reuse), (400, Some(false)));
}

#[test]
fn an_unread_body_is_never_taken_for_a_request() {
    let server = start();
    let mut front = Front::of(&server);
    let disguised = get("/smuggled").bytes();
    let reply = front.ask(post("/refuse", 100_000));
    assert_eq!((reply.status, reply.reuse), (503, Some(true)));
    assert_eq!(front.send(data(&disguised)).ask(get("/next")).body, "/next");
}

#[test]
fn head_and_no_content_have_no_body() {
    let server = start();
    let mut front = Front::of(&server);
    let reply = front.ask(Forward { method: 3, ..get("/four") });
    assert_eq!((reply.length, &*reply.body), (Some(5), ""));
    let reply = front.ask(get("/no-content"));
    assert_eq!((reply.status, reply.length, &*reply.body), (204, None, ""));
}

#[test]
fn flushed_bytes_and_an_empty_chunk_come_while_the_handler_waits() {
    let server = start();
    let mut front = Front::of(&server);
    assert_eq!(
        front.send(get("/flush").bytes()).next(),
        Packet::Head { status: 200, length: None }
    );
    let flush = Packet::Chunk(String::new());
    let text = std::iter::repeat_with(|| front.next()).find(|packet| *packet != flush);
    assert_eq!((text, front.next()), (Some(Packet::Chunk("0123456789".into())), flush));
}

#[test]
fn nothing_follows_the_end_of_a_response() {
    let server = start();
    let mut front = Front::of(&server);
    front.send(get("/echo").header("Transfer-Encoding", "chunked").bytes());
    assert_eq!(front.reply_feeding(&[b'x'; 100_000]).reuse, Some(true));
    assert_eq!(front.send(CPING).next(), Packet::Pong);
}

#[test]
fn a_response_that_fails_never_looks_whole() {
    let server = start();
    let reply = Front::of(&server).ask(get("/broken"));
    assert_eq!((reply.status, &*reply.body, reply.reuse), (200, "half", None));
    let reply = Front::of(&server).ask(get("/overlong"));
    assert_eq!((reply.length, &*reply.body, reply.reuse), (Some(4), "", None));
}

#[test]
fn heads_are_bounded_by_the_packet_size() {
    let token = "x".repeat(20_000);
    let request = get("/show").coded_header(0x05, &token);
    let (small, large) = (start(), Fixture::serving(Service::new(ajp().packet_size(65_536))));
    assert!(Front::of(&large).ask(request.clone()).body.contains(&token));
    assert_eq!(Front::of(&large).ask(get("/large-head")).status, 200);

    let reply = Front::of(&small).ask(request);
    assert_eq!((reply.status, reply.reuse), (431, Some(false)));
    let reply = Front::of(&small).ask(get("/large-head"));
    assert!(reply.status == 500 && reply.body.contains("packet-size"), "{reply:?}");
}
