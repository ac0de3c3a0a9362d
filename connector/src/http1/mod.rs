//! The parts of HTTP/1 messages that requests and responses have in common (RFC 9112).

mod decoder;

use std::cell::{Cell, RefCell};
use std::io::Write;

use bytes::Bytes;
pub(crate) use decoder::Decoder;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::header_case::{HeaderCase, encode_field, encode_spelled};
use crate::hop_by_hop::members;

/// The most maps that a selector keeps for reuse, and the most headers that each has room for.
const SPARE_MAPS: usize = 64;
const SPARE_MAP_CAPACITY: usize = 24;

thread_local! {
    static SPARE: RefCell<Vec<HeaderMap>> = const { RefCell::new(Vec::new()) };
    /// A message that waits holds no buffer, and one that does not wait allocates none.
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Why bytes are not HTTP/1. It quotes none of them.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub(crate) &'static str);

/// A status line's reason, if it is not the usual one. It travels in the response's extensions.
#[derive(Clone, Debug)]
pub(crate) struct ReasonPhrase(pub(crate) HeaderValue);

/// The values share the buffer of `input`, from which `fields` were parsed.
pub(crate) fn header_map(
    fields: &[httparse::Header<'_>],
    input: &Bytes,
) -> Result<HeaderMap, Malformed> {
    let mut headers = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    headers.reserve(fields.len());
    for field in fields {
        let name = HeaderName::from_bytes(field.name.as_bytes());
        let value = HeaderValue::from_maybe_shared(input.slice_ref(field.value));
        headers.append(
            name.map_err(|_| Malformed("a header's name is invalid"))?,
            value.map_err(|_| Malformed("a header's value is invalid"))?,
        );
    }
    Ok(headers)
}

/// Keeps the memory of a message's headers for the next [`header_map`].
pub(crate) fn recycle(mut headers: HeaderMap) {
    headers.clear();
    SPARE.with_borrow_mut(|spare| {
        if spare.len() < SPARE_MAPS && (1..=SPARE_MAP_CAPACITY).contains(&headers.capacity()) {
            spare.push(headers);
        }
    });
}

/// Returns an empty buffer to encode a message in.
pub(crate) fn spare_buffer() -> Vec<u8> {
    SPARE_BUFFER.take()
}

/// Keeps an empty buffer for the next [`spare_buffer`].
pub(crate) fn recycle_buffer(buffer: Vec<u8>) {
    if buffer.capacity() > 0 {
        SPARE_BUFFER.set(buffer);
    }
}

/// Reads `Content-Length`, and leaves one of several that agree.
pub(crate) fn content_length(headers: &mut HeaderMap) -> Result<Option<u64>, Malformed> {
    let (mut length, mut count) = (None, 0);
    for digits in members(headers, CONTENT_LENGTH) {
        let text = str::from_utf8(digits).ok().filter(|text| !text.starts_with('+'));
        let number = text.and_then(|text| text.parse::<u64>().ok());
        if number.is_none() || length.is_some() && length != number {
            return Err(Malformed("its Content-Length is not one number"));
        }
        (length, count) = (number, count + 1);
    }
    if let Some(length) = length.filter(|_| count > 1) {
        headers.insert(CONTENT_LENGTH, length.into());
    }
    Ok(length)
}

pub(crate) fn encode_length(length: u64, case: Option<&HeaderCase>, out: &mut Vec<u8>) {
    encode_spelled(&CONTENT_LENGTH, itoa::Buffer::new().format(length).as_bytes(), case, out);
}

pub(crate) fn encode_chunk_size(size: usize, out: &mut Vec<u8>) {
    write!(out, "{size:x}\r\n").expect("a vector grows");
}

pub(crate) fn encode_last_chunk<'a>(
    trailers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(b"0\r\n");
    for (name, value) in trailers {
        encode_field(name, value.as_bytes(), out);
    }
    out.extend_from_slice(b"\r\n");
}
