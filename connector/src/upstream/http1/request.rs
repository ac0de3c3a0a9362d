//! Encodes a request.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::uri::{Authority, PathAndQuery};
use http::{HeaderMap, request};

use crate::header_case::{HeaderCase, encode_spelled};
use crate::http1;
use crate::upstream::request_body::RequestBody;
use crate::upstream::writer::{Framing, RequestWriter};
use crate::upstream::{AddFields, ExtraFields};

pub(super) fn writer(
    head: &request::Parts,
    extra: AddFields<'_>,
    host: &Authority,
    body: &mut RequestBody,
) -> RequestWriter {
    let mut output = http1::spare_buffer();
    encode_head(head, host, body, &mut output);
    extra(&mut ExtraFields::in_lines(&mut output));
    output.extend_from_slice(b"\r\n");
    let framing = if body.left.is_some() { Framing::Length } else { Framing::Chunks };
    RequestWriter::new(output, framing, body)
}

/// Leaves out the empty line.
fn encode_head(head: &request::Parts, host: &Authority, body: &RequestBody, out: &mut Vec<u8>) {
    let target = head.uri.path_and_query().map_or("/", PathAndQuery::as_str);
    let root = if target.starts_with('?') { "/" } else { "" };
    for part in [head.method.as_str(), " ", root, target, " HTTP/1.1\r\n"] {
        out.extend_from_slice(part.as_bytes());
    }
    let host = head.uri.authority().unwrap_or(host).as_str().as_bytes();
    let case = head.extensions.get::<HeaderCase>();
    encode_spelled(&HOST, head.headers.get(HOST).map_or(host, |it| it.as_bytes()), case, out);
    for (name, value) in &head.headers {
        if !matches!(*name, CONTENT_LENGTH | HOST | TRANSFER_ENCODING) {
            encode_spelled(name, value.as_bytes(), case, out);
        }
    }
    if let Some(length) = body.content_length(head) {
        http1::encode_length(length, case, out);
    } else if body.left.is_none() {
        encode_spelled(&TRANSFER_ENCODING, b"chunked", case, out);
    }
}

pub(crate) fn encode_chunk(chunk: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(chunk.len() + 16);
    http1::encode_chunk_size(chunk.len(), &mut out);
    out.extend_from_slice(chunk);
    out.extend_from_slice(b"\r\n");
    out.into()
}

pub(crate) fn encode_last_chunk(trailers: Option<&HeaderMap>) -> Bytes {
    let mut out = Vec::new();
    http1::encode_last_chunk(trailers.into_iter().flatten(), &mut out);
    out.into()
}
