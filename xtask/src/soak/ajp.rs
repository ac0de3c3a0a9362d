//! The front server's side of AJP 1.3.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Result, bail};

use super::case::Reply;
use super::xml::SECRET;

/// What fits in a packet of the default size.
pub(super) const MOST_DATA: usize = 8186;
const FORWARD_REQUEST: u8 = 2;
const GET: u8 = 2;
const POST: u8 = 4;
const CONTENT_LENGTH: [u8; 2] = [0xA0, 0x08];
const QUERY_ATTRIBUTE: u8 = 0x05;
const SECRET_ATTRIBUTE: u8 = 0x0C;
const SEND_BODY_CHUNK: u8 = 3;
const SEND_HEADERS: u8 = 4;
const END_RESPONSE: u8 = 5;
pub(super) const GET_BODY_CHUNK: u8 = 6;

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

fn string(text: &str) -> Vec<u8> {
    [sized(text.as_bytes()), vec![0]].concat()
}

fn packet(payload: &[u8]) -> Vec<u8> {
    [vec![0x12, 0x34], sized(payload)].concat()
}

pub(super) fn data(bytes: &[u8]) -> Vec<u8> {
    packet(&sized(bytes))
}

/// A `GET`, or a `POST` if it has a body.
pub(super) fn request(target: &str, body_length: usize) -> Vec<u8> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (port_80_in_plain_text, one_header) = (vec![0, 80, 0], vec![0, 1]);
    let fields = [
        vec![FORWARD_REQUEST, if body_length == 0 { GET } else { POST }],
        ["HTTP/1.1", path, "127.0.0.1", "localhost", "soak"].map(string).concat(),
        port_80_in_plain_text,
        [one_header, CONTENT_LENGTH.into(), string(&body_length.to_string())].concat(),
        [vec![QUERY_ATTRIBUTE], string(query), vec![SECRET_ATTRIBUTE], string(SECRET)].concat(),
        vec![0xFF],
    ];
    packet(&fields.concat())
}

pub(super) fn exchange(mut stream: &TcpStream, target: &str, mut body: &[u8]) -> Result<Reply> {
    stream.write_all(&request(target, body.len()))?;
    // The first part goes unasked.
    if !body.is_empty() {
        feed(stream, &mut body, MOST_DATA)?;
    }
    read_reply(stream, Some(body))
}

/// With no `upload`, the engine asks for more of it in vain.
pub(super) fn read_reply(mut stream: &TcpStream, mut upload: Option<&[u8]>) -> Result<Reply> {
    let mut reply = Reply { status: 0, body: Vec::new() };
    loop {
        let mut head = [0; 4];
        stream.read_exact(&mut head)?;
        let mut payload = vec![0; u16::from_be_bytes([head[2], head[3]]).into()];
        stream.read_exact(&mut payload)?;
        match (&payload[..], &mut upload) {
            (&[SEND_HEADERS, high, low, ..], _) => reply.status = u16::from_be_bytes([high, low]),
            ([SEND_BODY_CHUNK, _, _, chunk @ .., 0], _) => reply.body.extend(chunk),
            (&[GET_BODY_CHUNK, high, low], Some(rest)) => {
                feed(stream, rest, u16::from_be_bytes([high, low]).into())?;
            }
            ([GET_BODY_CHUNK, _, _], None) => {}
            ([END_RESPONSE, _], _) => return Ok(reply),
            _ => bail!("this came for a packet: {}", payload.escape_ascii()),
        }
    }
}

fn feed(mut stream: &TcpStream, rest: &mut &[u8], most: usize) -> Result<()> {
    let part;
    (part, *rest) = rest.split_at(most.min(rest.len()));
    Ok(stream.write_all(&data(part))?)
}
