//! An upload that breaks off is an error for its reader, however it breaks off.
#![cfg(feature = "http2")]

mod support;

use std::io::Read;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use cofferdam_connector::server::{Answer, Http, Inbound, Service};
use socket2::SockRef;
use support::{Fixture, HTTP2_PREFACE, PATIENCE, frame, post};

/// Returns whether a reader finds the upload whole, if `beginning` is followed by `ending` and a close.
fn is_whole(beginning: &[u8], ending: &[u8], resets: bool) -> bool {
    let (sender, bodies) = mpsc::channel();
    let server = Fixture::serving(Service::new(Http::new(Arc::new(move |request: Inbound| {
        sender.send(request.upload.stream(None).unwrap()).unwrap();
        std::future::pending::<Answer>()
    }))));
    let mut client = server.connect();
    client.send(beginning);
    let mut body = bodies.recv_timeout(PATIENCE).unwrap();
    body.read_exact(&mut [0; 4]).unwrap();
    client.send(ending);
    let reading = thread::spawn(move || body.read_to_end(&mut Vec::new()).is_ok());
    if resets {
        SockRef::from(client.0.get_ref()).set_linger(Some(Duration::ZERO)).unwrap();
    }
    // With no ending, only the close can end the upload.
    let _open = (!ending.is_empty()).then_some(client);
    reading.join().unwrap()
}

#[test]
fn over_http1_only_the_announced_end_is_one() {
    let chunked = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n";
    for beginning in
        [(post("/", 9) + "half").as_bytes(), chunked, &[chunked, &b"0\r\n"[..]].concat()]
    {
        assert!(!is_whole(beginning, b"", false) && !is_whole(beginning, b"", true));
    }
    assert!(!is_whole(chunked, b"\r\n\r\n", false));
    assert!(is_whole(chunked, b"0\r\n\r\n", false));
}

#[test]
fn over_http2_only_the_end_of_the_stream_at_the_announced_length_is_one() {
    // RFC 9113, section 6. The heads are `POST http /`, and then `content-length: 9`, in HPACK.
    let (settings, no_error) = (frame(4, 0, 0, b""), frame(3, 0, 1, &[0; 4]));
    let (end, trailers) = (frame(0, 1, 1, b""), frame(1, 5, 1, b"\x00\x01a\x01b"));
    for (head, has_length) in [(&b"\x83\x86\x84"[..], false), (b"\x83\x86\x84\x0f\x0d\x019", true)]
    {
        let request = [frame(1, 4, 1, head), frame(0, 0, 1, b"half")].concat();
        let beginning = [HTTP2_PREFACE.as_bytes(), &settings, &request].concat();
        assert!(!is_whole(&beginning, b"", false) && !is_whole(&beginning, b"", true));
        assert!(!is_whole(&beginning, &no_error, false));
        assert_eq!(is_whole(&beginning, &end, false), !has_length);
        assert_eq!(is_whole(&beginning, &trailers, false), !has_length);
    }
}
