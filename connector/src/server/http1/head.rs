//! Finds where a request head ends.

use bytes::{Buf, BytesMut};
use http::StatusCode;

use crate::server::refusal::Refusal;
use crate::server::target;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\n";
/// An unfinished head is parsed only up to this size, which keeps a trickle's cost linear.
const EARLY_PARSE: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Head {
    /// The input begins with a head of this length.
    Whole(usize),
    Http2,
    /// Only empty lines, such as some clients send after a body.
    Nothing,
}

#[derive(Default)]
pub(super) struct HeadScanner {
    scanned: usize,
}

impl HeadScanner {
    /// Returns `None` if more input is needed. Each call resumes where the last one stopped.
    pub(super) fn scan(
        &mut self,
        input: &mut BytesMut,
        limit: usize,
    ) -> Result<Option<Head>, Refusal> {
        let empty_lines = input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        input.advance(empty_lines);
        if input.is_empty() {
            return Ok(Some(Head::Nothing));
        }
        if input.starts_with(HTTP2_PREFACE) {
            return Ok(Some(Head::Http2));
        }
        let allowed = &input[..input.len().min(limit)];
        if let Some(length) = after_empty_line(allowed, self.scanned) {
            return Ok(Some(Head::Whole(length)));
        }
        self.scanned = allowed.len();
        if input.len() >= limit {
            let has_request_line = allowed.contains(&b'\n');
            return Err(if has_request_line {
                let cause = format!("the request's head is larger than {limit} bytes");
                Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, cause)
            } else {
                let cause = format!("the request line is longer than {limit} bytes");
                Refusal::new(StatusCode::URI_TOO_LONG, cause)
            });
        }
        if is_not_http(input) {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "the request is not valid HTTP/1"));
        }
        Ok(None)
    }
}

/// Returns the length of `input` through its first empty line that ends at or after `from`.
fn after_empty_line(input: &[u8], from: usize) -> Option<usize> {
    let mut ends = memchr::memchr_iter(b'\n', &input[from..]).map(|at| from + at);
    ends.find(|&at| matches!(input[..at], [.., b'\n'] | [.., b'\n', b'\r'])).map(|at| at + 1)
}

/// Spares a client that speaks something else, such as TLS, the wait for the head timeout.
fn is_not_http(input: &[u8]) -> bool {
    // A target that is not UTF-8 is escaped later. A `?` is valid wherever such bytes are.
    let to_ascii = |byte: &u8| if byte.is_ascii() { *byte } else { b'?' };
    let beginning: Vec<_> = input.iter().take(EARLY_PARSE).map(to_ascii).collect();
    let parsed = httparse::Request::new(&mut [httparse::EMPTY_HEADER; 16]).parse(&beginning);
    !HTTP2_PREFACE.starts_with(input)
        && parsed.is_err_and(|error| error != httparse::Error::TooManyHeaders)
}

/// Returns the first line of `input`, or all of it if no line has ended.
pub(super) fn request_line(input: &[u8]) -> &[u8] {
    &input[..memchr::memchr2(b'\r', b'\n', input).unwrap_or(input.len())]
}

/// Returns the head with its target escaped, or `None` if that changes nothing.
pub(super) fn with_escaped_target(raw: &[u8]) -> Option<Vec<u8>> {
    let mut spaces = memchr::memchr_iter(b' ', request_line(raw));
    let (start, end) = (spaces.next()? + 1, spaces.next()?);
    Some([&raw[..start], &target::escape(&raw[start..end])?, &raw[end..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan_in_pieces<'a>(
        pieces: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Option<Head>, StatusCode> {
        let (mut scanner, mut input) = (HeadScanner::default(), BytesMut::new());
        for piece in pieces {
            input.extend_from_slice(piece);
            match scanner.scan(&mut input, 40).map_err(|refusal| refusal.status)? {
                None => {}
                Some(Head::Nothing) => scanner = HeadScanner::default(),
                head => return Ok(head),
            }
        }
        Ok(None)
    }

    #[test]
    fn a_head_is_found_however_it_is_split() {
        let cases: [(&[u8], _); 8] = [
            (b"GET / HTTP/1.1\r\nHost: a\r\n\r\nnext", Ok(Some(Head::Whole(27)))),
            (b"\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n", Ok(Some(Head::Whole(27)))),
            (b"GET / HTTP/1.0\n\n", Ok(Some(Head::Whole(16)))),
            (b"GET / HTTP/1.1\r\nHost: a\r\n", Ok(None)),
            (b"PRI * HTTP/2.0\r\n\r\nSM", Ok(Some(Head::Http2))),
            (b"\x16\x03\x01\x02", Err(StatusCode::BAD_REQUEST)),
            (
                b"GET /aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa HTTP/1.1\r\n\r\n",
                Err(StatusCode::URI_TOO_LONG),
            ),
            (
                b"GET / HTTP/1.1\r\nA: aaaaaaaaaaaaaaaaaaaaaa\r\n\r\n",
                Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE),
            ),
        ];
        for (bytes, expected) in cases {
            assert_eq!(
                scan_in_pieces(bytes.chunks(1)),
                expected,
                "{} byte by byte",
                bytes.escape_ascii()
            );
            for split in 0..bytes.len() {
                let pieces = [&bytes[..split], &bytes[split..]];
                assert_eq!(
                    scan_in_pieces(pieces.into_iter()),
                    expected,
                    "{} at {split}",
                    bytes.escape_ascii()
                );
            }
        }
    }
}
