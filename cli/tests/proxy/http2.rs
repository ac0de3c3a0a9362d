//! HTTP/2 upstreams that fail, played frame by frame.

use std::io::Read;
use std::net::Shutdown;

use cofferdam::Proxy;

use crate::mock::Upstream;
use crate::support::{Client, Site};
use crate::{SHORT, front};

// RFC 9113, section 6.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

// Header blocks, in HPACK.
const OK: &[u8] = b"\x88";
const OK_WITH_LENGTH_9: &[u8] = b"\x88\x0f\x0d\x019";
const TRAILERS: &[u8] = b"\x00\x0bgrpc-status\x010";

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream], payload].concat()
}

/// Reads up to the end of the next frame of `kind`, and returns the length of its payload.
fn await_frame(connection: &mut Client, kind: u8) -> usize {
    loop {
        let mut head = [0; 9];
        connection.0.read_exact(&mut head).unwrap();
        let length = u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize;
        connection.0.read_exact(&mut vec![0; length]).unwrap();
        if head[3] == kind {
            return length;
        }
    }
}

/// Returns the next connection once its first request has begun, with room for a long upload.
fn accept(upstream: &Upstream) -> Client {
    let (mut connection, _) = upstream.accept();
    connection.0.read_exact(&mut [0; b"SM\r\n\r\n".len()]).unwrap();
    connection.send(frame(SETTINGS, 0, 0, &[]));
    await_frame(&mut connection, HEADERS);
    for stream in [0, 1] {
        connection.send(frame(WINDOW_UPDATE, 0, stream, &1_000_000_u32.to_be_bytes()));
    }
    connection
}

fn proxy_to(upstream: &Upstream) -> Proxy {
    Proxy::from_upstreams([cofferdam::Upstream::new(upstream.url()).http2()])
}

#[test]
fn a_response_is_whole_only_if_its_stream_ends_at_its_announced_length() {
    let (reset, end) = (frame(RST_STREAM, 0, 1, &[0; 4]), frame(DATA, END_STREAM, 1, &[]));
    let trailers = frame(HEADERS, END_HEADERS | END_STREAM, 1, TRAILERS);
    let cases = [
        (OK, reset.clone(), false),
        (OK_WITH_LENGTH_9, reset.clone(), false),
        (OK_WITH_LENGTH_9, end.clone(), false),
        (OK_WITH_LENGTH_9, trailers.clone(), false),
        (OK, [end, reset.clone()].concat(), true),
        (OK, [trailers.clone(), reset].concat(), true),
        (OK, trailers, true),
    ];
    for (case, (head, ending, is_whole)) in cases.into_iter().enumerate() {
        let upstream = Upstream::new();
        let (_server, address) = front(proxy_to(&upstream));
        let mut client = Client::asking(address, "/");
        let mut connection = accept(&upstream);
        connection.send(
            [frame(HEADERS, END_HEADERS, 1, head), frame(DATA, 0, 1, b"half"), ending].concat(),
        );
        let reply = client.try_reply();
        assert_eq!(reply.is_ok_and(|reply| reply.status == 200), is_whole, "case {case}");
    }
}

/// Sends all of an upload but its last byte, and returns the upstream's end once that has it.
fn begin_upload(client: &mut Client, upstream: &Upstream) -> Client {
    client
        .send("PUT /demo/ HTTP/1.1\r\nHost: a\r\nContent-Length: 70001\r\n\r\n")
        .send([0; 70_000]);
    let (mut connection, mut received) = (accept(upstream), 0);
    while received < 70_000 {
        received += await_frame(&mut connection, DATA);
    }
    connection
}

#[test]
fn an_upload_that_breaks_off_resets_its_stream_and_frees_its_place() {
    let (upstream, site) = (Upstream::new(), Site::with_pool("<min>1</min><max>1</max>"));
    let proxy = format!(r#"<proxy protocol="http2">{}</proxy>"#, upstream.url());
    site.write_app("demo", &format!("<handler><uri>/</uri>{proxy}</handler>"));
    let server = site.serve(&[]);
    let mut client = Client::connect(server.address("http1"));
    let mut connection = begin_upload(&mut client, &upstream);
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.reply().status, 400);
    await_frame(&mut connection, RST_STREAM);

    drop((connection, upstream));
    assert_eq!(crate::support::get(server.address("http1"), "/demo/").status, 502);
    server.await_log("cannot proxy");
    assert!(!server.log().contains("panic"), "{}", server.log());
}

#[test]
fn the_response_timeout_runs_from_the_end_of_a_slow_upload() {
    let upstream = Upstream::new();
    let (_server, address) = front(proxy_to(&upstream).response_timeout(SHORT * 5));
    let mut client = Client::connect(address);
    let _silent = begin_upload(&mut client, &upstream);
    // Long enough for any alarm from the start of the request to pass.
    std::thread::sleep(SHORT * 7);
    assert_eq!(client.send("x").reply().status, 504);
}

#[test]
fn a_connection_on_which_a_request_timed_out_gets_no_more() {
    let upstream = Upstream::new();
    let (_server, address) = front(proxy_to(&upstream).response_timeout(SHORT));
    let mut client = Client::asking(address, "/");
    let _silent = accept(&upstream);
    assert_eq!(client.reply().status, 504);
    client.ask("/");
    accept(&upstream);
}
