//! Writes the packets that go to a front server.

use bytes::{BufMut, BytesMut};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, StatusCode};

use super::packet::{HEADER, SMALLEST_PACKET};

const SEND_BODY_CHUNK: u8 = 3;
const SEND_HEADERS: u8 = 4;
const END_RESPONSE: u8 = 5;
const GET_BODY_CHUNK: u8 = 6;
const CPONG: u8 = 9;

/// What fits beside a type, a length and a closing zero. Chunks keep to the smallest packet size,
/// so a front server that was given a smaller one than ours still gets them.
pub(super) const CHUNK: usize = SMALLEST_PACKET - HEADER - 4;

/// In the order of their codes, from `0xA001`. httpd spells a coded name in its usual case.
#[rustfmt::skip]
const HEADERS: [&str; 11] = [
    "content-type", "content-language", "content-length", "date", "last-modified", "location",
    "set-cookie", "set-cookie2", "servlet-engine", "status", "www-authenticate",
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a response head of {size} bytes is larger than the packet-size of {limit}")]
pub(super) struct HeadTooLarge {
    size: usize,
    limit: usize,
}

/// Writes a head whose `Content-Length` is `length`, or nothing if it does not fit in `limit`.
pub(super) fn head(
    output: &mut BytesMut,
    status: StatusCode,
    headers: &HeaderMap,
    length: Option<u64>,
    limit: usize,
) -> Result<(), HeadTooLarge> {
    // The front server frames the body for its own client.
    let passed =
        || headers.iter().filter(|(name, _)| *name != CONTENT_LENGTH && *name != TRANSFER_ENCODING);
    let size = packet(output, SEND_HEADERS, |output| {
        output.put_u16(status.as_u16());
        string(output, status.canonical_reason().unwrap_or(status.as_str()).as_bytes());
        output.put_u16((passed().count() + usize::from(length.is_some())) as u16);
        for (name, value) in passed() {
            header(output, name.as_str(), value.as_bytes());
        }
        if let Some(length) = length {
            header(output, "content-length", length.to_string().as_bytes());
        }
    });
    if size > limit {
        output.truncate(output.len() - size);
        return Err(HeadTooLarge { size, limit });
    }
    Ok(())
}

pub(super) fn body(output: &mut BytesMut, bytes: &[u8]) {
    for chunk in bytes.chunks(CHUNK) {
        packet(output, SEND_BODY_CHUNK, |output| string(output, chunk));
    }
}

/// An empty chunk makes the front server pass on what it holds.
pub(super) fn flush(output: &mut BytesMut) {
    packet(output, SEND_BODY_CHUNK, |output| string(output, b""));
}

pub(super) fn end(output: &mut BytesMut, reuse: bool) {
    packet(output, END_RESPONSE, |output| output.put_u8(reuse.into()));
}

/// Asks for as much of the request body as fits in a packet.
pub(super) fn ask_for_body(output: &mut BytesMut, packet_size: usize) {
    packet(output, GET_BODY_CHUNK, |output| output.put_u16((packet_size - HEADER - 2) as u16));
}

pub(super) fn pong(output: &mut BytesMut) {
    packet(output, CPONG, |_| {});
}

/// Returns the packet's size. A length that overflows its field implies a size that none may have.
fn packet(output: &mut BytesMut, kind: u8, fill: impl FnOnce(&mut BytesMut)) -> usize {
    let start = output.len();
    output.put_slice(&[b'A', b'B', 0, 0, kind]);
    fill(output);
    let size = output.len() - start;
    output[start + 2..start + HEADER].copy_from_slice(&((size - HEADER) as u16).to_be_bytes());
    size
}

fn header(output: &mut BytesMut, name: &str, value: &[u8]) {
    match HEADERS.iter().position(|coded| *coded == name) {
        Some(index) => output.put_u16(0xA001 + index as u16),
        None => string(output, name.as_bytes()),
    }
    string(output, value);
}

fn string(output: &mut BytesMut, bytes: &[u8]) {
    output.put_u16(bytes.len() as u16);
    output.put_slice(bytes);
    output.put_u8(0);
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn a_head_codes_common_names_and_is_written_only_if_it_fits() {
        let mut headers = HeaderMap::new();
        for (name, value) in [("location", "/"), ("x", "y"), ("transfer-encoding", "chunked")] {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let expected: &[u8] =
            b"AB\0\x1e\x04\0\xc8\0\x02OK\0\0\x03\xa0\x06\0\x01/\0\0\x01x\0\0\x01y\0\xa0\x03\0\x015\0";
        let mut output = BytesMut::new();
        assert_eq!(head(&mut output, StatusCode::OK, &headers, Some(5), 34), Ok(()));
        let refused = head(&mut output, StatusCode::OK, &headers, Some(5), 33);
        assert_eq!(refused, Err(HeadTooLarge { size: 34, limit: 33 }));
        assert_eq!(output, expected);
    }

    #[test]
    fn a_long_body_fills_packets_of_the_smallest_size() {
        let mut output = BytesMut::new();
        body(&mut output, &[b'x'; 8185]);
        assert_eq!(output[..7], *b"AB\x1f\xfc\x03\x1f\xf8");
        assert_eq!(output[8191..], *b"\0AB\0\x05\x03\0\x01x\0");
    }
}
