//! Floods of HTTP/2 frames (RFC 9113, section 10.5), written by hand because no client sends them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::server::{Server, WORKERS};
use crate::support::{Client, PATIENCE};

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const CONTINUATION: u8 = 9;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
const CANCEL: [u8; 4] = [0, 0, 0, 8];
const ENHANCE_YOUR_CALM: u8 = 11;
/// What a flood may add to the server's peak memory.
const ALLOWED_KIB: u64 = 16 * 1024;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// `GET`, `http`, and literals for the path and the authority (RFC 7541, appendix A).
fn fields(path: &str) -> Vec<u8> {
    [&[0x82, 0x86, 0x04, path.len() as u8], path.as_bytes(), &[0x01, 1, b't']].concat()
}

fn request(stream: u32, path: &str) -> Vec<u8> {
    frame(HEADERS, END_STREAM | END_HEADERS, stream, &fields(path))
}

fn streams() -> impl Iterator<Item = u32> {
    (1..).step_by(2)
}

struct Peer(TcpStream);

impl Peer {
    fn connect(server: &Server) -> Self {
        let mut client = Client::connect(server.address);
        client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").send(frame(SETTINGS, 0, 0, &[]));
        client.0.get_ref().set_write_timeout(Some(PATIENCE)).unwrap();
        Self(client.0.into_inner())
    }

    /// Returns the payload of the next frame of this kind.
    fn await_frame(&mut self, kind: u8) -> io::Result<Vec<u8>> {
        loop {
            let mut head = [0; 9];
            self.0.read_exact(&mut head)?;
            let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
            self.0.read_exact(&mut payload)?;
            if head[3] == kind {
                return Ok(payload);
            }
        }
    }

    /// Returns once the server has read all that came before.
    fn ping(&mut self) -> io::Result<()> {
        self.0.write_all(&frame(PING, 0, 0, &[0; 8]))?;
        self.await_frame(PING).map(drop)
    }

    /// Sends the frames, and requires that the server then ends the connection.
    fn flood(mut self, frames: impl Iterator<Item = Vec<u8>>) {
        // The server may close before it has all of them.
        _ = self.0.write_all(&frames.flatten().collect::<Vec<_>>());
        match self.await_frame(GOAWAY) {
            Ok(payload) => assert_eq!(payload[7], ENHANCE_YOUR_CALM, "{}", payload.escape_ascii()),
            Err(error) => assert_eq!(error.kind(), ErrorKind::ConnectionReset),
        }
    }
}

fn withstands(limits: &str, abuse: impl Fn(&Server) + Sync) {
    let server = Server::start(limits);
    server.assert_serves();
    let (memory, threads) = (server.status("VmHWM"), server.status("Threads"));
    server.serves_during(|| abuse(&server));
    server.await_no_connections();
    let grown = server.status("VmHWM").saturating_sub(memory);
    assert!(grown < ALLOWED_KIB, "its peak memory grew by {grown} KiB");
    assert!(server.status("Threads") <= threads + WORKERS as u64);
}

#[test]
fn a_burst_of_resets_ends_the_connection() {
    let pair = |id| [request(id, "/demo/hello"), frame(RST_STREAM, 0, id, &CANCEL)].concat();
    withstands("", |server| {
        (0..20).for_each(|_| Peer::connect(server).flood(streams().take(2000).map(pair)));
    });
}

/// An increment of zero makes the server send the reset itself.
#[test]
fn a_burst_of_provoked_resets_ends_the_connection() {
    let pair = |id| [request(id, "/demo/hello"), frame(WINDOW_UPDATE, 0, id, &[0; 4])].concat();
    withstands("", |server| {
        let mut peer = Peer::connect(server);
        _ = peer.0.write_all(&streams().take(5000).flat_map(pair).collect::<Vec<_>>());
        let error = peer.ping().expect_err("the connection is still served");
        assert_ne!(error.kind(), ErrorKind::WouldBlock);
    });
}

/// Too slow to count as a burst. If each kept its place, they would overfill the pool's queue.
#[test]
fn requests_that_are_reset_once_queued_free_their_places() {
    withstands("", |server| {
        let (mut peer, ids) = (Peer::connect(server), streams().take(3000).collect::<Vec<_>>());
        for batch in ids.chunks(50) {
            let requests = batch.iter().flat_map(|&id| request(id, "/demo/stuck?ms=50"));
            let resets = batch.iter().flat_map(|&id| frame(RST_STREAM, 0, id, &CANCEL));
            for frames in [requests.collect::<Vec<_>>(), resets.collect()] {
                peer.0.write_all(&frames).unwrap();
                peer.ping().unwrap();
            }
        }
    });
}

#[test]
fn a_head_that_is_continued_without_end_ends_the_connection() {
    let field = [&[0x00, 1, b'a', 100][..], &[b'x'; 100]].concat();
    withstands("", |server| {
        for (payload, count) in [(Vec::new(), 100_000), (field.clone(), 20_000)] {
            let head = frame(HEADERS, END_STREAM, 1, &fields("/demo/hello"));
            let rest = std::iter::repeat_n(frame(CONTINUATION, 0, 1, &payload), count);
            Peer::connect(server).flood([head].into_iter().chain(rest));
        }
    });
}

#[test]
fn acknowledgements_that_are_never_read_do_not_pile_up() {
    let frames = [frame(PING, 0, 0, &[0; 8]), frame(SETTINGS, 0, 0, &[])].concat().repeat(4096);
    withstands("<stall-timeout>1000</stall-timeout>", |server| {
        let mut peer = Peer::connect(server);
        let failure = (0..500).find_map(|_| peer.0.write_all(&frames).err());
        let kind = failure.expect("the server took all of it").kind();
        assert!(matches!(kind, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe), "{kind}");
    });
}
