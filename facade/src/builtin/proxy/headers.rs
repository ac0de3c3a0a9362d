//! Turns the head of a message from one hop into that for the next.

use std::fmt::{self, Write};
use std::net::IpAddr;

use bytes::BytesMut;
use http::header::{
    CONNECTION, CONTENT_LENGTH, EXPECT, FORWARDED, HOST, HeaderName, HeaderValue, MAX_FORWARDS,
    TRANSFER_ENCODING, UPGRADE, VIA,
};
use http::uri::{InvalidUri, PathAndQuery};
use http::{HeaderMap, Method, Version, request};

use crate::request::RequestState;

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const X_FORWARDED_PORT: HeaderName = HeaderName::from_static("x-forwarded-port");
const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const X_REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The path that was routed, with the session id and query that came with it.
pub(super) fn target(
    visit: &RequestState,
    head: &request::Parts,
) -> Result<PathAndQuery, InvalidUri> {
    let path = cofferdam_router::CanonicalPath::parse(
        visit.meta.target().split('?').next().unwrap_or_default(),
    )
    .expect("it was routed");
    let encoded = path.encoded();
    if let Some(raw) = head
        .uri
        .path_and_query()
        .filter(|raw| raw.as_str().starts_with('/') && raw.path() == encoded)
    {
        return Ok(raw.clone());
    }
    let session = path.session_id().into_iter().flat_map(|id| [";jsessionid=", id]);
    let query = head.uri.query().into_iter().flat_map(|query| ["?", query]);
    [&*encoded].into_iter().chain(session).chain(query).collect::<String>().try_into()
}

/// Returns whether the request asks for an upgrade that may be tunnelled.
pub(super) fn prepare_request(head: &mut request::Parts, visit: &RequestState) -> bool {
    let headers = &mut head.headers;
    let upgrade = (head.version == Version::HTTP_11).then(|| requested_upgrade(headers)).flatten();
    // RFC 9112, section 3.2.2: the authority of an absolute target overrides the Host header.
    let authority = head.uri.authority().and_then(|it| HeaderValue::from_str(it.as_str()).ok());
    let host = authority.or_else(|| headers.get(HOST).cloned()).filter(|host| !host.is_empty());
    let trusted = visit.meta.client.via_trusted_proxy;
    // The body gives its own length, and the listener has dealt with `Expect`.
    let is_ours = |name: &HeaderName| matches!(*name, CONTENT_LENGTH | EXPECT | HOST);
    drop_hop_by_hop(headers, |name| is_ours(name) || is_unbelievable(name.as_str(), trusted));
    headers.reserve(9);
    headers.append(VIA, via(head.version));
    if let Some(host) = &host {
        headers.insert(HOST, host.clone());
    }
    add_forwarding(headers, host, visit);
    upgrade.map(|protocol| set_upgrade(headers, protocol)).is_some()
}

/// RFC 9110, section 7.6.3.
fn via(received: Version) -> HeaderValue {
    match received {
        Version::HTTP_10 => const { HeaderValue::from_static("1.0 cofferdam") },
        Version::HTTP_2 => const { HeaderValue::from_static("2 cofferdam") },
        _ => const { HeaderValue::from_static("1.1 cofferdam") },
    }
}

/// Counts this hop against `Max-Forwards` (RFC 9110, section 7.6.2). Returns false if none is left.
pub(super) fn spend_hop(method: &Method, headers: &mut HeaderMap) -> bool {
    let counted = matches!(*method, Method::OPTIONS | Method::TRACE);
    let left = counted.then(|| headers.get(MAX_FORWARDS)?.to_str().ok()?.parse::<u64>().ok());
    if let Some(left @ 1..) = left.flatten() {
        headers.insert(MAX_FORWARDS, (left - 1).into());
    }
    left != Some(Some(0))
}

/// No other coding was asked for, and the header that names it would stop here.
pub(super) fn has_foreign_coding(headers: &HeaderMap) -> bool {
    members(headers, TRANSFER_ENCODING).any(|coding| !coding.eq_ignore_ascii_case(b"chunked"))
}

pub(super) fn prepare_response(headers: &mut HeaderMap, switches: bool) {
    let protocol = switches.then(|| headers.get(UPGRADE).cloned()).flatten();
    drop_hop_by_hop(headers, |_| false);
    protocol.into_iter().for_each(|protocol| set_upgrade(headers, protocol));
}

fn set_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, protocol);
}

fn members(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter();
    values.flat_map(|value| value.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

/// An upgrade to more HTTP is not passed on: requests inside it would go round every pool.
fn requested_upgrade(headers: &HeaderMap) -> Option<HeaderValue> {
    let protocols = headers.get(UPGRADE)?;
    let carries_http = |protocol: &[u8]| {
        let protocol = protocol.to_ascii_lowercase();
        [&b"h2"[..], b"http", b"tls"].iter().any(|name| protocol.starts_with(name))
    };
    let asked = members(headers, CONNECTION).any(|option| option.eq_ignore_ascii_case(b"upgrade"));
    (asked && !members(headers, UPGRADE).any(carries_http)).then(|| protocols.clone())
}

/// RFC 9110, section 7.6.1. It drops what `also` picks too.
fn drop_hop_by_hop(headers: &mut HeaderMap, also: impl Fn(&HeaderName) -> bool) {
    let listed = members(headers, CONNECTION).filter(|it| !it.eq_ignore_ascii_case(b"keep-alive"));
    let mut names: Vec<_> = listed.filter_map(|name| HeaderName::from_bytes(name).ok()).collect();
    names.extend(headers.keys().filter(|name| is_hop_by_hop(name.as_str()) || also(name)).cloned());
    names.iter().for_each(|name| drop(headers.remove(name)));
}

fn is_hop_by_hop(name: &str) -> bool {
    matches!(
        name,
        "connection"
            | "http2-settings"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "trailer"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// CGI and its heirs read `_` as `-`, and a `Proxy` header as the variable `HTTP_PROXY`.
fn is_unbelievable(name: &str, trusted: bool) -> bool {
    let tells_of_client = |name: &str| {
        name.starts_with("x-forwarded-")
            || matches!(name, "forwarded" | "x-real-ip" | "x-request-id")
    };
    match name.contains('_') {
        true => tells_of_client(&name.replace('_', "-")),
        false => name == "proxy" || !trusted && tells_of_client(name),
    }
}

/// What a trusted proxy said is still there, and is kept or added to.
fn add_forwarding(headers: &mut HeaderMap, host: Option<HeaderValue>, visit: &RequestState) {
    let (meta, mut text) = (&visit.meta, Text(BytesMut::with_capacity(192)));
    let (peer, client) = (meta.peer.remote.ip().to_canonical(), meta.client.address.ip());
    let scheme = |secure| if secure { "https" } else { "http" };
    let host_text = host.as_ref().and_then(|host| host.to_str().ok());

    if !text.continue_list(headers, X_FORWARDED_FOR) && client.to_canonical() != peer {
        text.add(format_args!("{client}, "));
    }
    headers.insert(X_FORWARDED_FOR, text.add(format_args!("{peer}")).finish());

    text.continue_list(headers, FORWARDED);
    match peer {
        IpAddr::V4(peer) => text.add(format_args!("for={peer}")),
        IpAddr::V6(peer) => text.add(format_args!("for=\"[{peer}]\"")),
    };
    // Routing has refused any host that holds a quote or a backslash.
    host_text.into_iter().for_each(|host| _ = text.add(format_args!(";host=\"{host}\"")));
    text.add(format_args!(";proto={}", scheme(meta.peer.secure)));
    headers.insert(FORWARDED, text.finish());

    headers.insert(X_REQUEST_ID, text.add(format_args!("{}", meta.id)).finish());
    headers
        .entry(X_FORWARDED_PROTO)
        .or_insert(HeaderValue::from_static(scheme(meta.client.secure)));
    if !headers.contains_key(X_FORWARDED_HOST) {
        let given = host_text.and_then(|host| host.rsplit_once(':')?.1.parse().ok());
        let port: u16 = given.unwrap_or(if meta.client.secure { 443 } else { 80 });
        headers.entry(X_FORWARDED_PORT).or_insert(text.add(format_args!("{port}")).finish());
        headers.extend(host.map(|host| (X_FORWARDED_HOST, host)));
    }
}

/// Builds header values, which share one allocation.
struct Text(BytesMut);

impl Text {
    /// Begins with the members that `name` has. Returns whether it has any.
    fn continue_list(&mut self, headers: &HeaderMap, name: HeaderName) -> bool {
        for value in headers.get_all(name) {
            self.0.extend_from_slice(value.as_bytes());
            self.0.extend_from_slice(b", ");
        }
        !self.0.is_empty()
    }

    fn add(&mut self, text: fmt::Arguments<'_>) -> &mut Self {
        self.0.write_fmt(text).expect("the buffer grows");
        self
    }

    fn finish(&mut self) -> HeaderValue {
        HeaderValue::from_maybe_shared(self.0.split().freeze())
            .expect("it is made of header values, addresses and numbers")
    }
}
