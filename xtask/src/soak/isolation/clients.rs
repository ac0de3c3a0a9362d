//! The clients of one sick pool: hundreds of non-blocking connections on one thread.

use std::io::ErrorKind::WouldBlock;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use socket2::{Domain, Socket, Type};

use super::http2::Http2;
use super::sickness::{Script, SickPool};
use super::throttle::Throttle;
use crate::soak::ajp;
use crate::soak::transport::Transport;

const TICK: Duration = Duration::from_millis(50);
/// Requests opened in one tick: many until all have been opened, and then enough to keep the
/// pressure up without using all of the processor.
const FIRST_BATCH: usize = 40;
const LATER_BATCH: usize = 6;
/// A client acts on each of its first ticks. Then it is slow, and acts once in this many.
const SLOW_TICKS: u32 = 16;
/// What a slow client sends or reads each time. It is above the engine's minimum rate.
const SLOW_BYTES: usize = 1000;

/// Keeps the pool's requests open, and replaces those that end. Returns how many it opened.
pub(super) fn run(
    pool: &SickPool,
    address: SocketAddr,
    mut rng: Rng,
    throttle: &Throttle,
) -> Result<usize> {
    let streams = if pool.transport.is_http2() { 1 << rng.u32(..6) } else { 1 };
    let (mut clients, mut opened) = (Vec::<Client>::new(), 0);
    while !throttle.has_ended() {
        if !throttle.is_paused() {
            clients.retain(|client| !client.wants_to_leave());
            let batch = if opened < pool.requests { FIRST_BATCH } else { LATER_BATCH };
            let missing = pool.requests.saturating_sub(clients.len() * streams);
            for _ in 0..missing.min(batch).div_ceil(streams) {
                clients.push(Client::connect(
                    address,
                    pool.transport,
                    pool.script(&mut rng),
                    streams,
                )?);
                opened += streams;
            }
        }
        clients.retain_mut(Client::tick);
        thread::sleep(TICK);
    }
    Ok(opened)
}

/// The bytes of a body. They are newlines, because those have been costly to echo.
pub(super) fn filler(size: usize) -> Vec<u8> {
    vec![b'\n'; size]
}

/// A `GET`, or a `POST` if it has a body.
pub(super) fn http1_head(target: &str, length: usize) -> Vec<u8> {
    let method = if length == 0 { "GET" } else { "POST" };
    let fields = format!("Host: soak\r\nConnection: close\r\nContent-Length: {length}");
    format!("{method} {target} HTTP/1.1\r\n{fields}\r\n\r\n").into()
}

struct Client {
    socket: Socket,
    script: Script,
    protocol: Protocol,
    connected: Instant,
    ticks: u32,
    /// The offset in the body up to which it is ready to send.
    ready: usize,
    input: Vec<u8>,
    output: Vec<u8>,
}

enum Protocol {
    Http1 {
        sent: usize,
    },
    Http2(Http2),
    /// The engine must ask for each packet of the body but the first.
    Ajp {
        sent: usize,
        asked: bool,
    },
}

impl Client {
    fn connect(
        address: SocketAddr,
        transport: Transport,
        script: Script,
        streams: usize,
    ) -> Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        if script.reads_slowly {
            // Otherwise the kernel would take megabytes of the answer off the engine's hands.
            socket.set_recv_buffer_size(4096)?;
        }
        socket.set_nonblocking(true)?;
        // The connection is still in progress. If it fails, the first read says so.
        _ = socket.connect(&address.into());
        let mut output = Vec::new();
        let protocol = match transport {
            Transport::Http2 => {
                Protocol::Http2(Http2::open(&script.target, script.length, streams, &mut output))
            }
            Transport::Ajp => {
                output = ajp::request(&script.target, script.length);
                Protocol::Ajp { sent: 0, asked: true }
            }
            _ => {
                output = http1_head(&script.target, script.length);
                Protocol::Http1 { sent: 0 }
            }
        };
        let (connected, ready) = (Instant::now(), script.at_once);
        Ok(Self { socket, script, protocol, connected, ticks: 0, ready, input: Vec::new(), output })
    }

    fn wants_to_leave(&self) -> bool {
        self.script.leaves_after.is_some_and(|time| self.connected.elapsed() > time)
    }

    /// Returns whether the connection is still open.
    fn tick(&mut self) -> bool {
        self.ticks += 1;
        if self.ticks.is_multiple_of(SLOW_TICKS) {
            self.ready += SLOW_BYTES;
        } else if self.ticks > SLOW_TICKS {
            return true;
        }
        let is_open =
            |result: io::Result<()>| result.err().is_none_or(|it| it.kind() == WouldBlock);
        is_open(self.read()) && is_open(self.write())
    }

    fn read(&mut self) -> io::Result<()> {
        let mut buffer = [0; 16 * 1024];
        let most = if self.script.reads_slowly { SLOW_BYTES } else { buffer.len() };
        let size = self.socket.read(&mut buffer[..most])?;
        // Like a browser, a client goes on with its upload when the answer has come early.
        if size == 0 && self.ready >= self.script.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.input.extend(&buffer[..size]);
        match &mut self.protocol {
            Protocol::Http1 { .. } => self.input.clear(),
            Protocol::Http2(http2) => http2.receive(&mut self.input, &mut self.output),
            Protocol::Ajp { asked, .. } => *asked |= asks_for_body(&mut self.input),
        }
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        self.ready = self.ready.min(self.script.length);
        match &mut self.protocol {
            Protocol::Http1 { sent } => {
                self.output.extend(filler(self.ready - *sent));
                *sent = self.ready;
            }
            Protocol::Http2(http2) => http2.upload(self.ready, &mut self.output),
            Protocol::Ajp { sent, asked } if *asked && *sent < self.ready => {
                let size = (self.ready - *sent).min(ajp::MOST_DATA);
                self.output.extend(ajp::data(&filler(size)));
                (*sent, *asked) = (*sent + size, false);
            }
            Protocol::Ajp { .. } => {}
        }
        if !self.output.is_empty() {
            let size = self.socket.send(&self.output)?;
            self.output.drain(..size);
        }
        Ok(())
    }
}

/// Takes the whole AJP packets from `input`, and says whether one asks for more of the body.
fn asks_for_body(input: &mut Vec<u8>) -> bool {
    let mut asks = false;
    while let [_, _, high, low, kind, ..] = input[..] {
        let end = 4 + usize::from(u16::from_be_bytes([high, low]));
        if input.len() < end {
            break;
        }
        asks |= kind == ajp::GET_BODY_CHUNK;
        input.drain(..end);
    }
    asks
}
