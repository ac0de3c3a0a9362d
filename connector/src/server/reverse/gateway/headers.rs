//! What changes in a message as it crosses the gateway.

use http::header::{CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Request, Uri, Version};

use crate::server::Peer;
use crate::server::reverse::wire::{self, PEER};
use crate::{Body, hop_by_hop};

/// Host, framing and peer are set last, so that nothing a client sends can remove or forge them.
pub(super) fn for_engine(head: Parts, body: Body, peer: &Peer) -> Request<Body> {
    let Parts { method, mut uri, version, mut headers, extensions, .. } = head;
    let mut host = headers.remove(HOST);
    if version == Version::HTTP_2 {
        host = uri.authority().and_then(|it| it.as_str().try_into().ok()).or(host);
        uri = uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    }
    let had_length = headers.remove(CONTENT_LENGTH).is_some();
    let accepts_trailers = hop_by_hop::accepts_trailers(&headers);
    hop_by_hop::remove(&mut headers);
    if accepts_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    headers.remove(EXPECT);
    match body.length().filter(|_| body.trailers().is_none()) {
        Some(0) if !had_length => None,
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    let own_address = || peer.local.to_string().try_into().expect("an address is ASCII");
    headers.insert(HOST, host.unwrap_or_else(own_address));
    headers.insert(PEER, wire::encode_peer(peer));
    let mut request = Request::new(body.edit_trailers(hop_by_hop::remove));
    // They hold the spelling of the header names.
    *request.extensions_mut() = extensions;
    (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
    request
}
