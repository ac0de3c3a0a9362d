//! Turns the head of a message from one hop into that for the next.

use std::borrow::Cow;

use cofferdam_connector::hop_by_hop::{self, members};
use cofferdam_connector::server::grpc;
use cofferdam_engine::request::RequestMeta;
use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, HeaderName, HeaderValue,
    MAX_FORWARDS, TE, UPGRADE, VIA,
};
use http::uri::{InvalidUri, PathAndQuery};
use http::{HeaderMap, Method, Uri, Version, request};

use super::forwarded;
use super::screen::{Reason, Screen};
use crate::spec::ProxySpec;

/// Returns the target as it came, unless its path could be read as another than was routed.
pub(crate) fn target(uri: &Uri) -> Result<Uri, InvalidUri> {
    let path = cofferdam_router::path_to_forward(uri.path());
    if let (Cow::Borrowed(_), Some(raw)) = (&path, uri.path_and_query())
        && raw.as_str().starts_with('/')
    {
        return Ok(raw.clone().into());
    }
    let query = uri.query().into_iter().flat_map(|query| ["?", query]);
    let target: String = [&*path].into_iter().chain(query).collect();
    PathAndQuery::try_from(target).map(Uri::from)
}

/// Returns the protocols of an upgrade that may be tunnelled.
///
/// An upgrade to more HTTP is not passed on: requests inside it would go round every pool.
pub(crate) fn requested_upgrade(head: &request::Parts) -> Option<HeaderValue> {
    let protocols = head.headers.get(UPGRADE).filter(|_| head.version == Version::HTTP_11)?;
    let carries_http = |protocol: &[u8]| {
        [&b"h2"[..], b"http", b"tls"].iter().any(|name| starts_with(protocol, name))
    };
    let asked = hop_by_hop::has_option(&head.headers, "upgrade");
    (asked && !members(&head.headers, UPGRADE).any(carries_http)).then(|| protocols.clone())
}

/// `dropped` is told of each header that is not passed on for safety's sake.
pub(crate) fn prepare_request(
    head: &mut request::Parts,
    meta: &RequestMeta,
    upgrade: Option<HeaderValue>,
    spec: &ProxySpec,
    dropped: impl Fn(&HeaderName, Reason),
) {
    let is_grpc = grpc::is_call(head) && spec.speaks_http2();
    let headers = &mut head.headers;
    // RFC 9112, section 3.2.2: the authority of an absolute target overrides the Host header.
    let authority = head.uri.authority().and_then(|it| HeaderValue::from_str(it.as_str()).ok());
    let host = authority.or_else(|| headers.get(HOST).cloned()).filter(|host| !host.is_empty());
    let accepts_trailers = hop_by_hop::accepts_trailers(headers);
    let screen =
        Screen { is_trusted: meta.client.via_trusted_proxy, is_grpc, passed: &spec.passed_headers };
    let is_unsafe = |name: &_| screen.reason_to_drop(name).map(|it| dropped(name, it)).is_some();
    let has_no_length = matches!(head.method, Method::GET | Method::HEAD);
    // The listener has dealt with `Expect`, and a body that is not empty gives its own length.
    hop_by_hop::remove_with(headers, |name| {
        *name == EXPECT || has_no_length && *name == CONTENT_LENGTH || is_unsafe(name)
    });
    headers.reserve(9);
    match &host {
        Some(host) => headers.insert(HOST, host.clone()),
        None => headers.remove(HOST),
    };
    // To a script this is its web server. MediaWiki would drop its port for an `X-Forwarded-Proto`.
    if spec.root.is_some() && !meta.client.via_trusted_proxy {
        return forwarded::add_only_request_id(headers, meta);
    }
    headers.append(VIA, via(head.version));
    forwarded::add(headers, host, meta);
    set_connection(headers, upgrade, accepts_trailers);
}

fn set_connection(headers: &mut HeaderMap, upgrade: Option<HeaderValue>, accepts_trailers: bool) {
    if let Some(protocols) = upgrade {
        return set_upgrade(headers, protocols);
    }
    // Tomcat says how long it keeps a connection only to a request that says `keep-alive`.
    let mut options = const { HeaderValue::from_static("keep-alive") };
    if accepts_trailers {
        headers.insert(TE, const { HeaderValue::from_static("trailers") });
        options = const { HeaderValue::from_static("keep-alive, TE") };
    }
    headers.insert(CONNECTION, options);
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
pub(crate) fn spend_hop(head: &mut request::Parts) -> bool {
    if !matches!(head.method, Method::OPTIONS | Method::TRACE) {
        return true;
    }
    let left = head.headers.get(MAX_FORWARDS).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
    if let Some(left @ 1..) = left {
        head.headers.insert(MAX_FORWARDS, (left - 1).into());
    }
    left != Some(0)
}

pub(crate) fn prepare_response(headers: &mut HeaderMap, switches: bool) {
    let protocol = switches.then(|| headers.get(UPGRADE).cloned()).flatten();
    hop_by_hop::remove(headers);
    if let Some(protocol) = protocol {
        set_upgrade(headers, protocol);
    }
}

/// Some servers merge trailers into the headers, so they may hold nothing that a header may not.
pub(crate) fn filter_request_trailers(trailers: &mut HeaderMap) {
    hop_by_hop::remove_with(trailers, |name| {
        matches!(*name, AUTHORIZATION | CONTENT_LENGTH | EXPECT | HOST)
            || Screen::default().reason_to_drop(name).is_some()
    });
}

pub(crate) fn filter_response_trailers(trailers: &mut HeaderMap) {
    hop_by_hop::remove_with(trailers, |name| *name == CONTENT_LENGTH);
}

fn set_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, protocol);
}

/// Returns whether the request signs in its connection, and not only itself (RFC 4559).
pub(crate) fn signs_in_connection(headers: &HeaderMap) -> bool {
    headers.get_all(AUTHORIZATION).iter().any(|credentials| {
        let schemes = [&b"ntlm"[..], b"negotiate", b"nego2", b"kerberos"];
        schemes.iter().any(|scheme| starts_with(credentials.as_bytes(), scheme))
    })
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    has_media_type(headers, "text/event-stream")
}

pub(crate) fn has_media_type(headers: &HeaderMap, prefix: &str) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|it| starts_with(it.as_bytes(), prefix.as_bytes()))
}

fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
