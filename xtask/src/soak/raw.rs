//! Clients on bare sockets, for what a library would not do: stall, vanish, and speak framed TCP.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use socket2::SockRef;

use super::transport::Transport;
use super::{TIMEOUT, ajp, wait_until};

const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";

/// Connects, and sends `bytes`.
pub(super) fn send(address: SocketAddr, bytes: impl AsRef<[u8]>) -> Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    stream.set_nodelay(true)?;
    stream.write_all(bytes.as_ref())?;
    Ok(stream)
}

pub(super) fn ask(address: SocketAddr, target: &str) -> Result<TcpStream> {
    send(address, get(target))
}

fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: soak\r\nConnection: close\r\n\r\n")
}

pub(super) fn status(mut stream: &TcpStream) -> Result<u16> {
    let mut start = [0; 12];
    stream.read_exact(&mut start).context("no answer came")?;
    Ok(str::from_utf8(&start[9..])?.parse()?)
}

pub(super) fn ensure_status(stream: &TcpStream, expected: u16) -> Result<()> {
    let status = status(stream)?;
    ensure!(status == expected, "the status was {status}");
    Ok(())
}

/// Returns a response that has begun with 200.
pub(super) fn open_stream(address: SocketAddr, target: &str) -> Result<TcpStream> {
    let stream = ask(address, target)?;
    ensure_status(&stream, 200)?;
    Ok(stream)
}

/// What comes until the server closes or resets.
pub(super) fn rest(mut stream: TcpStream) -> Result<Vec<u8>> {
    let mut rest = Vec::new();
    match stream.read_to_end(&mut rest) {
        Err(error) if error.kind() != ErrorKind::ConnectionReset => {
            Err(error).context("it stayed open")
        }
        _ => Ok(rest),
    }
}

pub(super) fn ends_whole(chunked: TcpStream) -> Result<()> {
    ensure!(rest(chunked)?.ends_with(LAST_CHUNK), "it broke off");
    Ok(())
}

pub(super) fn breaks_off(chunked: TcpStream) -> Result<()> {
    ensure!(!rest(chunked)?.ends_with(LAST_CHUNK), "it looked whole");
    Ok(())
}

/// Sends the first bytes of a message and no more, and waits to be closed on.
pub(super) fn stall_in_head(address: SocketAddr, transport: Transport) -> Result<()> {
    let beginning: &[u8] = match transport {
        Transport::Ajp => b"\x12\x34\x01\x00\x02",
        Transport::Tcp => b"\0\0\x01\0a",
        _ if transport.is_tls() => b"\x16\x03\x01\x01\x00\x01",
        _ => b"GET /demo/hello HTTP/1.1\r\nHo",
    };
    let stream = send(address, beginning)?;
    if transport == Transport::Http1 {
        ensure_status(&stream, 408)?;
    }
    rest(stream).map(drop)
}

pub(super) fn stall_in_upload(address: SocketAddr, transport: Transport) -> Result<()> {
    let stream = send(address, unfinished_upload(transport))?;
    match transport {
        Transport::Ajp => ajp::read_reply(&stream, None)?.ensure_status(408),
        _ => ensure_status(&stream, 408),
    }
}

pub(super) fn stall_in_download(address: SocketAddr, transport: Transport) -> Result<()> {
    let stream = send(address, request(transport, "/files/huge.bin"))?;
    wait_until("the connection is reset", || Ok(stream.take_error()?.is_some()))
}

pub(super) fn request(transport: Transport, target: &str) -> Vec<u8> {
    match transport {
        Transport::Ajp => ajp::request(target, 0),
        Transport::Tcp => frame(target.as_bytes()),
        _ => get(target).into(),
    }
}

pub(super) fn unfinished_upload(transport: Transport) -> Vec<u8> {
    match transport {
        Transport::Ajp => [ajp::request("/demo/echo", 9), ajp::data(b"half")].concat(),
        Transport::Tcp => frame(b"half of it")[..8].into(),
        _ => b"POST /demo/echo HTTP/1.1\r\nHost: soak\r\nContent-Length: 9\r\n\r\nhalf".into(),
    }
}

/// Makes the coming close a reset.
pub(super) fn abort(stream: &TcpStream) -> Result<()> {
    Ok(SockRef::from(stream).set_linger(Some(Duration::ZERO))?)
}

/// Sends all the frames at once, and requires each back in its turn.
pub(super) fn echo_frames(address: SocketAddr, payloads: &[Vec<u8>]) -> Result<()> {
    let sent: Vec<u8> = payloads.iter().flat_map(|payload| frame(payload)).collect();
    let mut echoed = vec![0; sent.len()];
    send(address, &sent)?.read_exact(&mut echoed)?;
    ensure!(echoed == sent, "other frames came back");
    Ok(())
}

fn frame(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}
