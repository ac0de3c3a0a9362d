//! Tells the upstream who the client is, in `Forwarded` and `X-Forwarded-*` alike.
//!
//! Frameworks differ in which of the two they prefer, and in which element of a list they read.
//! So the two always agree, and only one element of `Forwarded` has the host and the scheme.

use std::net::{IpAddr, SocketAddr};

use bytes::BytesMut;
use cofferdam_connector::hop_by_hop::members;
use cofferdam_connector::upstream::ExtraFields;
use cofferdam_engine::request::{RequestMeta, address_text};
use http::HeaderMap;
use http::header::{FORWARDED, HOST, HeaderName, HeaderValue};

use super::screen::ADDRESS_HEADERS;

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const X_FORWARDED_PORT: HeaderName = HeaderName::from_static("x-forwarded-port");
const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// Describes a client that is the peer itself. `headers` are ready for the upstream.
pub(crate) fn describe_peer(headers: &HeaderMap, meta: &RequestMeta, fields: &mut ExtraFields<'_>) {
    let (peer, host) =
        (meta.peer.remote.ip().to_canonical(), headers.get(HOST).map(HeaderValue::as_bytes));
    let (address, scheme) = (address_text(peer), scheme(meta).as_bytes());
    let ([a, b, c], [d, e, f, g]) = (node(Some((peer, &address))), origin(host, scheme));
    fields.add("Forwarded", &[a, b, c, d, e, f, g]);
    fields.add("X-Forwarded-For", &[&address]);
    fields.add("X-Forwarded-Proto", &[scheme]);
    if !headers.contains_key(X_FORWARDED_PORT) {
        fields.add("X-Forwarded-Port", &[port(host, meta)]);
    }
    if let Some(host) = host {
        fields.add("X-Forwarded-Host", &[host]);
    }
}

/// Removes what [`describe_peer`] replaces, if the operator has let it pass.
pub(crate) fn remove_descriptions(headers: &mut HeaderMap) {
    for name in [FORWARDED, X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO] {
        headers.remove(name);
    }
}

/// Returns the port that the client used, from headers that are ready for the upstream.
pub(crate) fn client_port<'a>(headers: &'a HeaderMap, meta: &RequestMeta) -> &'a [u8] {
    let reported = headers.get(X_FORWARDED_PORT).map(HeaderValue::as_bytes);
    reported.unwrap_or_else(|| port(headers.get(HOST).map(HeaderValue::as_bytes), meta))
}

/// Adds the peer to what it has reported, since it is a trusted proxy.
pub(crate) fn add_to_reported(headers: &mut HeaderMap, meta: &RequestMeta) {
    let (text, scheme) = (&mut Text(BytesMut::with_capacity(192)), scheme(meta));
    let (peer, client) =
        (meta.peer.remote.ip().to_canonical(), meta.client.address.ip().to_canonical());
    drop_contradictions(headers, client);
    // A front that writes `X-Forwarded-For` passes on whatever `Forwarded` its client made up.
    if headers.contains_key(X_FORWARDED_FOR) {
        headers.remove(FORWARDED);
    }
    if !headers.contains_key(X_FORWARDED_HOST) {
        let host = reported_host(headers).or_else(|| headers.get(HOST).cloned());
        let port = text.bytes(port(host.as_ref().map(HeaderValue::as_bytes), meta)).finish();
        headers.entry(X_FORWARDED_PORT).or_insert(port);
        headers.extend(host.map(|host| (X_FORWARDED_HOST, host)));
    }
    headers.entry(X_FORWARDED_PROTO).or_insert(HeaderValue::from_static(scheme));

    // The client is the nearest hop that is not trusted. It may have made up all before it.
    let hops = members(headers, X_FORWARDED_FOR).enumerate();
    let start = hops.filter(|(_, hop)| parse_address(hop) == Some(client)).last();
    for member in members(headers, X_FORWARDED_FOR).skip(start.map_or(usize::MAX, |it| it.0)) {
        text.bytes(member).bytes(b", ");
    }
    if text.0.is_empty() && client != peer {
        text.address(client).bytes(b", ");
    }
    headers.insert(X_FORWARDED_FOR, text.address(peer).finish());

    let mut hops = members(headers, X_FORWARDED_FOR).map(parse_address);
    text.node(hops.next().flatten())
        .parts(origin(host_with_port(headers).as_deref(), scheme.as_bytes()));
    for hop in hops {
        text.bytes(b", ").node(hop);
    }
    headers.insert(FORWARDED, text.finish());
}

/// Removes what a client can send through a front server that only adds headers of its own.
fn drop_contradictions(headers: &mut HeaderMap, client: IpAddr) {
    if headers.contains_key(X_FORWARDED_FOR) || headers.contains_key(FORWARDED) {
        for name in ADDRESS_HEADERS {
            if headers.get_all(name).iter().any(|it| parse_address(it.as_bytes()) != Some(client)) {
                headers.remove(name);
            }
        }
    }
    // Most applications read the first member of these, but only the last is the front's.
    for name in [X_FORWARDED_HOST, X_FORWARDED_PORT, X_FORWARDED_PROTO] {
        let last = members(headers, name.clone()).skip(1).last().map(HeaderValue::from_bytes);
        if let Some(Ok(last)) = last {
            headers.insert(name, last);
        }
    }
}

fn scheme(meta: &RequestMeta) -> &'static str {
    if meta.client.secure { "https" } else { "http" }
}

fn port<'a>(host: Option<&'a [u8]>, meta: &RequestMeta) -> &'a [u8] {
    host.and_then(port_of).unwrap_or(if meta.client.secure { b"443" } else { b"80" })
}

/// Returns the parts of `for` (RFC 7239, section 6), from an address and its text.
fn node(address: Option<(IpAddr, &[u8])>) -> [&[u8]; 3] {
    match address {
        Some((IpAddr::V4(_), text)) => [b"for=", text, b""],
        Some((IpAddr::V6(_), text)) => [b"for=\"[", text, b"]\""],
        None => [b"for=unknown", b"", b""],
    }
}

/// Returns the parts of `host` and `proto`.
fn origin<'a>(host: Option<&'a [u8]>, scheme: &'a [u8]) -> [&'a [u8]; 4] {
    // Many parsers ignore quotes, so a host with a separator could add parameters of its own.
    let is_separator = |byte: &u8| matches!(byte, b'"' | b'\\' | b';' | b',' | b'=' | b' ');
    match host.filter(|host| !host.iter().any(is_separator)) {
        Some(host) => [b";host=\"", host, b"\";proto=", scheme],
        None => [b"", b"", b";proto=", scheme],
    }
}

/// Returns the `host` in the nearest element of `Forwarded`.
fn reported_host(headers: &HeaderMap) -> Option<HeaderValue> {
    let nearest = str::from_utf8(members(headers, FORWARDED).last()?).ok()?;
    let mut pairs = nearest.split(';').filter_map(|pair| pair.trim().split_once('='));
    let (_, host) = pairs.find(|(name, _)| name.eq_ignore_ascii_case("host"))?;
    HeaderValue::from_str(host.trim_matches('"')).ok()
}

/// Joins `X-Forwarded-Host` and `X-Forwarded-Port`, since `Forwarded` has one value for both.
fn host_with_port(headers: &HeaderMap) -> Option<Vec<u8>> {
    let host = members(headers, X_FORWARDED_HOST).last()?;
    Some(match members(headers, X_FORWARDED_PORT).last() {
        Some(port) if port_of(host).is_none() && !matches!(port, b"80" | b"443") => {
            [host, b":", port].concat()
        }
        _ => host.to_vec(),
    })
}

fn port_of(host: &[u8]) -> Option<&[u8]> {
    let port = &host[host.iter().rposition(|byte| *byte == b':')? + 1..];
    (!port.is_empty() && port.iter().all(u8::is_ascii_digit)).then_some(port)
}

fn parse_address(member: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(member).ok()?;
    let with_port = || text.parse().ok().map(|it: SocketAddr| it.ip());
    text.trim_matches(['[', ']']).parse().ok().or_else(with_port).map(|it| it.to_canonical())
}

/// Builds header values, which share one allocation.
struct Text(BytesMut);

impl Text {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn address(&mut self, address: IpAddr) -> &mut Self {
        self.bytes(&address_text(address))
    }

    fn parts<const N: usize>(&mut self, parts: [&[u8]; N]) -> &mut Self {
        parts.into_iter().fold(self, Self::bytes)
    }

    fn node(&mut self, address: Option<IpAddr>) -> &mut Self {
        let text = address.map(address_text);
        self.parts(node(address.zip(text.as_deref())))
    }

    fn finish(&mut self) -> HeaderValue {
        HeaderValue::from_maybe_shared(self.0.split().freeze())
            .expect("it is made of header values, addresses and numbers")
    }
}
