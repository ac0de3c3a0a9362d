//! An upload reaches the upstream whole or not at all, whatever its headers say.

use std::io::{self, Read};
use std::net::Shutdown;

use crate::mock::{CLOSING, Upstream};
use crate::support::Client;
use crate::{assert_is_next_at, serve};

const TUS: &str =
    "Tus-Resumable: 1.0.0\r\nUpload-Offset: 5\r\nContent-Type: application/offset+octet-stream\r\n";
const DRAFT: &str =
    "Upload-Complete: ?1\r\nUpload-Offset: 5\r\nContent-Type: application/partial-upload\r\n";
const LENGTH: &str = "Content-Length: 200000\r\n\r\n";
const CHUNKED: &str = "Transfer-Encoding: chunked\r\n\r\n30d40\r\n";

/// Sends 100,000 bytes of 200,000.
fn send_half(client: &mut Client, method: &str, headers: &str, framing: &str) {
    client.send(format!("{method} /T/Call HTTP/1.1\r\nHost: a\r\n{headers}{framing}"));
    client.send([b'x'; 100_000]);
}

fn half_close(client: &Client) {
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
}

#[test]
fn no_header_gets_an_unfinished_upload_a_place_or_a_broken_one_to_the_upstream() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "<buffer-uploads>true</buffer-uploads>");
    let checksummed = format!("{TUS}Upload-Checksum: sha1 AA==\r\n");
    for (method, headers) in [
        ("POST", ""),
        ("POST", "Connection: upgrade\r\nUpgrade: websocket\r\n"),
        ("POST", "Content-Type: application/grpc\r\nTE: trailers\r\n"),
        ("POST", "Accept: text/event-stream\r\nContent-Type: text/event-stream\r\n"),
        ("POST", "Connection: content-length, transfer-encoding\r\n"),
        ("POST", "Expect: 100-continue\r\n"),
        ("POST", "Upload-Complete: ?1\r\nUpload-Draft-Interop-Version: 6\r\n"),
        ("POST", TUS),
        ("PATCH", &checksummed),
    ] {
        for framing in [LENGTH, CHUNKED] {
            let mut client = Client::connect(address);
            send_half(&mut client, method, headers, framing);
            assert_is_next_at(address, &upstream);
            half_close(&client);
            assert!(io::read_to_string(client.0).unwrap().contains("HTTP/1.1 400"), "{headers}");
            assert_is_next_at(address, &upstream);
        }
    }
}

#[test]
fn a_resumable_upload_takes_no_place_and_keeps_what_came() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "<buffer-uploads>true</buffer-uploads>");
    for (headers, framing, resets) in
        [(TUS, LENGTH, false), (TUS, CHUNKED, true), (DRAFT, LENGTH, true)]
    {
        let mut client = Client::connect(address);
        send_half(&mut client, "PATCH", headers, framing);
        assert_is_next_at(address, &upstream);
        let mut waiting = Some(client);
        waiting.take_if(|_| resets).into_iter().for_each(Client::reset);
        waiting.iter().for_each(half_close);

        let (mut connection, head) = upstream.accept();
        assert!(head.contains("Upload-Offset: 5") && !head.contains("?1"), "{head}");
        let length = head.split_once("Content-Length: ").unwrap().1.lines().next().unwrap();
        let mut part = vec![0; length.parse().unwrap()];
        // A reset may overtake the last bytes.
        assert!(part.len() == 100_000 || resets && part.len() < 100_000, "{head}");
        connection.0.read_exact(&mut part).unwrap();
        assert!(part.iter().all(|byte| *byte == b'x'));
        connection.send(CLOSING);
        assert!(connection.is_closed());
        assert!(waiting.is_none_or(|mut client| client.reply().status == 400));
    }
}

#[test]
fn a_streamed_upload_that_breaks_off_is_reset_even_after_the_response_has_begun() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "<buffer-uploads>false</buffer-uploads>");
    for framing in [LENGTH, CHUNKED] {
        for (leave, has_begun) in [(drop as fn(_), false), (Client::reset, false), (drop, true)] {
            let mut client = Client::connect(address);
            send_half(&mut client, "POST", "", framing);
            let (mut connection, _) = upstream.accept();
            if has_begun {
                connection.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
                client.head().unwrap();
            }
            leave(client);
            let end = io::copy(&mut connection.0, &mut io::sink()).map_err(|it| it.kind());
            assert_eq!(end, Err(io::ErrorKind::ConnectionReset), "{framing}");
        }
    }
}

#[test]
fn awaiting_100_continue_gets_a_streamed_upload_no_place() {
    let upstream = Upstream::new();
    let (_server, address) = serve(&upstream.proxy(), "<buffer-uploads>false</buffer-uploads>");
    let mut client = Client::connect(address);
    client.send(format!("PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n{LENGTH}"));
    assert_eq!(client.head().unwrap().status, 100);
    assert_is_next_at(address, &upstream);
}
