//! Takes the framing off a body.

use bytes::{Buf, Bytes, BytesMut};
use http::HeaderMap;
use httparse::{ParserConfig, Status};

use super::{Malformed, header_map};

/// The most bytes in a chunk's size line, and in the trailers.
const LONGEST_FRAMING: usize = 16 * 1024;
const MOST_TRAILERS: usize = 100;

/// How the rest of the body is framed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decoder {
    /// Every body ends as `Length(0)`.
    Length(u64),
    Chunked(Expected),
    UntilClose,
}

/// What comes next in a chunked body (RFC 9112, section 7.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Size,
    Data(u64),
    LineEnd,
    Trailers,
}

impl Decoder {
    pub(crate) fn chunked() -> Self {
        Self::Chunked(Expected::Size)
    }

    /// Returns how many bytes of the body are still to come, if that is known.
    pub(crate) fn remaining(self) -> Option<u64> {
        match self {
            Self::Length(left) => Some(left),
            _ => None,
        }
    }

    pub(crate) fn has_ended(self) -> bool {
        self == Self::Length(0)
    }

    /// Takes all that it can of `input`, and returns the data in it, which may be none.
    pub(crate) fn decode(
        &mut self,
        input: &mut Bytes,
        trailers: &mut Option<Box<HeaderMap>>,
    ) -> Result<Bytes, Malformed> {
        match self {
            Self::Length(left) => Ok(take(input, left)),
            Self::UntilClose => Ok(std::mem::take(input)),
            Self::Chunked(_) => self.decode_chunks(input, trailers),
        }
    }

    /// One chunk is a slice of `input`. Several are copied together.
    fn decode_chunks(
        &mut self,
        input: &mut Bytes,
        trailers: &mut Option<Box<HeaderMap>>,
    ) -> Result<Bytes, Malformed> {
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while let Self::Chunked(expected) = *self
            && !input.is_empty()
        {
            let next = match expected {
                Expected::Size => chunk_size(input)?,
                Expected::Data(mut left) => {
                    let data = take(input, &mut left);
                    if first.is_empty() && joined.is_empty() {
                        first = data;
                    } else {
                        joined.extend_from_slice(&std::mem::take(&mut first));
                        joined.extend_from_slice(&data);
                    }
                    let next = if left == 0 { Expected::LineEnd } else { Expected::Data(left) };
                    Some(Self::Chunked(next))
                }
                Expected::LineEnd => line_end(input)?,
                Expected::Trailers => trailer_section(input, trailers)?,
            };
            match next {
                Some(next) => *self = next,
                None if input.len() < LONGEST_FRAMING => break,
                None => return Err(Malformed("a chunk's size line or the trailers are too long")),
            }
        }
        Ok(if joined.is_empty() { first } else { joined.freeze() })
    }
}

fn take(input: &mut Bytes, left: &mut u64) -> Bytes {
    let count = usize::try_from(*left).map_or(input.len(), |left| left.min(input.len()));
    *left -= count as u64;
    input.split_to(count)
}

// Each of these returns the next state, or `None` if it needs more input.

fn chunk_size(input: &mut Bytes) -> Result<Option<Decoder>, Malformed> {
    // httparse reads a line with no digit as a size of 0.
    let parsed = httparse::parse_chunk_size(window(input)).ok();
    let parsed = parsed.filter(|_| input[0].is_ascii_hexdigit());
    let Status::Complete((length, size)) = parsed.ok_or(Malformed("a chunk has no size"))? else {
        return Ok(None);
    };
    check_line_ends(&input[..length])?;
    input.advance(length);
    Ok(Some(Decoder::Chunked(if size == 0 { Expected::Trailers } else { Expected::Data(size) })))
}

fn line_end(input: &mut Bytes) -> Result<Option<Decoder>, Malformed> {
    match input[..] {
        [b'\r'] => Ok(None),
        [b'\r', b'\n', ..] => {
            input.advance(2);
            Ok(Some(Decoder::chunked()))
        }
        _ => Err(Malformed("a chunk is longer than its size")),
    }
}

fn trailer_section(
    input: &mut Bytes,
    trailers: &mut Option<Box<HeaderMap>>,
) -> Result<Option<Decoder>, Malformed> {
    const STATUS_LINE: &[u8] = b"HTTP/1.1 200 OK\r\n";
    if input.starts_with(b"\r\n") {
        input.advance(2);
        return Ok(Some(Decoder::Length(0)));
    }
    let mut fields = [httparse::EMPTY_HEADER; MOST_TRAILERS];
    // Trailers follow the rules of a head, and httparse can be told those only for a whole one.
    let head = Bytes::from([STATUS_LINE, window(input)].concat());
    let (mut config, mut parsed) = (ParserConfig::default(), httparse::Response::new(&mut fields));
    config.allow_spaces_after_header_name_in_responses(true);
    let status = config.parse_response(&mut parsed, &head);
    let Status::Complete(length) = status.map_err(|_| Malformed("a trailer is invalid"))? else {
        return Ok(None);
    };
    check_line_ends(&head[..length])?;
    if !parsed.headers.is_empty() {
        *trailers = Some(Box::new(header_map(parsed.headers, &head)?));
    }
    input.advance(length - STATUS_LINE.len());
    Ok(Some(Decoder::Length(0)))
}

fn window(input: &[u8]) -> &[u8] {
    &input[..input.len().min(LONGEST_FRAMING)]
}

/// Parsers disagree on a line feed with no carriage return, and so on where the body ends.
fn check_line_ends(lines: &[u8]) -> Result<(), Malformed> {
    let are_whole = memchr::memchr_iter(b'\n', lines).all(|at| lines[..at].ends_with(b"\r"));
    are_whole.then_some(()).ok_or(Malformed("a line of a chunked body does not end in CRLF"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the data, the trailers and what is left over, if the body ends.
    fn decode_in_pieces(
        body: &[u8],
        size: usize,
    ) -> Result<Option<(Vec<u8>, usize, Bytes)>, Malformed> {
        let (mut decoder, mut input) = (Decoder::chunked(), Bytes::new());
        let (mut data, mut trailers) = (Vec::new(), None);
        for piece in body.chunks(size) {
            input = [&input, piece].concat().into();
            data.extend(decoder.decode(&mut input, &mut trailers)?);
        }
        Ok(decoder.has_ended().then(|| (data, trailers.map_or(0, |it| it.len()), input)))
    }

    #[test]
    fn a_chunked_body_reads_the_same_however_it_is_split() {
        let body = b"2;x=y\r\nab\r\nA\r\n0\r\n\r\n56789\r\n0\r\nSum: 1\r\nEnd : 2\r\n\r\nnext";
        for size in 1..=body.len() {
            let expected = (b"ab0\r\n\r\n56789".to_vec(), 2, Bytes::from("next"));
            assert_eq!(decode_in_pieces(body, size).unwrap(), Some(expected), "{size}");
        }
    }

    #[test]
    fn broken_framing_is_an_error_and_never_an_end() {
        let endless = [b"1;", &[b'x'; LONGEST_FRAMING][..]].concat();
        let overflow = b"10000000000000000\r\n";
        for body in
            [&b"\r\n\r\n"[..], b"g\r\n", b"1\r\nab\r\n", b"0\r\nx\r\n\r\n", overflow, &endless]
        {
            assert!(decode_in_pieces(body, 4096).is_err(), "{:?}", &body[..3]);
        }
        assert_eq!(decode_in_pieces(b"1\r\na\r\n0\r\n", 1).unwrap(), None);
    }
}
