//! Reads the messages that a front server sends between exchanges.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::request::Parts;
use http::uri::PathAndQuery;
use http::{Method, Request, Version};

use super::packet::Fault::{self, Malformed};
use super::packet::Fields;
use crate::server::{EscapedTarget, Limits, Peer, target};

const FORWARD_REQUEST: u8 = 2;
const SHUTDOWN: u8 = 7;
const CPING: u8 = 10;

/// In the order of their codes, from 1.
#[rustfmt::skip]
const METHODS: [&str; 27] = [
    "OPTIONS", "GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "PROPFIND", "PROPPATCH", "MKCOL",
    "COPY", "MOVE", "LOCK", "UNLOCK", "ACL", "REPORT", "VERSION-CONTROL", "CHECKIN", "CHECKOUT",
    "UNCHECKOUT", "SEARCH", "MKWORKSPACE", "UPDATE", "LABEL", "MERGE", "BASELINE-CONTROL",
    "MKACTIVITY",
];
/// The code of any other method, such as `PATCH`, whose name is then in an attribute.
const OTHER_METHOD: u8 = 0xFF;

/// In the order of their codes, from `0xA001`.
static HEADERS: [HeaderName; 14] = [
    header::ACCEPT,
    header::ACCEPT_CHARSET,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::AUTHORIZATION,
    header::CONNECTION,
    header::CONTENT_TYPE,
    header::CONTENT_LENGTH,
    header::COOKIE,
    HeaderName::from_static("cookie2"),
    header::HOST,
    header::PRAGMA,
    header::REFERER,
    header::USER_AGENT,
];

pub(super) enum Message {
    Request(Box<ForwardedRequest>),
    Ping,
    Shutdown,
}

pub(super) struct ForwardedRequest {
    pub(super) head: Parts,
    pub(super) peer: Peer,
    /// `None` if the body ends at an empty packet.
    pub(super) body_length: Option<u64>,
    pub(super) secret: Option<Bytes>,
}

pub(super) fn decode(payload: Bytes, limits: &Limits) -> Result<Message, Fault> {
    let mut fields = Fields(payload);
    match fields.byte()? {
        FORWARD_REQUEST if fields.0.len() >= limits.max_header_size => {
            Err(Fault::HeadTooLarge(limits.max_header_size))
        }
        FORWARD_REQUEST => Ok(Message::Request(Box::new(forwarded(&mut fields, limits)?))),
        CPING => Ok(Message::Ping),
        SHUTDOWN => Ok(Message::Shutdown),
        other => Err(Fault::UnknownType(other)),
    }
}

fn forwarded(fields: &mut Fields, limits: &Limits) -> Result<ForwardedRequest, Fault> {
    let (method_code, protocol, path) = (fields.byte()?, fields.string()?, fields.string()?);
    let (remote_address, _remote_name) = (fields.string()?, fields.string()?);
    let (server_name, server_port) = (fields.string()?, fields.integer()?);
    let secure = fields.byte()? != 0;
    let headers = headers(fields, limits.max_header_count)?;
    let attributes = Attributes::read(fields)?;

    let (mut head, ()) = Request::new(()).into_parts();
    head.method = method(method_code, &attributes.method)?;
    set_target(&mut head, path, attributes.query)?;
    head.version = version(&protocol);
    head.headers = with_host(headers, &server_name, server_port)?;
    let user = str::from_utf8(&attributes.user).or(Err(Malformed("the user is not UTF-8")))?;
    let peer = Peer {
        remote: SocketAddr::new(ip(&remote_address), attributes.remote_port),
        local: SocketAddr::new(ip(&attributes.local_address), server_port),
        secure,
        user: (!user.is_empty()).then(|| user.into()),
    };
    Ok(ForwardedRequest { body_length: body_length(&head)?, head, peer, secret: attributes.secret })
}

fn headers(fields: &mut Fields, limit: usize) -> Result<HeaderMap, Fault> {
    let count = usize::from(fields.integer()?);
    if count > limit {
        return Err(Fault::TooManyHeaders(limit));
    }
    let mut headers = HeaderMap::with_capacity(count.min(32));
    for _ in 0..count {
        let name = match fields.integer()? {
            code @ 0xA001..=0xA0FF => HEADERS.get(usize::from(code - 0xA001)).cloned(),
            length => HeaderName::from_bytes(&fields.string_of(length)?).ok(),
        };
        let name = name.ok_or(Malformed("a header's name is not valid"))?;
        let value = HeaderValue::from_maybe_shared(fields.string()?)
            .or(Err(Malformed("a header's value is not valid")))?;
        headers.try_append(name, value).or(Err(Fault::TooManyHeaders(headers.len())))?;
    }
    Ok(headers)
}

/// The attributes that mean something here. All others are ignored.
#[derive(Default)]
struct Attributes {
    user: Bytes,
    query: Option<Bytes>,
    secret: Option<Bytes>,
    method: Bytes,
    remote_port: u16,
    local_address: Bytes,
}

impl Attributes {
    const USER: u8 = 0x03;
    const QUERY: u8 = 0x05;
    const NAMED: u8 = 0x0A;
    const TLS_KEY_SIZE: u8 = 0x0B;
    const SECRET: u8 = 0x0C;
    const METHOD: u8 = 0x0D;
    const END: u8 = 0xFF;

    fn read(fields: &mut Fields) -> Result<Self, Fault> {
        let mut known = Self::default();
        loop {
            match fields.byte()? {
                Self::USER => known.user = fields.string()?,
                Self::QUERY => known.query = Some(fields.string()?),
                Self::SECRET => known.secret = Some(fields.string()?),
                Self::METHOD => known.method = fields.string()?,
                Self::NAMED => known.note(&fields.string()?, fields.string()?),
                Self::TLS_KEY_SIZE => drop(fields.integer()?),
                // Context, servlet path, kind of login, route, certificate, cipher and TLS session.
                0x01 | 0x02 | 0x04 | 0x06..=0x09 => drop(fields.string()?),
                Self::END => return Ok(known),
                _ => return Err(Malformed("an attribute's code is unknown")),
            }
        }
    }

    fn note(&mut self, name: &[u8], value: Bytes) {
        match name {
            b"AJP_REMOTE_PORT" => self.remote_port = parse(&value).unwrap_or(0),
            b"AJP_LOCAL_ADDR" => self.local_address = value,
            _ => {}
        }
    }
}

fn method(code: u8, stored: &[u8]) -> Result<Method, Fault> {
    let name = match code {
        OTHER_METHOD => Some(stored),
        _ => METHODS.get(usize::from(code.wrapping_sub(1))).map(|name| name.as_bytes()),
    };
    name.and_then(|name| Method::from_bytes(name).ok()).ok_or(Malformed("the method is not valid"))
}

/// httpd decodes the path, and both modules encode it again. So it is a raw target like any other.
fn set_target(head: &mut Parts, path: Bytes, query: Option<Bytes>) -> Result<(), Fault> {
    const INVALID: Fault = Malformed("the path or query is not valid in a URL");
    // The parser would move what follows a `?` to the query, and drop what follows a `#`.
    let is_path = (path.starts_with(b"/") || path == "*") && !path.contains(&b'?');
    let target = match query {
        Some(query) => [&path[..], &query].join(&b'?').into(),
        None => path,
    };
    if !is_path || target.contains(&b'#') {
        return Err(INVALID);
    }
    let parsed = PathAndQuery::from_maybe_shared(target.clone()).ok().or_else(|| {
        head.extensions.insert(EscapedTarget);
        PathAndQuery::try_from(target::escape(&target)?).ok()
    });
    head.uri = parsed.ok_or(INVALID)?.into();
    Ok(())
}

fn version(protocol: &[u8]) -> Version {
    match protocol {
        b"HTTP/1.0" => Version::HTTP_10,
        b"HTTP/2.0" => Version::HTTP_2,
        _ => Version::HTTP_11,
    }
}

/// A request with no `Host` is for the server that the front server chose.
fn with_host(mut headers: HeaderMap, name: &[u8], port: u16) -> Result<HeaderMap, Fault> {
    const INVALID: Fault = Malformed("the server's name is not valid");
    match headers.get_all(header::HOST).iter().count() {
        0 if !name.is_empty() => {
            let name = str::from_utf8(name).or(Err(INVALID))?;
            let host = match name.parse() {
                Ok(ip) => SocketAddr::new(ip, port).to_string(),
                Err(_) => format!("{name}:{port}"),
            };
            headers.insert(header::HOST, host.try_into().or(Err(INVALID))?);
        }
        0 | 1 => {}
        _ => return Err(Malformed("the request has several Host headers")),
    }
    Ok(headers)
}

/// Body packets have no type, so with an unclear length a client's body could be read as a request.
fn body_length(Parts { method, headers, .. }: &Parts) -> Result<Option<u64>, Fault> {
    let mut lengths = headers.get_all(header::CONTENT_LENGTH).iter().map(HeaderValue::as_bytes);
    let mut codings = headers.get_all(header::TRANSFER_ENCODING).iter().map(HeaderValue::as_bytes);
    match (lengths.next(), codings.next(), lengths.chain(codings).next()) {
        // With `JK_IGNORE_CL`, `mod_jk` has a body and announces none. Asking is the only way to tell.
        (None, None, _) if !method.is_safe() => Ok(None),
        (None, None, _) => Ok(Some(0)),
        (None, Some(coding), None) if coding.eq_ignore_ascii_case(b"chunked") => Ok(None),
        (Some(digits), None, None) if digits.iter().all(u8::is_ascii_digit) => {
            parse(digits).map(Some).ok_or(Malformed("the Content-Length is not valid"))
        }
        _ => Err(Malformed("Content-Length and Transfer-Encoding leave the body's end unclear")),
    }
}

/// An address that is not given is `0.0.0.0`, never the front server's, which may be trusted more.
fn ip(text: &[u8]) -> IpAddr {
    let without_zone = text.split(|byte| *byte == b'%').next();
    without_zone
        .and_then(parse::<IpAddr>)
        .map_or(Ipv4Addr::UNSPECIFIED.into(), |ip| ip.to_canonical())
}

fn parse<T: str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
