//! Tells the upstream who the client is, in `Forwarded` and `X-Forwarded-*` alike.
//!
//! Frameworks differ in which of the two they prefer, and in which element of a list they read.
//! So the two always agree, and only one element of `Forwarded` has the host and the scheme.

use std::net::{IpAddr, SocketAddr};

use bytes::BytesMut;
use cofferdam_connector::hop_by_hop::members;
use cofferdam_engine::request::{RequestMeta, address_text};
use http::HeaderMap;
use http::header::{FORWARDED, HOST, HeaderName, HeaderValue};

use super::screen::ADDRESS_HEADERS;

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const X_FORWARDED_PORT: HeaderName = HeaderName::from_static("x-forwarded-port");
const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const X_REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// `headers` has forwarding headers only if they came from a trusted proxy.
pub(crate) fn add(headers: &mut HeaderMap, host: Option<HeaderValue>, meta: &RequestMeta) {
    let mut text = Text(BytesMut::with_capacity(192));
    let scheme = if meta.client.secure { "https" } else { "http" };
    if meta.client.via_trusted_proxy {
        add_to_reported(headers, host, scheme, meta, &mut text);
    } else {
        let peer = meta.peer.remote.ip().to_canonical();
        text.node(Some(peer)).origin(host.as_ref().map(HeaderValue::as_bytes), scheme);
        headers.insert(FORWARDED, text.finish());
        headers.insert(X_FORWARDED_FOR, text.address(peer).finish());
        headers.insert(X_FORWARDED_PROTO, HeaderValue::from_static(scheme));
        add_host(headers, host, meta, &mut text);
    }
    headers.insert(X_REQUEST_ID, text.bytes(&meta.id.text()).finish());
}

pub(crate) fn add_only_request_id(headers: &mut HeaderMap, meta: &RequestMeta) {
    headers.insert(X_REQUEST_ID, Text(BytesMut::new()).bytes(&meta.id.text()).finish());
}

/// Returns the port that the client used, from headers that are ready for the upstream.
pub(crate) fn client_port<'a>(headers: &'a HeaderMap, meta: &RequestMeta) -> &'a [u8] {
    let reported = headers.get(X_FORWARDED_PORT).map(HeaderValue::as_bytes);
    let port = reported.or_else(|| port_of(headers.get(HOST)?.as_bytes()));
    port.unwrap_or(if meta.client.secure { b"443" } else { b"80" })
}

fn add_to_reported(
    headers: &mut HeaderMap,
    host: Option<HeaderValue>,
    scheme: &'static str,
    meta: &RequestMeta,
    text: &mut Text,
) {
    let (peer, client) =
        (meta.peer.remote.ip().to_canonical(), meta.client.address.ip().to_canonical());
    drop_contradictions(headers, client);
    // A front that writes `X-Forwarded-For` passes on whatever `Forwarded` its client made up.
    if headers.contains_key(X_FORWARDED_FOR) {
        headers.remove(FORWARDED);
    }
    if !headers.contains_key(X_FORWARDED_HOST) {
        add_host(headers, reported_host(headers).or(host), meta, text);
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
    text.node(hops.next().flatten()).origin(host_with_port(headers).as_deref(), scheme);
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

fn add_host(
    headers: &mut HeaderMap,
    host: Option<HeaderValue>,
    meta: &RequestMeta,
    text: &mut Text,
) {
    let port = match host.as_ref().and_then(|host| port_of(host.as_bytes())) {
        Some(port) => text.bytes(port).finish(),
        None => HeaderValue::from_static(if meta.client.secure { "443" } else { "80" }),
    };
    headers.entry(X_FORWARDED_PORT).or_insert(port);
    if let Some(host) = host {
        headers.insert(X_FORWARDED_HOST, host);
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

    /// RFC 7239, section 6.
    fn node(&mut self, address: Option<IpAddr>) -> &mut Self {
        match address {
            Some(address) if address.is_ipv4() => self.bytes(b"for=").address(address),
            Some(address) => self.bytes(b"for=\"[").address(address).bytes(b"]\""),
            None => self.bytes(b"for=unknown"),
        }
    }

    fn origin(&mut self, host: Option<&[u8]>, scheme: &str) -> &mut Self {
        // Many parsers ignore quotes, so a host with a separator could add parameters of its own.
        let is_plain = |host: &&[u8]| !host.iter().any(|byte| b"\"\\;,= ".contains(byte));
        if let Some(host) = host.filter(is_plain) {
            self.bytes(b";host=\"").bytes(host).bytes(b"\"");
        }
        self.bytes(b";proto=").bytes(scheme.as_bytes())
    }

    fn finish(&mut self) -> HeaderValue {
        HeaderValue::from_maybe_shared(self.0.split().freeze())
            .expect("it is made of header values, addresses and numbers")
    }
}
