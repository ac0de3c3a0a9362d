//! TLS and HTTP/2 on a listener, with curl, nghttp and h2load as the clients.
#![cfg(all(feature = "tls", feature = "http2"))]

mod support;

use std::process::{Command, Stdio};
use std::time::Duration;

use cofferdam_connector::{ServerTls, TlsError};
use support::{Fixture, HTTP2_PREFACE, PATIENCE, frame, get, run};

fn h2c(server: &Fixture, path: &str, arguments: &[&str]) -> (bool, String) {
    let url = format!("http://{}{path}", server.listener.address());
    run("curl", &[&["-s", "--http2-prior-knowledge", &url], arguments].concat())
}

#[test]
fn tls_negotiates_either_version_and_never_answers_in_plain_text() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (chain, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&root, &chain).unwrap();
    let tls = ServerTls::from_pem(chain.as_bytes(), key.as_bytes()).unwrap();
    let server = Fixture::serving(support::service().tls(&tls));
    let url = format!("https://{}/secret", server.listener.address());
    for (flag, expected) in [("--http2", "/secret 2"), ("--http1.1", "/secret 1.1")] {
        let arguments =
            ["-s", flag, "--cacert", root.path().to_str().unwrap(), "-w", " %{http_version}", &url];
        assert_eq!(run("curl", &arguments), (true, expected.to_owned()));
    }
    // Once ALPN has chosen HTTP/2, a request in HTTP/1 is a connection error.
    let address = server.listener.address().to_string();
    let script = r"printf 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n' |
        openssl s_client -quiet -alpn $0 -connect $1";
    assert!(run("sh", &["-c", script, "http/1.1", &address]).1.starts_with("HTTP/1.1 200"));
    assert!(!run("sh", &["-c", script, "h2", &address]).1.contains("HTTP/1.1"));
    let mut plain = Vec::new();
    let _reset =
        std::io::Read::read_to_end(&mut server.connect().send(get("/secret")).0, &mut plain);
    assert!(!plain.starts_with(b"HTTP"));
}

#[test]
fn a_keystore_or_a_foreign_key_is_refused_with_the_cause() {
    let keystore = ServerTls::from_pem(b"\xfe\xed\xfe\xed", b"").unwrap_err();
    assert!(keystore.to_string().contains("keytool -importkeystore"), "{keystore}");
    let [one, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap());
    let mismatch = ServerTls::from_pem(
        one.cert.pem().as_bytes(),
        other.signing_key.serialize_pem().as_bytes(),
    );
    assert!(matches!(mismatch, Err(TlsError::Refused(_))));
}

#[test]
fn http2_carries_bodies_cookies_and_failures() {
    let server = Fixture::start();
    let text = "0123456789".repeat(300_000);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    assert!(
        h2c(&server, "/echo", &["--data-binary", &format!("@{}", file.path().display())])
            == (true, text)
    );
    assert_eq!(h2c(&server, "/cookie", &["-H", "cookie: a=1", "-H", "cookie: b=2"]).1, "a=1; b=2");
    let (fine, head) = h2c(&server, "/four", &["--head"]);
    assert!(fine && head.contains("content-length: 5"), "{head}");
    assert!(!h2c(&server, "/broken", &[]).0);
}

#[test]
fn http2_sends_no_malformed_response() {
    let server = Fixture::start();
    assert_eq!(h2c(&server, "/claims-a-length", &[]), (true, String::new()));
    assert!(h2c(&server, "/claims-a-length", &["--head"]).1.contains("content-length: 5"));
    assert!(h2c(&server, "/switch", &[]).1.starts_with("500"));
}

#[test]
fn http2_keeps_the_limits_on_streams_and_headers() {
    let server = Fixture::with_limits(|limits| {
        (limits.max_concurrent_streams, limits.max_header_count) = (7, 3);
    });
    let (_, frames) = run("nghttp", &["-nv", &format!("http://{}/", server.listener.address())]);
    assert!(frames.contains("SETTINGS_MAX_CONCURRENT_STREAMS(0x03):7]"), "{frames}");
    assert_eq!(h2c(&server, "/", &["-H", "a: 1"]).1, "/");
    assert!(h2c(&server, "/", &["-H", "a: 1", "-H", "b: 2"]).1.starts_with("431"));
}

#[test]
fn many_streams_share_a_connection() {
    let server = Fixture::start();
    let url = format!("http://{}/", server.listener.address());
    let (_, report) = run("h2load", &["-n2000", "-c2", "-m50", &url]);
    assert!(report.contains("2000 succeeded"), "{report}");
    server.await_connections(0);
}

#[test]
fn a_stream_whose_window_never_opens_is_reset() {
    let server = Fixture::with_limits(|limits| limits.stall_timeout = Duration::from_millis(200));
    let url = format!("http://{}/endless", server.listener.address());
    let (_, frames) = run("nghttp", &["-nv", "--timeout=20", "--window-bits=0", &url]);
    assert!(frames.contains("recv RST_STREAM"), "{frames}");
}

#[test]
fn a_drain_sends_goaway_and_finishes_open_streams() {
    let server = Fixture::start();
    let url = format!("http://{}/slow", server.listener.address());
    let client = Command::new("nghttp").args(["-v", &url]).stdout(Stdio::piped()).spawn().unwrap();
    server.await_connections(1);
    let connections = server.listener.close();
    let frames = String::from_utf8(client.wait_with_output().unwrap().stdout).unwrap();
    assert!(frames.contains("recv GOAWAY") && frames.contains(":status: 200"), "{frames}");
    assert!(connections.wait_closed(PATIENCE));
}

#[test]
fn a_drain_does_not_destroy_the_end_of_a_slow_download() {
    const DATA: u8 = 0;
    let widen = |by: u32| frame(8, 0, 0, &by.to_be_bytes());
    let wide_streams = frame(4, 0, 0, b"\0\x04\x01\0\0\0");
    let get_large = frame(1, 5, 1, b"\x82\x86\x04\x06/large\x01\x01a");
    let server = Fixture::start();
    let mut client = server.connect();
    client.send(HTTP2_PREFACE);
    client.send([wide_streams, widen(1 << 24), get_large].concat());
    let _connections = server.listener.close();
    // Each of these would draw a reset from a closed socket, which discards what it has not sent.
    for _ in 0..80 {
        client.send(widen(1));
        std::thread::sleep(Duration::from_millis(50));
    }
    let mut input = Vec::new();
    std::io::Read::read_to_end(&mut client.0, &mut input).unwrap();
    let (mut rest, mut received) = (&input[..], 0);
    while let [high, middle, low, kind, ..] = *rest {
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        received += if kind == DATA { length } else { 0 };
        rest = &rest[9 + length..];
    }
    assert_eq!(received, support::LARGE);
}

#[test]
fn many_cookies_count_as_one_header() {
    let server = Fixture::start();
    let crumbs: Vec<_> = (0..120).map(|number| format!("c{number}=1")).collect();
    let headers: Vec<_> = crumbs.iter().map(|crumb| format!("-Hcookie: {crumb}")).collect();
    let arguments: Vec<_> = headers.iter().map(String::as_str).collect();
    assert_eq!(h2c(&server, "/cookie", &arguments).1, crumbs.join("; "));
    let large = h2c(&server, "/", &["-H", &format!("a: {}", "x".repeat(33_000))]).1;
    assert!(large.starts_with("431") && large.contains("larger than 32768 bytes"), "{large}");
}

#[test]
fn http2_sends_continue_only_if_the_body_is_wanted() {
    let server = Fixture::start();
    for (path, is_wanted) in [("/echo", true), ("/refuse", false)] {
        let url = format!("http://{}{path}", server.listener.address());
        let (_, frames) = run("nghttp", &["-nv", "--expect-continue", "-d", "Cargo.toml", &url]);
        assert_eq!(frames.contains(":status: 100"), is_wanted, "{frames}");
    }
}

#[test]
fn a_stream_that_stalls_on_its_last_bytes_is_reset_too() {
    let server = Fixture::with_limits(|limits| limits.stall_timeout = Duration::from_millis(200));
    let url = format!("http://{}/short", server.listener.address());
    let (_, frames) = run("nghttp", &["-nv", "--timeout=20", "--window-bits=0", &url]);
    assert!(frames.contains("recv RST_STREAM"), "{frames}");
}
