//! What changes in a message as it crosses the gateway.

use http::header::{
    CONNECTION, CONTENT_LENGTH, EXPECT, HOST, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, TRAILER,
    TRANSFER_ENCODING, UPGRADE,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri, Version};

use crate::Body;
use crate::server::Peer;
use crate::server::reverse::wire::{self, PEER};

/// RFC 9110, section 7.6.1. `Trailer` goes too, because trailers are not passed on.
static HOP_BY_HOP: [HeaderName; 9] = [
    CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION,
    TE,
    TRAILER,
    TRANSFER_ENCODING,
    UPGRADE,
];

pub(super) fn connection_options(headers: &HeaderMap) -> impl Iterator<Item = HeaderName> {
    let lists = headers.get_all(CONNECTION).into_iter().map(HeaderValue::as_bytes);
    let options = lists.flat_map(|list| list.split(|byte| *byte == b','));
    options.filter_map(|option| HeaderName::from_bytes(option.trim_ascii()).ok())
}

pub(super) fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let named: Vec<_> = connection_options(headers).collect();
    for name in named.iter().chain(&HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// Host, framing and peer are set last, so that nothing a client sends can remove or forge them.
pub(super) fn for_engine(head: Parts, body: Body, peer: &Peer) -> Request<Body> {
    let Parts { method, mut uri, version, mut headers, .. } = head;
    let mut host = headers.remove(HOST);
    if version == Version::HTTP_2 {
        host = uri.authority().and_then(|it| it.as_str().try_into().ok()).or(host);
        uri = uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    }
    let had_length = headers.remove(CONTENT_LENGTH).is_some();
    drop_hop_by_hop(&mut headers);
    headers.remove(EXPECT);
    match body.length() {
        Some(0) if !had_length => None,
        Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
        None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    let own_address = || peer.local.to_string().try_into().expect("an address is ASCII");
    headers.insert(HOST, host.unwrap_or_else(own_address));
    headers.insert(PEER, wire::encode_peer(peer));
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
    request
}
