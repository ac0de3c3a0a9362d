//! Cuts packets out of the input, and reads their fields.

use bytes::{Buf, Bytes, BytesMut};
use http::StatusCode;

/// The size that every front server accepts.
pub(super) const SMALLEST_PACKET: usize = 8192;
pub(super) const LARGEST_PACKET: usize = 65_536;
/// Two bytes of magic, and two of length. A packet's size counts them.
pub(super) const HEADER: usize = 4;

const MAGIC: [u8; 2] = [0x12, 0x34];
const NULL_STRING: u16 = 0xFFFF;

/// Why a connection is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("the peer does not speak AJP 1.3")]
    NotAjp,
    #[error(
        "a packet of {size} bytes is larger than the packet-size of {limit}; \
         give the listener the front server's packet size"
    )]
    Oversized { size: usize, limit: usize },
    #[error("the packet type {0} is unknown")]
    UnknownType(u8),
    #[error("the packet is malformed: {0}")]
    Malformed(&'static str),
    #[error("the request head is larger than the max-header-size of {0} bytes")]
    HeadTooLarge(usize),
    #[error("the request has more headers than the max-header-count of {0}")]
    TooManyHeaders(usize),
    #[error("the request's secret is missing or wrong")]
    WrongSecret,
    #[error("the peer began a packet and did not finish it")]
    Unfinished,
}

impl Fault {
    /// Returns the status to answer with, if the peer may be waiting for one.
    ///
    /// A balancer takes a silent close for a dead server, so one client's bad request would put
    /// this engine out of service for all.
    pub(super) fn status(self) -> Option<StatusCode> {
        match self {
            Self::NotAjp | Self::UnknownType(_) | Self::Unfinished => None,
            Self::Malformed(_) => Some(StatusCode::BAD_REQUEST),
            Self::WrongSecret => Some(StatusCode::FORBIDDEN),
            Self::Oversized { .. } | Self::HeadTooLarge(_) | Self::TooManyHeaders(_) => {
                Some(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE)
            }
        }
    }
}

/// Takes the first packet off `input` and returns its payload, or `None` if it is not all there.
pub(super) fn split(input: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, Fault> {
    if input.iter().zip(MAGIC).any(|(byte, magic)| *byte != magic) {
        return Err(Fault::NotAjp);
    }
    let [_, _, high, low, ..] = input[..] else { return Ok(None) };
    let size = HEADER + usize::from(u16::from_be_bytes([high, low]));
    if size > limit {
        return Err(Fault::Oversized { size, limit });
    }
    Ok((input.len() >= size).then(|| {
        input.advance(HEADER);
        input.split_to(size - HEADER).freeze()
    }))
}

/// Returns the bytes of a request body's packet. None of them marks the end of the body, which
/// `mod_jk` sends as an empty packet and `mod_proxy_ajp` as a length of zero.
pub(super) fn body_data(payload: Bytes) -> Result<Bytes, Fault> {
    if payload.is_empty() {
        return Ok(payload);
    }
    let mut fields = Fields(payload);
    if usize::from(fields.integer()?) != fields.0.len() {
        return Err(Fault::Malformed("the body data is not as long as it says"));
    }
    Ok(fields.0)
}

/// The unread part of a payload.
pub(super) struct Fields(pub(super) Bytes);

const CUT_SHORT: Fault = Fault::Malformed("it ends in the middle of a field");

impl Fields {
    pub(super) fn byte(&mut self) -> Result<u8, Fault> {
        self.0.try_get_u8().or(Err(CUT_SHORT))
    }

    pub(super) fn integer(&mut self) -> Result<u16, Fault> {
        self.0.try_get_u16().or(Err(CUT_SHORT))
    }

    /// Reads a string. The protocol's null string is read as an empty one.
    pub(super) fn string(&mut self) -> Result<Bytes, Fault> {
        let length = self.integer()?;
        self.string_of(length)
    }

    /// Reads a string whose length has been read.
    pub(super) fn string_of(&mut self, length: u16) -> Result<Bytes, Fault> {
        if length == NULL_STRING {
            return Ok(Bytes::new());
        }
        if *self.0.get(usize::from(length)).ok_or(CUT_SHORT)? != 0 {
            return Err(Fault::Malformed("a string does not end in a zero byte"));
        }
        let string = self.0.split_to(length.into());
        self.0.advance(1);
        Ok(string)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_all<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Bytes>, Option<Fault>) {
        let (mut input, mut payloads) = (BytesMut::new(), Vec::new());
        for piece in pieces {
            input.extend_from_slice(piece);
            while let Some(outcome) = split(&mut input, 8).transpose() {
                match outcome {
                    Ok(payload) => payloads.push(payload),
                    Err(fault) => return (payloads, Some(fault)),
                }
            }
        }
        (payloads, None)
    }

    #[test]
    fn packets_are_found_however_they_are_split() {
        let cases: [(&[u8], &[&str], _); 6] = [
            (b"\x12\x34\0\x01a\x12\x34\0\0\x12\x34\0\x04full", &["a", "", "full"], None),
            (b"\x12\x34\0\x03ab", &[], None),
            (b"\x12\x34\0\x05", &[], Some(Fault::Oversized { size: 9, limit: 8 })),
            (b"\x12\x34\xff\xff", &[], Some(Fault::Oversized { size: 65_539, limit: 8 })),
            (b"G", &[], Some(Fault::NotAjp)),
            (b"\x12\x34\0\x01a\x12\x35", &["a"], Some(Fault::NotAjp)),
        ];
        for (bytes, payloads, fault) in cases {
            let expected = (payloads.iter().copied().map(Bytes::from).collect(), fault);
            let case = bytes.escape_ascii();
            assert_eq!(split_all(bytes.chunks(1)), expected, "{case} byte by byte");
            for at in 0..=bytes.len() {
                assert_eq!(split_all([&bytes[..at], &bytes[at..]]), expected, "{case} at {at}");
            }
        }
    }

    #[test]
    fn body_data_is_exactly_as_long_as_it_says() {
        let data = |payload| body_data(Bytes::from_static(payload)).ok();
        assert_eq!(data(b"\0\x02ab"), Some("ab".into()));
        assert_eq!([data(b""), data(b"\0\0")], [Some(Bytes::new()), Some(Bytes::new())]);
        assert_eq!([data(b"\0"), data(b"\0\x03ab"), data(b"\0\x01ab")], [None, None, None]);
    }
}
