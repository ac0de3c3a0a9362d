//! Requests and answers on their way through the gateway.

use std::io::{Read, Write};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use cofferdam_connector::server::{Answer, Inbound, Limits};

use crate::support::{Client, eventually, get, post, routes};
use crate::{Front, describe, hanging, read_head};

#[track_caller]
fn assert_unavailable(client: &mut Client, cause: &str) {
    let reply = client.reply();
    assert!(reply.status == 503 && reply.body.contains(cause), "{reply:?}");
    assert!(reply.head.contains("Retry-After: 1\r\n"), "{reply:?}");
}

#[test]
fn the_engine_sees_the_real_client_and_no_hop_by_hop_header() {
    let front = Front::start();
    let _engine = front.engine(1, describe);
    let mut client = front.connect();
    let ends =
        format!("{} {}", client.0.get_ref().local_addr().unwrap(), front.gateway.public_address());
    client.send(
        "GET /a/%2e%2e;x?q HTTP/1.1\r\nHost: shop\r\nCofferdam-Peer: 192.0.2.1:1 192.0.2.2:2 https\r\n\
         Connection: x-hop, host, cofferdam-peer\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nTE: trailers\r\n\
         Upgrade: websocket\r\nX-Kept: 1\r\n\r\n",
    );
    let expected =
        format!("{ends} secure=false /a/%2e%2e;x?q host=\"shop\" te=\"trailers\" x-kept=\"1\"");
    assert_eq!(client.reply().body, expected);
    client.send("GET / HTTP/1.0\r\nCofferdam-Peer: 192.0.2.1:1 192.0.2.2:2 https\r\n\r\n");
    let expected = format!("{ends} secure=false / host=\"{}\"", front.gateway.public_address());
    assert_eq!(client.reply().body, expected);
}

#[test]
fn an_answer_keeps_all_but_its_hop_by_hop_headers() {
    let front = Front::start();
    let (mut link, mut client) = (front.link_by_hand(), front.connect());
    client.send("HEAD / HTTP/1.1\r\nHost: a\r\n\r\n");
    read_head(&mut link);
    link.send(
        "HTTP/1.1 302 Found\r\nConnection: close, x-hop\r\nX-Hop: 1\r\nSet-Cookie: a\r\n\
         Set-Cookie: b\r\nContent-Length: 7\r\n\r\n",
    );
    let head = read_head(&mut client);
    for kept in ["302 Found", "Set-Cookie: a\r\nSet-Cookie: b", "Content-Length: 7"] {
        assert!(head.contains(kept), "{head}");
    }
    assert!(!head.contains("Connection") && !head.contains("Hop"), "{head}");
}

#[test]
fn early_hints_cross_the_gateway() {
    let front = Front::start();
    let (mut link, mut client) = (front.link_by_hand(), front.connect());
    client.send(get("/"));
    read_head(&mut link);
    let hints = "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n";
    link.send(hints);
    assert_eq!(read_head(&mut client), hints);
    link.send("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone");
    assert_eq!(client.reply().body, "done");
}

#[test]
fn an_upload_that_breaks_off_fails_in_the_engine() {
    let (front, (report, outcomes)) = (Front::start(), std::sync::mpsc::channel());
    let _engine = front.engine(1, move |request: Inbound| {
        let report = report.clone();
        async move {
            let mut body = request.upload.receive(None).await.unwrap();
            report.send(None).unwrap();
            std::thread::spawn(move || {
                report.send(Some(body.read_to_end(&mut Vec::new()).is_ok()))
            });
            std::future::pending::<Answer>().await
        }
    });
    let chunked = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n186a0\r\n";
    for (head, tail) in [(&*post("/", 200_000), ""), (chunked, "\r\n"), (chunked, "\r\n0\r\n")] {
        let mut client = front.connect();
        client.send(head).send([0; 100_000]).send(tail);
        assert_eq!(outcomes.recv().unwrap(), None);
        drop(client);
        assert_eq!(outcomes.recv().unwrap(), Some(false), "{head}{tail}");
    }
}

#[test]
fn a_body_is_never_taken_for_a_request() {
    let front = Front::start();
    let _engine = front.engine(1, routes);
    let inner = get("/smuggled") + &"x".repeat(100_000);
    let length = inner.len();
    for framed in [
        format!("Connection: content-length\r\nContent-Length: {length}\r\n\r\n{inner}"),
        format!("Transfer-Encoding: chunked\r\n\r\n{length:x}\r\n{inner}\r\n0\r\n\r\n"),
    ] {
        let mut client = front.connect();
        client.send(format!("GET /echo HTTP/1.1\r\nHost: a\r\nConnection: close\r\n{framed}"));
        let echo = client.rest();
        assert!(echo.contains("GET /smuggled") && echo.matches('x').count() >= 100_000);
        assert_eq!(front.connect().send(get("/next")).reply().body, "/next");
    }
}

#[test]
fn a_large_body_streams_both_ways_at_once() {
    let front = Front::start();
    let _engine = front.engine(1, routes);
    let piece: Vec<u8> = (0..100_000).map(|at| (at % 251) as u8).collect();
    let mut client = front.connect();
    client.send(post("/echo", 30 * piece.len())).send(&piece);
    assert!(read_head(&mut client).contains("Content-Length: 3000000"));
    let mut echo = vec![0; piece.len()];
    for sent in 1..=30 {
        client.0.read_exact(&mut echo).unwrap();
        assert!(echo == piece);
        if sent < 30 {
            client.send(&piece);
        }
    }
}

#[test]
fn an_early_answer_reaches_a_client_that_is_still_sending() {
    let front = Front::start();
    let _engine = front.engine(1, routes);
    let mut client = front.connect();
    let reply = client.send(post("/refuse", 8_000_000)).send(vec![0; 8_000_000]).reply();
    assert!(reply.body.contains("full") && reply.head.contains("Connection: close"), "{reply:?}");
    assert_eq!(front.connect().send(get("/next")).reply().body, "/next");
}

#[test]
fn an_upload_that_outgrows_the_limit_gets_413() {
    let mut limits = Limits::default();
    limits.max_body_size = 1_000_000;
    let front = Front::with(|it| it.limits(limits));
    let mut link = front.link_by_hand();
    let sink = std::thread::spawn(move || std::io::copy(&mut link.0, &mut std::io::sink()));
    let mut client = front.connect();
    client.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n200000\r\n");
    client.0.get_mut().write_all(&[0; 0x110000]).unwrap();
    assert_eq!(client.reply().status, 413);
    assert_eq!(sink.join().unwrap().unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[test]
fn a_failure_in_the_engine_never_looks_like_an_answer() {
    let front = Front::start();
    let _engine = front.engine(1, routes);
    assert_eq!(front.connect().send(get("/panic")).reply().status, 502);
    let broken = front.connect().send(get("/broken")).rest();
    assert!(broken.contains("half") && !broken.ends_with("0\r\n\r\n"), "{broken}");
    assert_eq!(front.connect().send(get("/next")).reply().body, "/next");
}

#[test]
fn requests_are_spread_over_the_engines() {
    let front = Front::start();
    let _engines = ["a", "b"].map(|name| {
        front.engine(
            2,
            move |_: Inbound| async move { Answer::from(http::Response::new(name.into())) },
        )
    });
    eventually(|| front.gateway.links() == 4);
    let mut client = front.connect();
    let names: String = (0..100).map(|_| client.send(get("/")).reply().body).collect();
    assert!((20..=80).contains(&names.matches('a').count()), "{names}");
}

#[test]
fn without_an_engine_the_answer_is_503() {
    let front = Front::start();
    assert_unavailable(front.connect().send(get("/")), "no engine is registered");

    let (mut link, mut sent, mut queued) = (front.link_by_hand(), front.connect(), front.connect());
    sent.send(post("/", 0));
    read_head(&mut link);
    queued.send(get("/"));
    eventually(|| front.gateway.queued() == 1);
    drop(link);
    assert_eq!(sent.reply().status, 502);
    assert_unavailable(&mut queued, "no engine is registered");
}

#[test]
fn the_queue_is_bounded_in_count_and_a_client_that_leaves_frees_its_place_or_link() {
    let (front, (held, dispatcher)) = (Front::with(|it| it.max_queue(1)), hanging());
    let _engine = front.engine(1, dispatcher);
    let [mut running, mut leaving, mut staying] = [(); 3].map(|()| front.connect());
    running.send(get("/hang"));
    eventually(|| held.load(SeqCst) == 1);
    leaving.send(get("/hang"));
    eventually(|| front.gateway.queued() == 1);
    assert_unavailable(staying.send(get("/")), "the queue is full");

    drop(leaving);
    eventually(|| front.gateway.queued() == 0);
    staying.send(get("/next"));
    eventually(|| front.gateway.queued() == 1);
    drop(running);
    assert_eq!(staying.reply().body, "/next");
    assert_eq!(held.load(SeqCst), 0);
}

#[test]
fn the_queue_is_bounded_in_time() {
    let front = Front::with(|it| it.max_queue_wait(Duration::from_millis(50)));
    let (mut link, mut running) = (front.link_by_hand(), front.connect());
    running.send(get("/"));
    read_head(&mut link);
    assert_unavailable(front.connect().send(get("/")), "came free in time");
    assert_eq!(front.gateway.queued(), 0);
}

#[test]
fn a_client_that_leaves_a_quiet_download_frees_its_link() {
    let front = Front::start();
    let (mut link, mut client) = (front.link_by_hand(), front.connect());
    client.send(get("/"));
    read_head(&mut link);
    link.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf");
    read_head(&mut client);
    client.0.read_exact(&mut [0; 4]).unwrap();
    drop(client);
    assert_eq!(link.0.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[test]
fn trailers_cross_the_gateway_both_ways() {
    let front = Front::start();
    let _engine = front.engine(1, crate::support::routes);
    let answer = front
        .connect()
        .send(
            "POST /echo HTTP/1.1\r\nHost: shop\r\nConnection: close\r\nTE: trailers\r\nTrailer: Sum\r\n\
             Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nSum: 7\r\n\r\n",
        )
        .rest();
    assert!(answer.ends_with("\r\nab\r\n0\r\nSum: 7\r\n\r\n"), "{answer}");
}

#[test]
fn header_names_keep_their_spelling_across_the_gateway() {
    let front = Front::start();
    let _engine = front.engine(1, |request: Inbound| async {
        let mut response = http::Response::new(cofferdam_connector::Body::empty());
        *response.headers_mut() = request.head.headers;
        *response.extensions_mut() = request.head.extensions;
        Answer::from(response)
    });
    let reply = front.connect().send("GET / HTTP/1.1\r\nHost: t\r\nSOAPAction: a\r\n\r\n").reply();
    assert!(reply.head.contains("\r\nSOAPAction: a\r\n"), "{reply:?}");
}
