//! Parses a request's head, and finds how its body is framed.

use std::mem::MaybeUninit;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::request::Parts;
use http::{Method, Request, StatusCode, Uri, Version};

use super::head;
use crate::header_case::HeaderCase;
use crate::hop_by_hop::{self, members};
use crate::http1::{Decoder, content_length, header_map};
use crate::server::EscapedTarget;
use crate::server::refusal::Refusal;

/// As many headers as are parsed on the stack.
const USUAL_HEADERS: usize = 100;
/// A `HeaderMap` holds no more.
const MOST_HEADERS: usize = 16_384;
/// A `Uri` holds no longer one.
const LONGEST_TARGET: usize = u16::MAX as usize - 1;

/// All that the framing of a response depends on in its request.
#[derive(Clone, Copy, Default)]
pub(super) struct RequestKind {
    pub(super) is_head: bool,
    pub(super) is_http_10: bool,
    pub(super) keeps_alive: bool,
    pub(super) accepts_trailers: bool,
}

impl RequestKind {
    pub(super) fn of(head: &Parts) -> Self {
        let is_http_10 = head.version == Version::HTTP_10;
        let has_option = |option| hop_by_hop::has_option(&head.headers, option);
        Self {
            is_head: head.method == Method::HEAD,
            is_http_10,
            // What follows a `CONNECT` may be meant for a tunnel.
            keeps_alive: head.method != Method::CONNECT
                && !has_option("close")
                && (!is_http_10 || has_option("keep-alive")),
            accepts_trailers: !is_http_10 && hop_by_hop::accepts_trailers(&head.headers),
        }
    }
}

/// Parses `raw`, which is one whole head. A target that no `Uri` can hold is escaped.
pub(super) fn parse(
    raw: &Bytes,
    most_headers: usize,
    keeps_case: bool,
) -> Result<(Parts, Decoder), Refusal> {
    let mut head = parse_as_is(raw, most_headers, keeps_case).or_else(|refusal| {
        let escaped = head::with_escaped_target(raw).ok_or(refusal)?;
        let mut head = parse_as_is(&escaped.into(), most_headers, keeps_case)?;
        head.extensions.insert(EscapedTarget);
        Ok(head)
    })?;
    let decoder = framing(&mut head)?;
    check_host(&head)?;
    Ok((head, decoder))
}

fn parse_as_is(raw: &Bytes, most_headers: usize, keeps_case: bool) -> Result<Parts, Refusal> {
    let (mut usual, mut many) = ([MaybeUninit::uninit(); USUAL_HEADERS], Vec::new());
    let fields = usual.get_mut(..most_headers).unwrap_or_else(|| {
        let lines = memchr::memchr_iter(b'\n', raw).count();
        many.resize(lines.min(most_headers).min(MOST_HEADERS), MaybeUninit::uninit());
        &mut many
    });
    let mut parsed = httparse::Request::new(&mut []);
    let (method, target) = match parsed.parse_with_uninit_headers(raw, fields) {
        Ok(status) if status == httparse::Status::Complete(raw.len()) => {
            (parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default())
        }
        Ok(_) => return Err(malformed("its head ends too early")),
        Err(httparse::Error::TooManyHeaders) => {
            let cause = format!("the request has more than {most_headers} headers");
            return Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, cause));
        }
        Err(error) => return Err(malformed(error)),
    };
    if target.len() > LONGEST_TARGET {
        return Err(Refusal::new(StatusCode::URI_TOO_LONG, "the request's target is too long"));
    }
    let mut head = Request::new(()).into_parts().0;
    head.method = Method::from_bytes(method.as_bytes()).map_err(malformed)?;
    head.uri = Uri::from_maybe_shared(raw.slice_ref(target.as_bytes())).map_err(malformed)?;
    head.version = if parsed.version == Some(0) { Version::HTTP_10 } else { Version::HTTP_11 };
    head.headers = header_map(parsed.headers, raw).map_err(malformed)?;
    if keeps_case && let Some(case) = HeaderCase::of(parsed.headers) {
        head.extensions.insert(case);
    }
    Ok(head)
}

/// RFC 9112, sections 6.1 and 6.3. Whatever two parsers could read differently is refused.
fn framing(head: &mut Parts) -> Result<Decoder, Refusal> {
    if !head.headers.contains_key(TRANSFER_ENCODING) {
        let length = content_length(&mut head.headers).map_err(malformed)?;
        return Ok(Decoder::Length(length.unwrap_or(0)));
    }
    let codings = || members(&head.headers, TRANSFER_ENCODING);
    if head.version == Version::HTTP_10 {
        Err(malformed("HTTP/1.0 has no transfer codings"))
    } else if head.headers.contains_key(CONTENT_LENGTH) {
        Err(malformed("it has both Content-Length and Transfer-Encoding"))
    } else if !codings().last().is_some_and(|it| it.eq_ignore_ascii_case(b"chunked")) {
        Err(malformed("its last transfer coding is not chunked"))
    } else if codings().count() > 1 {
        let cause = "the only transfer coding supported is chunked";
        Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, cause))
    } else {
        Ok(Decoder::chunked())
    }
}

/// RFC 9112, section 3.2.
fn check_host(head: &Parts) -> Result<(), Refusal> {
    let cause = match head.headers.get_all(HOST).iter().count() {
        0 if head.version == Version::HTTP_11 => "the request has no Host header",
        0 | 1 => return Ok(()),
        _ => "the request has several Host headers",
    };
    Err(Refusal::new(StatusCode::BAD_REQUEST, cause))
}

fn malformed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, format!("the request is malformed: {cause}"))
}
