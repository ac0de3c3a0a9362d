//! HTTP/1 over real sockets: framing, malformed requests and failures.

mod support;

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use support::{Fixture, get, post};

const CHUNKED: &str = "POST /echo HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n";

#[test]
fn pipelined_requests_are_answered_in_order_at_every_split() {
    let server = Fixture::start();
    let chunks = "4\r\n\r\n\r\n\r\n1;x=y\r\nc\r\n0\r\nTrailer: t\r\n\r\n";
    let bytes = [&get("/a"), &post("/echo", 3), "b\n\n\r\n", CHUNKED, chunks, &get("/d")].concat();
    let mut client = server.connect();
    for split in 1..bytes.len() {
        client.send(&bytes[..split]);
        thread::sleep(Duration::from_millis(1));
        client.send(&bytes[split..]);
        let bodies = [(); 4].map(|()| client.reply().body);
        assert_eq!(bodies, ["/a", "b\n\n", "\r\n\r\nc", "/d"], "split at {split}");
    }
}

#[test]
fn a_connection_works_on_after_shedding_its_buffers() {
    let server = Fixture::start();
    let mut client = server.connect();
    for path in ["/one", "/two"] {
        assert_eq!(client.send(get(path)).reply().body, path);
        thread::sleep(Duration::from_millis(250));
    }
}

#[test]
fn http_1_0_closes_unless_asked_to_keep_alive() {
    let server = Fixture::start();
    let mut client = server.connect();
    let kept = client.send("GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").reply();
    assert!(kept.head.contains("Connection: keep-alive"), "{kept:?}");
    assert!(client.send("GET /b HTTP/1.0\r\n\r\n").rest().ends_with("\r\n\r\n/b"));
}

#[test]
fn http_1_0_is_not_promised_a_connection_that_will_close() {
    let server = Fixture::start();
    for request in ["POST /refuse HTTP/1.0\r\nContent-Length: 5", "GET /endless HTTP/1.0"] {
        let reply =
            server.connect().send(format!("{request}\r\nConnection: keep-alive\r\n\r\n")).reply();
        assert!(!reply.head.contains("keep-alive"), "{reply:?}");
    }
}

#[test]
fn head_gives_the_length_and_no_body() {
    let server = Fixture::start();
    let answer =
        server.connect().send("HEAD /four HTTP/1.1\r\nHost: t\r\nConnection: close\r\n\r\n").rest();
    assert!(answer.contains("Content-Length: 5\r\n") && answer.ends_with("\r\n\r\n"), "{answer}");
}

#[test]
fn a_client_that_half_closes_is_answered() {
    let server = Fixture::start();
    let mut client = server.connect();
    client.send(get("/slow")).0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.reply().body, "slow");
    assert_eq!(client.rest(), "");
}

#[test]
fn a_bad_request_gets_its_status_and_disturbs_no_other_connection() {
    let server = Fixture::with_limits(|limits| limits.max_body_size = 10);
    let mut bystander = server.connect();
    let with = |headers: &str| format!("POST /echo HTTP/1.1\r\nHost: t\r\n{headers}\r\n");
    for (request, status) in [
        ("\x16\x03\x01 hello".to_owned(), 400),
        ("GET / HTTP/1.1\r\n\r\n".to_owned(), 400),
        ("GET /a b HTTP/1.1\r\nHost: t\r\n\r\n".to_owned(), 400),
        (with("Host: other\r\n"), 400),
        (with("Bad Name: x\r\n"), 400),
        (with("Folded: a\r\n b\r\n"), 400),
        (with("Content-Length: -1\r\n"), 400),
        (with("Content-Length: 1\r\nContent-Length: 2\r\n"), 400),
        (with("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n") + "0\r\n\r\n", 400),
        (with("Transfer-Encoding: chunked\r\nContent-Length: 5\r\n") + "0\r\n\r\n", 400),
        (with("Transfer-Encoding: gzip\r\n"), 400),
        (with("Transfer-Encoding: gzip, chunked\r\n"), 501),
        (format!("{CHUNKED}zz\r\n"), 400),
        (format!("{CHUNKED}b\r\n12345678901\r\n0\r\n\r\n"), 413),
        (post("/echo", 11), 413),
        (get(&format!("/{}", "a".repeat(40_000))), 414),
        (with(&format!("Long: {}\r\n", "a".repeat(40_000))), 431),
        (with(&"Many: a\r\n".repeat(100)), 431),
    ] {
        let sample = &request[..request.len().min(100)];
        let reply = server.connect().send(&request).reply();
        assert_eq!((reply.status, reply.head.contains("\nDate: ")), (status, true), "{sample:?}");
        assert!(
            reply.body.split_once(": ").is_some_and(|(_, cause)| cause.len() > 10),
            "{reply:?}"
        );
        assert_eq!(bystander.send(get("/well")).reply().body, "/well");
    }
    assert_eq!(server.connect().send(get("/panic")).rest(), "");
    assert_eq!(bystander.send(get("/well")).reply().body, "/well");
}

#[test]
fn an_unread_body_is_never_taken_for_a_request() {
    let server = Fixture::start();
    let smuggled = get("/smuggled");
    let answers = server.connect().send(post("/refuse", smuggled.len()) + &smuggled).rest();
    assert!(answers.contains("Connection: close") && !answers.contains("smuggled"), "{answers}");
}

#[test]
fn continue_is_sent_only_if_the_body_is_wanted() {
    let server = Fixture::start();
    let expecting = |path| post(path, 2).replace("\r\n\r\n", "\r\nExpect: 100-continue\r\n\r\n");
    let mut client = server.connect();
    assert_eq!(client.send(expecting("/echo")).reply().status, 100);
    assert_eq!(client.send("ok").reply().body, "ok");
    assert_eq!(client.send(expecting("/refuse")).reply().status, 503);
}

#[test]
fn an_early_answer_reaches_a_client_that_is_still_sending() {
    let server = Fixture::start();
    let length = 30 << 20;
    assert_eq!(
        server.connect().send(post("/refuse", length)).send(vec![0; length]).reply().status,
        503
    );
}

#[test]
fn a_long_body_streams_both_ways_and_keeps_the_connection() {
    let server = Fixture::start();
    let text: String = (0..1_000_000).map(|number| format!("{number}\n")).collect();
    let mut client = server.connect();
    let mut writer = client.send(post("/echo", text.len())).0.get_ref().try_clone().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| writer.write_all(text.as_bytes()).unwrap());
        assert!(client.reply().body == text);
    });
    assert_eq!(client.send(get("/next")).reply().body, "/next");
}

#[test]
fn a_response_that_breaks_off_never_looks_complete() {
    let server = Fixture::start();
    assert!(server.connect().send(get("/broken")).rest().ends_with("\r\n4\r\nhalf\r\n"));
    let outcome =
        server.connect().send("GET /broken HTTP/1.0\r\n\r\n").0.read_to_end(&mut Vec::new());
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn a_truncated_upload_is_an_error() {
    let server = Fixture::start();
    let mut client = server.connect();
    client.send(post("/echo", 10) + "short").0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.reply().status, 400);
}

#[test]
fn a_slow_answer_is_framed_for_its_request_as_a_quick_one_is() {
    let server = Fixture::start();
    let last = "GET /last HTTP/1.0\r\n\r\n";
    for request in [
        "GET PATH HTTP/1.1\r\nHost: t\r\n\r\n",
        "HEAD PATH HTTP/1.1\r\nHost: t\r\n\r\n",
        "GET PATH HTTP/1.1\r\nHost: t\r\nConnection: x, Close\r\n\r\n",
        "GET PATH HTTP/1.0\r\n\r\n",
        "GET PATH HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
    ] {
        let [slow, quick] = ["/slow", "/now"].map(|path| {
            let answers = server.connect().send(request.replace("PATH", path) + last).rest();
            answers.lines().filter(|line| !line.starts_with("Date")).collect::<Vec<_>>().join("\n")
        });
        assert_eq!(slow.replace("slow", "/now"), quick, "{request:?}");
    }
}
