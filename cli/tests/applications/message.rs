//! HTTP/1 messages as the bytes that were sent, and an upstream that sees them so.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Message {
    pub(crate) first_line: Vec<u8>,
    pub(crate) headers: Vec<(String, Vec<u8>)>,
    pub(crate) body: Vec<u8>,
}

impl Message {
    pub(crate) fn read(source: &mut impl BufRead) -> io::Result<Self> {
        let mut message = Self::read_head(source)?;
        message.read_body(source)?;
        Ok(message)
    }

    pub(crate) fn read_head(source: &mut impl BufRead) -> io::Result<Self> {
        let mut message = Self { first_line: read_line(source)?, ..Self::default() };
        loop {
            let line = read_line(source)?;
            let Some(colon) = line.iter().position(|byte| *byte == b':') else {
                return Ok(message);
            };
            let name = String::from_utf8(line[..colon].into()).unwrap();
            message.headers.push((name, line[colon + 1..].trim_ascii().into()));
        }
    }

    pub(crate) fn read_body(&mut self, source: &mut impl BufRead) -> io::Result<()> {
        if self.header("transfer-encoding").is_none() {
            let length = self.header("content-length").map_or(0, |it| it.parse().unwrap());
            return self.read_bytes(source, length);
        }
        loop {
            let size = String::from_utf8(read_line(source)?).unwrap();
            let size = u64::from_str_radix(&size, 16).unwrap();
            self.read_bytes(source, size)?;
            assert_eq!(read_line(source)?, b"");
            if size == 0 {
                return Ok(());
            }
        }
    }

    fn read_bytes(&mut self, source: &mut impl Read, length: u64) -> io::Result<()> {
        let read = source.take(length).read_to_end(&mut self.body)?;
        if read as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        str::from_utf8(value).ok()
    }

    /// Returns the second word: a request's target, or a response's status.
    pub(crate) fn target_or_status(&self) -> &str {
        str::from_utf8(self.first_line.split(|byte| *byte == b' ').nth(1).unwrap()).unwrap()
    }

    /// With a `Transfer-Encoding`, the body goes in chunks of `chunk_size`.
    pub(crate) fn encode(&self, chunk_size: usize) -> Vec<u8> {
        let mut bytes = [&self.first_line[..], b"\r\n"].concat();
        for (name, value) in &self.headers {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        bytes.extend(b"\r\n");
        if self.header("transfer-encoding").is_none() {
            bytes.extend(&self.body);
            return bytes;
        }
        for chunk in self.body.chunks(chunk_size).chain([&b""[..]]) {
            bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        bytes
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.first_line.escape_ascii())?;
        for (name, value) in &self.headers {
            writeln!(f, "{name}: {}", value.escape_ascii())?;
        }
        let beginning = &self.body[..self.body.len().min(100)];
        write!(f, "({} bytes) {}", self.body.len(), beginning.escape_ascii())
    }
}

fn read_line(source: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    source.read_until(b'\n', &mut line)?;
    line.strip_suffix(b"\r\n").map(Vec::from).ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// Starts a server that gives each whole request to `answer`, with the connection to answer on.
pub(crate) fn upstream(
    answer: impl Fn(Message, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> SocketAddr {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (mut stream, answer) = (BufReader::new(stream), Arc::clone(&answer));
            thread::spawn(move || -> io::Result<()> {
                stream.get_ref().set_nodelay(true)?;
                loop {
                    answer(Message::read(&mut stream)?, stream.get_mut())?;
                }
            });
        }
    });
    address
}

/// Returns a 200 with this body.
pub(crate) fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}
