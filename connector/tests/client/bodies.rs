//! Streamed, compressed and broken bodies.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use cofferdam_connector::Body;
use cofferdam_connector::client::{ErrorKind, HttpVersion};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::Request;

use crate::mock::Mock;
use crate::support::Fixture;
use crate::{SHORT, await_rest, drain, eventually, failure, patient, text};

const VERSIONS: &[HttpVersion] = &[
    HttpVersion::Http1,
    #[cfg(feature = "http2")]
    HttpVersion::Http2,
];
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn bodies_stream_both_ways_at_once_and_a_failed_source_is_named() {
    let server = Fixture::start();
    let url = |path| format!("http://{}{path}", server.listener.address());
    for &version in VERSIONS {
        let client = patient().version(version).max_body_size(4 << 20).build().unwrap();
        let (mut sender, body) = Body::pipe(None);
        let call = client.send(Request::get(url("/echo")).body(body).unwrap());
        thread::spawn(move || {
            (0..300).for_each(|_| sender.send_blocking(vec![b'x'; 10_000].into()).unwrap());
            sender.finish();
        });
        assert_eq!(drain(call.wait().unwrap().into_body()).unwrap(), 3_000_000, "{version:?}");
        assert_eq!((text(client.get(url("/again"))), client.stats().dialled), ("/again".into(), 1));

        let unfinished = Request::post(url("/echo")).body(Body::pipe(None).1).unwrap();
        assert_eq!(failure(&client, client.send(unfinished)), ErrorKind::RequestBody);
        assert_eq!(failure(&client, client.get(url("/endless"))), ErrorKind::BodyTooLarge);
        let early = Request::post(url("/refuse")).body(vec![0; 500_000]).unwrap();
        assert_eq!(client.send(early).wait().unwrap().status(), 503);
    }
}

#[test]
fn a_streamed_body_goes_with_the_length_that_its_request_announces() {
    let (server, client) = (Mock::plain(), patient().build().unwrap());
    let post = |text: &'static str| {
        let (mut sender, body) = Body::pipe(None);
        sender.send_blocking(text.into()).unwrap();
        sender.finish();
        client.post(server.url("/")).header("content-length", 3).body(body).send()
    };
    text(post("tea"));
    assert!(server.seen()[0].ends_with("Content-Length: 3\r\n\r\ntea"));
    assert_eq!(["te", "teas"].map(|it| failure(&client, post(it))), [ErrorKind::RequestBody; 2]);
}

#[test]
fn each_broken_response_ends_in_its_own_error() {
    let long_head = format!("HTTP/1.1 200 OK\r\nX: {}", "x".repeat(200_000));
    for (response, kind) in [
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf".into(), ErrorKind::Truncated),
        ("HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\nhalf".into(), ErrorKind::Truncated),
        (format!("{CHUNKED}4\r\nhalf\r\n"), ErrorKind::Truncated),
        (format!("{CHUNKED}what\r\n"), ErrorKind::Protocol),
        ("HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n".into(), ErrorKind::BodyTooLarge),
        ("SSH-2.0\r\n".into(), ErrorKind::Protocol),
        (long_head, ErrorKind::Protocol),
        ("HTTP/1.1 200".into(), ErrorKind::ConnectionLost),
    ] {
        let (label, client) = (format!("{response:.60}"), patient().no_retry().build().unwrap());
        let server = Mock::start(move |visit| !visit.write(&response));
        assert_eq!(failure(&client, client.get(server.url("/"))), kind, "{label}");
    }
}

#[test]
fn a_stalled_or_endless_response_ends_in_time() {
    let server = Mock::start(|visit| {
        let (head, drip) = match visit.path() {
            "/interim" => ("", "HTTP/1.1 102 Processing\r\n\r\n"),
            _ => (CHUNKED, "1\r\nx\r\n"),
        };
        visit.write(head);
        while visit.write(drip) {
            thread::sleep(SHORT / 20);
        }
        false
    });
    let silent = Mock::plain();
    for (builder, url, kind) in [
        (patient().response_timeout(SHORT), silent.url("/stall"), ErrorKind::ResponseTimeout),
        (patient().response_timeout(SHORT), server.url("/interim"), ErrorKind::ResponseTimeout),
        (patient().read_timeout(SHORT), silent.url("/half"), ErrorKind::ReadTimeout),
        (patient().total_timeout(SHORT), server.url("/drip"), ErrorKind::TotalTimeout),
        (patient().max_body_size(9).whole_bodies(true), server.url("/"), ErrorKind::BodyTooLarge),
    ] {
        let client = builder.build().unwrap();
        assert_eq!(failure(&client, client.get(&url)), kind, "{url}");
    }
}

#[test]
fn an_unread_body_holds_the_server_back_and_dropping_it_frees_the_connection() {
    let written = Arc::new(AtomicUsize::new(0));
    let megabytes = written.clone();
    let server = Mock::start(move |visit| {
        visit.write("HTTP/1.1 200 OK\r\n\r\n");
        while visit.write(vec![0; 1 << 20]) {
            megabytes.fetch_add(1, Relaxed);
        }
        false
    });
    let client = patient().build().unwrap();
    let response = client.get(server.url("/")).wait().unwrap();
    eventually(|| {
        let before = written.load(Relaxed);
        thread::sleep(SHORT);
        written.load(Relaxed) == before
    });
    assert!(written.load(Relaxed) < 64 && client.stats().leased == 1);
    drop(response);
    await_rest(&client);
}

#[test]
fn compressed_bodies_are_decoded_however_they_are_split() {
    let plain = "tea and biscuits ".repeat(9000);
    for (coding, bytes) in
        [("gzip", gzip(plain.as_bytes())), ("Deflate", deflate(plain.as_bytes()))]
    {
        let server = Mock::start(move |visit| {
            let step = visit.path()[1..].parse().unwrap();
            visit.write(CHUNKED.replace("OK", &format!("OK\r\nContent-Encoding: {coding}")));
            for piece in bytes.chunks(step) {
                visit.write([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
            }
            visit.write("0\r\n\r\n")
        });
        let client = patient().decompress(plain.len() as u64).build().unwrap();
        for step in ["/1", "/7", "/99999"] {
            assert!(text(client.get(server.url(step))) == plain, "{coding} {step}");
        }
        assert!(server.seen()[0].contains("Accept-Encoding: gzip, deflate"));
        assert_eq!(client.stats().dialled, 1);
    }
}

#[test]
fn a_bomb_or_a_damaged_encoding_is_an_error() {
    let cut = |mut bytes: Vec<u8>| bytes.drain(..bytes.len() - 3).collect();
    for (coding, bytes, kind) in [
        ("gzip", gzip(&[0; 1 << 20]).repeat(2000), ErrorKind::DecodedTooLarge),
        ("gzip", b"this is not gzip".to_vec(), ErrorKind::Decode),
        ("gzip", cut(gzip(b"tea")), ErrorKind::Decode),
        ("deflate", cut(deflate(b"tea")), ErrorKind::Decode),
        ("deflate", [deflate(b"tea"), b"more".to_vec()].concat(), ErrorKind::Decode),
    ] {
        let header = format!("Content-Encoding: {coding}\r\n");
        let server = Mock::start(move |visit| visit.answer(200, &header, &bytes));
        let client = patient().decompress(2 << 20).build().unwrap();
        assert_eq!(failure(&client, client.get(server.url("/"))), kind, "{coding}");
    }
}
