//! The requests that must be answered, each on a new connection.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::clients::{filler, http1_head};
use super::engine::{Engine, HELLO};
use super::http2::Http2;
use super::throttle::Throttle;
use crate::soak::case::Reply;
use crate::soak::outcomes::Outcomes;
use crate::soak::transport::Transport;
use crate::soak::{ajp, raw};

const PAUSE: Duration = Duration::from_millis(60);
/// Shorter than the 30 s after which suspended requests end and make room.
const DEADLINE: Duration = Duration::from_secs(15);
const LARGEST_BODY: usize = 32 * 1024;

pub(super) fn healthy_pool(
    engine: &Engine,
    transport: Transport,
    outcomes: &Outcomes,
    mut rng: Rng,
    throttle: &Throttle,
    goes_on: impl Fn() -> bool,
) {
    while goes_on() {
        let size = rng.usize(1..=LARGEST_BODY);
        let (name, target, length) = match rng.u8(..5) {
            0 => ("healthy handler", "/shop/demo/hello", 0),
            1 => ("healthy upload", "/shop/demo/echo", size),
            2 => ("healthy file", "/shop/hello.txt", 0),
            3 => ("healthy proxy", "/shop/proxied/hello", 0),
            _ => ("healthy proxied upload", "/shop/proxied/echo", size),
        };
        let expected = if length == 0 { HELLO.into() } else { filler(length) };
        let outcome = throttle
            .time_probe(|| ask(engine.front(transport), transport, target, length, &expected));
        outcomes.record(name, "200", transport, outcome);
        thread::sleep(PAUSE);
    }
}

pub(super) fn admin(engine: &Engine, outcomes: &Outcomes, goes_on: impl Fn() -> bool) {
    while goes_on() {
        for path in ["/healthz", "/metrics", "/api/pools"] {
            outcomes.record(path, "200", Transport::Http1, engine.ask_admin("GET", path, ""));
            thread::sleep(4 * PAUSE);
        }
    }
}

/// Requires status 200 and the `expected` body, for a request with `length` bytes of filler.
pub(super) fn ask(
    address: SocketAddr,
    transport: Transport,
    target: &str,
    length: usize,
    expected: &[u8],
) -> Result<()> {
    match transport {
        Transport::Http2 => {
            let body = over_http2(connect(address)?, target, length)?;
            let start = body[..body.len().min(120)].escape_ascii();
            ensure!(body == expected, "it had {} bytes: {start}", body.len());
            Ok(())
        }
        Transport::Ajp => {
            ajp::exchange(&connect(address)?, target, &filler(length))?.ensure_is(expected)
        }
        _ => over_http1(address, &[http1_head(target, length), filler(length)].concat())?
            .ensure_is(expected),
    }
}

/// The `request` must ask for its connection to be closed.
pub(super) fn over_http1(address: SocketAddr, request: &[u8]) -> Result<Reply> {
    let mut stream = connect(address)?;
    stream.write_all(request)?;
    let input = raw::rest(stream)?;
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(size) = head.parse(&input)? else {
        bail!("it closed with no answer");
    };
    let is_chunked =
        head.headers.iter().any(|it| it.name.eq_ignore_ascii_case("transfer-encoding"));
    let body = if is_chunked { join_chunks(&input[size..])? } else { input[size..].to_vec() };
    Ok(Reply { status: head.code.unwrap_or_default(), body })
}

fn join_chunks(mut input: &[u8]) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Ok(httparse::Status::Complete((start, size))) = httparse::parse_chunk_size(input) {
        if size == 0 {
            return Ok(body);
        }
        let end = start + size as usize;
        let Some(rest) = input.get(end + 2..) else { break };
        body.extend(&input[start..end]);
        input = rest;
    }
    bail!("the answer broke off after {} bytes", body.len())
}

fn over_http2(mut stream: TcpStream, target: &str, length: usize) -> Result<Vec<u8>> {
    let (mut input, mut output, mut buffer) = (Vec::new(), Vec::new(), [0; 16 * 1024]);
    let mut http2 = Http2::open(target, length, 1, &mut output);
    loop {
        if let Some(body) = http2.answer()? {
            return Ok(body.to_vec());
        }
        http2.upload(length, &mut output);
        // If the server has answered and closed, this fails, and the answer can still be read.
        _ = stream.write_all(&output);
        output.clear();
        let size = stream.read(&mut buffer).context("no answer came")?;
        ensure!(size > 0, "it closed with no answer");
        input.extend(&buffer[..size]);
        http2.receive(&mut input, &mut output);
    }
}

fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream = raw::send(address, [])?;
    stream.set_read_timeout(Some(DEADLINE))?;
    Ok(stream)
}
