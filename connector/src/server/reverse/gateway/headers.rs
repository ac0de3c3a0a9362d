//! What changes in a message as it crosses the gateway.

use http::header::{EXPECT, HOST, TE};
use http::request::Parts;
use http::{HeaderValue, Request};

use crate::server::Peer;
use crate::server::reverse::wire::{self, PEER};
use crate::{Body, hop_by_hop};

/// Host and peer are set last, so that nothing a client sends can remove or forge them.
///
/// Forwarding headers pass, since only the engine knows whether it trusts the peer.
pub(super) fn for_engine(mut head: Parts, body: Body, peer: &Peer) -> Request<Body> {
    let headers = &mut head.headers;
    // RFC 9112, section 3.2.2: the authority of an absolute target overrides the Host header.
    let host = head.uri.authority().and_then(|it| it.as_str().try_into().ok());
    let host = host.or_else(|| headers.remove(HOST));
    let accepts_trailers = hop_by_hop::accepts_trailers(headers);
    hop_by_hop::remove_with(headers, |name| name == EXPECT);
    if accepts_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    let own_address = || peer.local.to_string().try_into().expect("an address is ASCII");
    headers.insert(HOST, host.unwrap_or_else(own_address));
    headers.insert(PEER, wire::encode_peer(peer));
    Request::from_parts(head, body.edit_trailers(hop_by_hop::remove))
}
