//! The private codec, as its tests and the fuzz target reach it.

use bytes::BytesMut;
use http::{HeaderMap, StatusCode};

use super::response::Decoder;

/// Decodes a whole response from `pieces`, as a call does. `None` if it is bad or cut short.
pub fn response<'a>(
    mut pieces: impl Iterator<Item = &'a [u8]>,
) -> Option<(StatusCode, HeaderMap, Vec<u8>)> {
    let (mut decoder, mut input, mut body) = (Decoder::new(false), BytesMut::new(), Vec::new());
    let mut read = |decoder: &mut Decoder| {
        input.extend_from_slice(pieces.next()?);
        decoder.feed(&mut input, |_| ()).ok()
    };
    let head = loop {
        match decoder.head().ok()? {
            Some(head) => break head,
            None => read(&mut decoder)?,
        }
    };
    loop {
        match decoder.chunk().ok()? {
            Some(chunk) => body.extend_from_slice(&chunk),
            None if decoder.has_ended() => return Some((head.status, head.headers, body)),
            None => read(&mut decoder)?,
        }
    }
}
