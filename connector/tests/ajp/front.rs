//! The front server's side of the protocol, written from its reference.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::Fixture;

pub(crate) const SECRET: &str = "s3cret";
pub(crate) const CPING: &[u8] = b"\x12\x34\0\x01\x0a";

pub(crate) fn packet(payload: &[u8]) -> Vec<u8> {
    [&[0x12, 0x34], &(payload.len() as u16).to_be_bytes(), payload].concat()
}

pub(crate) fn data(bytes: &[u8]) -> Vec<u8> {
    packet(&[&(bytes.len() as u16).to_be_bytes(), bytes].concat())
}

pub(crate) fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes(), &[0]].concat()
}

/// A request to forward.
#[derive(Clone)]
pub(crate) struct Forward {
    pub(crate) method: u8,
    pub(crate) path: &'static str,
    pub(crate) client: &'static str,
    pub(crate) secure: bool,
    pub(crate) secret: Option<&'static str>,
    pub(crate) headers: Vec<Vec<u8>>,
    pub(crate) attributes: Vec<u8>,
}

pub(crate) fn get(path: &'static str) -> Forward {
    let (secure, headers, attributes) = Default::default();
    Forward {
        method: 2,
        path,
        client: "192.0.2.7",
        secure,
        secret: Some(SECRET),
        headers,
        attributes,
    }
}

pub(crate) fn post(path: &'static str, length: usize) -> Forward {
    Forward { method: 4, ..get(path) }.coded_header(0x08, &length.to_string())
}

impl Forward {
    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push([string(name), string(value)].concat());
        self
    }

    pub(crate) fn coded_header(mut self, code: u8, value: &str) -> Self {
        self.headers.push([vec![0xA0, code], string(value)].concat());
        self
    }

    pub(crate) fn attribute(mut self, code: u8, strings: &[&str]) -> Self {
        self.attributes.push(code);
        self.attributes.extend(strings.iter().flat_map(|text| string(text)));
        self
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let null_string = vec![0xFF, 0xFF];
        let fields = [
            vec![2, self.method],
            ["HTTP/1.1", self.path, self.client].map(string).concat(),
            null_string,
            string("front.test"),
            vec![0, 80, self.secure.into()],
            (self.headers.len() as u16).to_be_bytes().into(),
            self.headers.concat(),
            self.attributes.clone(),
            self.secret.map_or(Vec::new(), |secret| [vec![0x0C], string(secret)].concat()),
            vec![0xFF],
        ];
        packet(&fields.concat())
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Packet {
    Head { status: u16, length: Option<usize> },
    Chunk(String),
    End { reuse: bool },
    WantBody(usize),
    Pong,
    Closed,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) length: Option<usize>,
    pub(crate) body: String,
    /// `None` if the connection closed before the end of the response.
    pub(crate) reuse: Option<bool>,
}

pub(crate) struct Front(pub(crate) TcpStream);

impl Front {
    pub(crate) fn of(server: &Fixture) -> Self {
        Self(server.connect().0.into_inner())
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.write_all(bytes.as_ref()).unwrap();
        self
    }

    pub(crate) fn ask(&mut self, request: Forward) -> Reply {
        self.send(request.bytes()).reply()
    }

    pub(crate) fn reply(&mut self) -> Reply {
        self.reply_feeding(b"")
    }

    /// Reads a response, and sends a part of `body` whenever it is asked to.
    pub(crate) fn reply_feeding(&mut self, mut body: &[u8]) -> Reply {
        let mut reply = Reply::default();
        loop {
            match self.next() {
                Packet::Head { status, length } => (reply.status, reply.length) = (status, length),
                Packet::Chunk(text) => reply.body += &text,
                Packet::WantBody(most) => {
                    self.send(data(body.split_off(..most.min(body.len())).unwrap()));
                }
                Packet::End { reuse } => return Reply { reuse: Some(reuse), ..reply },
                Packet::Closed => return reply,
                Packet::Pong => panic!("a CPong within a response"),
            }
        }
    }

    pub(crate) fn next(&mut self) -> Packet {
        let [b'A', b'B', high, low] = self.read(4)[..] else { return Packet::Closed };
        let number = |high, low| u16::from_be_bytes([high, low]);
        match self.read(number(high, low).into())[..] {
            [3, high, low, ref text @ .., 0] if usize::from(number(high, low)) == text.len() => {
                Packet::Chunk(String::from_utf8(text.into()).unwrap())
            }
            [4, high, low, ref rest @ ..] => {
                Packet::Head { status: number(high, low), length: content_length(rest) }
            }
            [5, reuse] => Packet::End { reuse: reuse == 1 },
            [6, high, low] => Packet::WantBody(number(high, low).into()),
            [9] => Packet::Pong,
            ref other => panic!("not a packet: {}", other.escape_ascii()),
        }
    }

    fn read(&mut self, count: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        (&self.0).take(count).read_to_end(&mut bytes).unwrap();
        bytes
    }
}

fn content_length(head: &[u8]) -> Option<usize> {
    let at = head.windows(2).position(|code| code == [0xA0, 0x03])?;
    str::from_utf8(&head[at + 4..][..head[at + 3].into()]).unwrap().parse().ok()
}
