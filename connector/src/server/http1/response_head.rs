//! Decides how a response is framed, and encodes its head.

use http::header::{
    CONNECTION, CONTENT_LENGTH, DATE, HeaderName, HeaderValue, TRAILER, TRANSFER_ENCODING,
};
use http::{StatusCode, response};
use http_body::Body as _;

use super::request::RequestKind;
use crate::header_case::{HeaderCase, encode_field, encode_spelled};
use crate::http1::{ReasonPhrase, content_length, encode_length};
use crate::server::date::date;
use crate::{Body, hop_by_hop};

/// How the client finds the end of the body (RFC 9112, section 6.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    Length(u64),
    Chunked { has_trailers: bool },
    UntilClose,
}

/// Returns how the body is framed, and whether the connection stays open after it.
pub(super) fn encode(
    head: &mut response::Parts,
    body: &Body,
    request: RequestKind,
    out: &mut Vec<u8>,
) -> (Framing, bool) {
    let switches = head.status == StatusCode::SWITCHING_PROTOCOLS;
    let has_content = !matches!(head.status.as_u16(), 101 | 204 | 304);
    // An answer to `HEAD` may have no body, and say in its header how long that would be.
    let length = body.length().filter(|length| *length > 0 || !request.is_head);
    let length = length.or_else(|| content_length(&mut head.headers).ok().flatten());
    let framing = if !has_content || request.is_head {
        Framing::Length(0)
    } else if request.accepts_trailers && announce_trailers(head, body) {
        Framing::Chunked { has_trailers: true }
    } else if let Some(length) = length {
        Framing::Length(length)
    } else if request.is_http_10 {
        Framing::UntilClose
    } else {
        Framing::Chunked { has_trailers: false }
    };
    let is_chunked = matches!(framing, Framing::Chunked { .. });
    let keeps_alive = request.keeps_alive
        && !switches
        && framing != Framing::UntilClose
        && !hop_by_hop::has_option(&head.headers, "close");

    encode_status(head, request.is_http_10, out);
    let (case, mut has_date) = (head.extensions.get::<HeaderCase>(), false);
    for (name, value) in &head.headers {
        has_date |= name == DATE;
        let is_passed = match *name {
            CONTENT_LENGTH | TRANSFER_ENCODING => false,
            CONNECTION => switches || keeps_alive && !request.is_http_10,
            TRAILER => is_chunked,
            _ => true,
        };
        if is_passed {
            encode_spelled(name, value.as_bytes(), case, out);
        }
    }
    if !keeps_alive && !switches {
        encode_field(&CONNECTION, b"close", out);
    } else if keeps_alive && request.is_http_10 {
        encode_field(&CONNECTION, b"keep-alive", out);
    }
    if is_chunked {
        encode_spelled(&TRANSFER_ENCODING, b"chunked", case, out);
    } else if let Some(length) = length.filter(|_| has_content) {
        encode_length(length, case, out);
    }
    if !has_date {
        encode_field(&DATE, date().as_bytes(), out);
    }
    out.extend_from_slice(b"\r\n");
    (framing, keeps_alive)
}

pub(super) fn encode_interim(head: &response::Parts, out: &mut Vec<u8>) {
    encode_status(head, false, out);
    for (name, value) in &head.headers {
        encode_field(name, value.as_bytes(), out);
    }
    out.extend_from_slice(b"\r\n");
}

fn encode_status(head: &response::Parts, is_http_10: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if is_http_10 { b"HTTP/1.0 " } else { b"HTTP/1.1 " });
    out.extend_from_slice(head.status.as_str().as_bytes());
    out.push(b' ');
    out.extend_from_slice(match head.extensions.get() {
        Some(ReasonPhrase(reason)) => reason.as_bytes(),
        None => head.status.canonical_reason().unwrap_or_default().as_bytes(),
    });
    out.extend_from_slice(b"\r\n");
}

/// Names the trailers that are at hand in a `Trailer` header, and returns whether any may follow.
fn announce_trailers(head: &mut response::Parts, body: &Body) -> bool {
    if let Some(trailers) = body.trailers() {
        let names = trailers.keys().map(HeaderName::as_str).collect::<Vec<_>>().join(", ");
        let names = HeaderValue::try_from(names).expect("header names are valid in a value");
        head.headers.entry(TRAILER).or_insert(names);
    }
    !body.is_end_stream() && (body.length().is_none() || head.headers.contains_key(TRAILER))
}
