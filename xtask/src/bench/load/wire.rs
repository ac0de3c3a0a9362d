//! Just enough HTTP/1.1 to send a request on a socket that the harness controls.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub(super) struct Answer<'a> {
    pub(super) status: u16,
    pub(super) body: &'a [u8],
    pub(super) keep_alive: bool,
}

pub(super) fn request(address: SocketAddr, path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n")
}

/// The answer, once `input` holds all of it. One with no stated length is cut short after what
/// has come so far, and its connection is not used again.
pub(super) fn answer(input: &[u8]) -> Result<Option<Answer<'_>>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head_size) = head.parse(input)? else { return Ok(None) };
    let header = |name| {
        Some(head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value)
    };
    let (status, rest) = (head.code.unwrap_or_default(), &input[head_size..]);
    let Some(length) = header("content-length") else {
        return Ok(Some(Answer { status, body: rest, keep_alive: false }));
    };
    let keep_alive =
        !header("connection").is_some_and(|value| value.eq_ignore_ascii_case(b"close"));
    Ok(rest.get(..str::from_utf8(length)?.parse()?).map(|body| Answer { status, body, keep_alive }))
}

/// A blocking connection that cannot hang the harness.
pub(crate) fn connect(address: SocketAddr) -> Result<TcpStream> {
    let patience = Duration::from_secs(30);
    let stream = TcpStream::connect_timeout(&address, patience)?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    Ok(stream)
}

/// The body of a 200 answer, on a new connection.
pub(crate) fn get(address: SocketAddr, path: &str) -> Result<String> {
    ask(address, "GET", path, "")
}

/// Like [`get`], with any method and more header lines.
pub(crate) fn ask(address: SocketAddr, method: &str, path: &str, headers: &str) -> Result<String> {
    let (mut stream, mut input) = (connect(address)?, String::new());
    // The answer to HTTP/1.0 is never chunked, and ends with its connection.
    stream.write_all(
        format!("{method} {path} HTTP/1.0\r\nHost: {address}\r\n{headers}\r\n").as_bytes(),
    )?;
    stream.read_to_string(&mut input)?;
    match answer(input.as_bytes())? {
        Some(Answer { status: 200, body, .. }) => Ok(str::from_utf8(body)?.to_owned()),
        _ => bail!("{path} was answered with {input:?}"),
    }
}

/// Waits for a 200 answer, and leaves the connection open.
pub(crate) fn get_on(stream: &TcpStream, path: &str) -> Result<()> {
    send_on(stream, &request(stream.peer_addr()?, path))
}

/// Like [`get_on`], for any request.
pub(crate) fn send_on(mut stream: &TcpStream, request: &str) -> Result<()> {
    let line = request.lines().next().unwrap_or_default();
    stream.write_all(request.as_bytes())?;
    let (mut input, mut buffer) = (Vec::new(), [0; 1024]);
    loop {
        let size = stream.read(&mut buffer)?;
        ensure!(size > 0, "the connection closed before {line} was answered");
        input.extend_from_slice(&buffer[..size]);
        if let Some(Answer { status, .. }) = answer(&input)? {
            ensure!(status == 200, "{line} was answered with status {status}");
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_whole_only_with_its_last_byte() {
        let input = b"HTTP/1.1 503 Busy\r\nContent-Length: 4\r\nConnection: Close\r\n\r\nfull";
        assert!((0..input.len()).all(|size| answer(&input[..size]).unwrap().is_none()));
        let whole = answer(input).unwrap().unwrap();
        assert_eq!((whole.status, whole.body, whole.keep_alive), (503, &b"full"[..], false));
    }
}
