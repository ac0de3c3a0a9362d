//! Parses a response's head, and finds how its body is framed.

use std::mem::MaybeUninit;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue, Response, StatusCode, Version, response};
use httparse::{ParserConfig, Status};

use super::invalid;
use crate::header_case::HeaderCase;
use crate::hop_by_hop::{has_option, members};
use crate::http1::{Decoder, ReasonPhrase, content_length, header_map};
use crate::upstream::{Error, MAX_HEAD_SIZE};

/// As many headers as are parsed on the stack.
const USUAL_HEADERS: usize = 64;
const MAX_HEADERS: usize = 1024;
const KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

/// Takes a head off the front of `input`, if all of it is there.
pub(super) fn parse(input: &mut Bytes) -> Result<Option<response::Parts>, Error> {
    if input.is_empty() {
        return Ok(None);
    }
    let (mut config, mut parsed) = (ParserConfig::default(), httparse::Response::new(&mut []));
    // RFC 9112, section 5.1: a proxy must remove a space before the colon.
    config.allow_spaces_after_header_name_in_responses(true);
    let (mut usual, mut many) = ([MaybeUninit::uninit(); USUAL_HEADERS], Vec::new());
    let window = &input[..input.len().min(MAX_HEAD_SIZE)];
    let mut status = config.parse_response_with_uninit_headers(&mut parsed, window, &mut usual);
    if status == Err(httparse::Error::TooManyHeaders) {
        many.resize(MAX_HEADERS, MaybeUninit::uninit());
        status = config.parse_response_with_uninit_headers(&mut parsed, window, &mut many);
    }
    let length = match status.map_err(invalid)? {
        Status::Complete(length) => length,
        Status::Partial if window.len() < MAX_HEAD_SIZE => return Ok(None),
        Status::Partial => return Err(invalid(format!("its head is over {MAX_HEAD_SIZE} bytes"))),
    };
    let mut head = convert(&parsed, input)?;
    if let Some(case) = HeaderCase::of(parsed.headers) {
        head.extensions.insert(case);
    }
    input.advance(length);
    Ok(Some(head))
}

fn convert(parsed: &httparse::Response<'_, '_>, input: &Bytes) -> Result<response::Parts, Error> {
    let mut head = Response::new(()).into_parts().0;
    head.status = StatusCode::from_u16(parsed.code.unwrap_or_default()).map_err(invalid)?;
    head.version = if parsed.version == Some(0) { Version::HTTP_10 } else { Version::HTTP_11 };
    head.headers = header_map(parsed.headers, input).map_err(invalid)?;
    let is_custom =
        |reason: &&str| !reason.is_empty() && head.status.canonical_reason() != Some(reason);
    if let Some(reason) = parsed.reason.filter(is_custom)
        && let Ok(reason) = HeaderValue::from_str(reason)
    {
        head.extensions.insert(ReasonPhrase(reason));
    }
    Ok(head)
}

/// RFC 9112, section 6.3. It leaves at most one `Content-Length`, which is true.
pub(super) fn framing(head: &mut response::Parts, is_head_request: bool) -> Result<Decoder, Error> {
    let has_no_body = has_no_body(head, is_head_request);
    if !head.headers.contains_key(TRANSFER_ENCODING) {
        let length = content_length(&mut head.headers).map_err(invalid)?;
        return Ok(
            if has_no_body { Some(0) } else { length }.map_or(Decoder::UntilClose, Decoder::Length)
        );
    }
    head.headers.remove(CONTENT_LENGTH);
    let mut codings = members(&head.headers, TRANSFER_ENCODING);
    let is_chunked = codings.next().is_some_and(|it| it.eq_ignore_ascii_case(b"chunked"));
    if has_no_body {
        Ok(Decoder::Length(0))
    } else if head.version == Version::HTTP_10 {
        Err(invalid("HTTP/1.0 has no transfer codings"))
    } else if is_chunked && codings.next().is_none() {
        Ok(Decoder::chunked())
    } else {
        // No other coding was asked for, and the header that names it stops at a proxy.
        Err(invalid("it used a transfer coding other than chunked"))
    }
}

fn has_no_body(head: &response::Parts, is_head_request: bool) -> bool {
    is_head_request || matches!(head.status.as_u16(), 101 | 204 | 304)
}

/// Returns whether only a rule says that no body follows, and no header. gunicorn 20 then sends
/// whatever the application gives it.
pub(super) fn may_get_stray_body(head: &response::Parts, is_head_request: bool) -> bool {
    has_no_body(head, is_head_request)
        && head.headers.get(CONTENT_LENGTH).is_none_or(|it| it != "0")
}

/// Returns whether the upstream may think that the response ends elsewhere than [`framing`] does.
pub(super) fn has_ambiguous_framing(head: &response::Parts) -> bool {
    head.headers.contains_key(TRANSFER_ENCODING) && head.headers.contains_key(CONTENT_LENGTH)
}

/// RFC 9112, section 9.3.
pub(super) fn keeps_alive(head: &response::Parts) -> bool {
    head.status != StatusCode::SWITCHING_PROTOCOLS
        && !has_option(&head.headers, "close")
        && (head.version == Version::HTTP_11 || has_option(&head.headers, "keep-alive"))
}

/// Returns nine tenths of the `timeout` in the server's `Keep-Alive`, so that this side closes first.
pub fn keep_alive(head: &response::Parts) -> Option<Duration> {
    let parameters = head.headers.get(KEEP_ALIVE)?.to_str().ok()?.split(',');
    let mut pairs = parameters.filter_map(|parameter| parameter.split_once('='));
    let (_, seconds) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    Some(Duration::from_secs(seconds.trim().parse().ok()?) / 10 * 9)
}
