//! HTTP/2 upstreams and clients that fail, played frame by frame.

use std::io::Read;
use std::net::{Shutdown, SocketAddr};

use cofferdam::{Listener, Proxy, Workers};

use crate::mock::Upstream;
use crate::support::{Client, Site};
use crate::{SHORT, assert_is_next_at, await_places, front, front_with, serve};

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
const OK_IN_GRPC: &[u8] = b"\x88\x0f\x10\x10application/grpc";
const TRAILERS: &[u8] = b"\x00\x0bgrpc-status\x010";

const STREAMING: &str = "<buffer-uploads>false</buffer-uploads>";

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
    site.write_app("demo", &format!("<handler><uri>/</uri>{proxy}{STREAMING}</handler>"));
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
    let (_server, address) =
        front(proxy_to(&upstream).buffer_uploads(false).response_timeout(SHORT * 5));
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

/// Begins a `POST` that claims to be gRPC.
fn call(address: SocketAddr, path: &str) -> Client {
    let head =
        [b"\x83\x86\x01\x01a\x04", &[path.len() as u8][..], path.as_bytes(), &OK_IN_GRPC[1..]];
    let mut client = Client::connect(address);
    client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").send(frame(SETTINGS, 0, 0, &[]));
    client.send(frame(HEADERS, END_HEADERS, 1, &head.concat()));
    client
}

fn http2_element(upstream: &Upstream) -> String {
    format!(r#"<proxy protocol="http2">{}</proxy>"#, upstream.url())
}

#[test]
fn an_upload_whose_stream_or_connection_breaks_never_reaches_the_upstream() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "");
    // The reset says NO_ERROR.
    for ending in [Some(frame(RST_STREAM, 0, 1, &[0; 4])), None] {
        let mut client = call(address, "/upload");
        client.send(frame(DATA, 0, 1, b"half"));
        assert_is_next_at(address, &upstream);
        let _open = ending.map(move |reset| {
            client.send(reset);
            client
        });
        assert_is_next_at(address, &upstream);
    }
}

#[test]
fn a_claim_to_be_grpc_gets_no_place_over_http1_or_on_another_path() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&http2_element(&upstream), "");
    let mut claimant = Client::connect(address);
    claimant.send("POST /T/Call HTTP/1.1\r\nHost: a\r\nContent-Type: application/grpc\r\n");
    claimant.send("Content-Length: 2000000000\r\n\r\n");
    assert_eq!(claimant.reply().status, 413);

    let _waiting = ["/", "/api/files/upload", "/T/Call?a", "/T/a.php"].map(|it| call(address, it));
    std::thread::sleep(SHORT);
    assert!(upstream.try_accept().is_none());
    let _real = call(address, "/prefix/shop.T/Call");
    accept(&upstream);
}

#[test]
fn only_the_upstreams_answer_lifts_the_limits_on_a_call() {
    let limited = |listener: Listener| listener.limits(|it| it.max_body_size = 100);
    for (answer, is_lifted) in [(None, false), (Some(OK), false), (Some(OK_IN_GRPC), true)] {
        let upstream = Upstream::new();
        let (_server, address) = front_with(proxy_to(&upstream), Workers::new(1..=1), limited);
        let mut client = call(address, "/T/Call");
        let mut connection = accept(&upstream);
        if let Some(answer) = answer {
            connection.send(frame(HEADERS, END_HEADERS, 1, answer));
            await_frame(&mut client, HEADERS);
        }
        client.send(frame(DATA, 0, 1, &[0; 200]));
        await_frame(&mut connection, if is_lifted { DATA } else { RST_STREAM });
    }
}

#[test]
fn a_call_that_is_silent_and_unanswered_runs_into_the_response_timeout() {
    let upstream = Upstream::new();
    let timeout = "<response-timeout>200</response-timeout>";
    let (_server, address) = serve(&http2_element(&upstream), timeout);
    let mut client = call(address, "/T/Call");
    await_frame(&mut accept(&upstream), RST_STREAM);
    await_frame(&mut client, HEADERS);
}

#[test]
fn a_request_that_timed_out_is_reset_and_keeps_its_place_for_the_abandon_hold() {
    for (hold, places) in [(SHORT, 0), (SHORT * 1000, 1)] {
        let upstream = Upstream::new();
        let proxy = proxy_to(&upstream).response_timeout(SHORT).abandon_hold(hold);
        let (server, address) = front(proxy);
        let mut client = Client::asking(address, "/");
        await_frame(&mut accept(&upstream), RST_STREAM);
        assert_eq!(client.reply().status, 504);
        std::thread::sleep(SHORT);
        await_places(&server, places, "");
    }
}
