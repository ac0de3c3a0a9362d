//! Turns the head of a message from one hop into that for the next.

use std::borrow::Cow;

use cofferdam_connector::hop_by_hop::{self, members};
use cofferdam_connector::server::grpc;
use cofferdam_connector::upstream::ExtraFields;
use cofferdam_engine::request::RequestMeta;
use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, HeaderName, HeaderValue,
    MAX_FORWARDS, TE, UPGRADE,
};
use http::uri::{InvalidUri, PathAndQuery};
use http::{HeaderMap, Method, Uri, Version, request};

use super::forwarded;
use super::screen::{Reason, Screen};
use crate::spec::ProxySpec;

const X_REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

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
    match host {
        Some(host) => headers.insert(HOST, host),
        None => headers.remove(HOST),
    };
    if meta.client.via_trusted_proxy || !spec.passed_headers.is_empty() {
        headers.remove(X_REQUEST_ID);
    }
    // To a script this is its web server. MediaWiki would drop its port for an `X-Forwarded-Proto`.
    if spec.root.is_some() && !meta.client.via_trusted_proxy {
        return add_request_id(meta, &mut ExtraFields::in_map(headers));
    }
    if meta.client.via_trusted_proxy {
        forwarded::add_to_reported(headers, meta);
    } else if !spec.passed_headers.is_empty() {
        forwarded::remove_descriptions(headers);
    }
    if let Some(protocols) = upgrade {
        set_upgrade(headers, protocols);
    } else if accepts_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
        headers.insert(CONNECTION, HeaderValue::from_static("keep-alive, TE"));
    }
    if spec.root.is_some() {
        add_own_hop(head.version, meta, &mut ExtraFields::in_map(headers));
    }
}

/// Adds the rest to a head that [`prepare_request`] has seen, as it is sent over HTTP.
pub(crate) fn complete_request(
    head: &request::Parts,
    meta: &RequestMeta,
    fields: &mut ExtraFields<'_>,
) {
    if !meta.client.via_trusted_proxy {
        forwarded::describe_peer(&head.headers, meta, fields);
    }
    add_own_hop(head.version, meta, fields);
    // Tomcat says how long it keeps a connection only to a request that says `keep-alive`.
    if !head.headers.contains_key(CONNECTION) {
        fields.add("Connection", &[b"keep-alive"]);
    }
}

/// RFC 9110, section 7.6.3.
fn add_own_hop(received: Version, meta: &RequestMeta, fields: &mut ExtraFields<'_>) {
    let version: &[u8] = match received {
        Version::HTTP_10 => b"1.0",
        Version::HTTP_2 => b"2",
        _ => b"1.1",
    };
    fields.add("Via", &[version, b" cofferdam"]);
    add_request_id(meta, fields);
}

fn add_request_id(meta: &RequestMeta, fields: &mut ExtraFields<'_>) {
    fields.add("X-Request-Id", &[&meta.id.text()]);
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
