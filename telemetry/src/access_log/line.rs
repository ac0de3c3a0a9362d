//! One line of the access log, in either form. Nothing that a client sent can end a field or a line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cofferdam_connector::server::RefusedRequest;
use cofferdam_engine::request::{Finished, RequestId, address_text};
use http::{StatusCode, Version};
use serde::{Serialize, Serializer};
use time::UtcDateTime;

use super::route_names::route_of;

/// Its fields are the keys of the JSON form.
#[derive(Serialize)]
pub(crate) struct Line<'a> {
    #[serde(serialize_with = "as_timestamp")]
    time: SystemTime,
    client: IpAddr,
    user: Option<&'a str>,
    method: RawText<'a>,
    host: Option<&'a str>,
    target: RawText<'a>,
    protocol: RawText<'a>,
    status: u16,
    bytes: u64,
    complete: bool,
    referer: Option<RawText<'a>>,
    user_agent: Option<RawText<'a>>,
    pool: Option<&'a str>,
    queue_wait_us: u64,
    duration_us: u64,
    #[serde(serialize_with = "as_text")]
    request_id: &'a RequestId,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_optional_text")]
    upstream: Option<Arc<str>>,
    /// Why the server refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_optional_text")]
    route: Option<Arc<str>>,
}

/// Bytes that a client sent, which need not be UTF-8.
struct RawText<'a>(Cow<'a, [u8]>);

impl<'a> RawText<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self(text.into())
    }

    fn or_dash(text: &'a [u8]) -> Self {
        Self::new(if text.is_empty() { b"-" } else { text })
    }
}

impl Serialize for RawText<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let text: Cow<'_, str> = String::from_utf8_lossy(&self.0);
        to.serialize_str(&text)
    }
}

impl<'a> Line<'a> {
    pub(crate) fn of_finished(request: &Finished<'a>, status: Option<StatusCode>) -> Self {
        let (meta, state) = (request.meta, request.state);
        let [referer, user_agent] = meta.referer_and_user_agent().map(|it| it.map(RawText::new));
        let duration = request.timing.finished - meta.at;
        Self {
            time: SystemTime::now() - duration,
            client: meta.client.address.ip(),
            user: meta.peer.user.as_deref(),
            method: RawText::new(meta.method.as_str().as_bytes()),
            host: state.map(|state| state.route.host()),
            target: RawText::or_dash(meta.target().as_bytes()),
            protocol: RawText::new(protocol_name(meta.version)),
            status: status.map_or(Finished::CLIENT_LEFT, |status| status.as_u16()),
            bytes: if status.is_some() { request.delivery.bytes } else { 0 },
            complete: request.delivery.complete && status.is_some(),
            referer,
            user_agent,
            pool: state.map(|state| state.route.bulkhead.id()),
            queue_wait_us: micros(request.timing.queue_wait),
            duration_us: micros(duration),
            request_id: &meta.id,
            upstream: state.and_then(|state| state.upstream()),
            refused: request.refusal.map(|refusal| refusal.label()),
            route: state.and_then(route_of),
        }
    }

    pub(crate) fn of_refused(request: &RefusedRequest<'a>, request_id: &'a RequestId) -> Self {
        let mut words = request.request_line.trim_ascii().splitn(3, |byte| *byte == b' ');
        let [method, target, protocol] =
            [(); 3].map(|()| RawText::or_dash(words.next().unwrap_or_default()));
        Self {
            time: SystemTime::now(),
            client: request.peer.remote.ip(),
            user: None,
            method,
            host: None,
            target,
            protocol,
            status: request.status.as_u16(),
            bytes: request.body_bytes,
            complete: true,
            referer: None,
            user_agent: None,
            pool: None,
            queue_wait_us: 0,
            duration_us: 0,
            request_id,
            upstream: None,
            refused: Some(request.cause),
            route: None,
        }
    }

    pub(crate) fn mask_credentials(&mut self) {
        for RawText(url) in self.referer.iter_mut().chain([&mut self.target]) {
            if let Cow::Owned(masked) = cofferdam_router::mask_credentials(url) {
                *url = masked.into();
            }
        }
    }

    pub(super) fn combined(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&address_text(self.client));
        out.extend_from_slice(b" - ");
        let user = RawText::or_dash(self.user.unwrap_or_default().as_bytes());
        escape(out, &user.0, |byte| byte != b' ');
        timestamp(out, self.time);
        out.extend_from_slice(b" \"");
        for (word, end) in [(&self.method, b' '), (&self.target, b' '), (&self.protocol, b'"')] {
            escape(out, &word.0, |_| true);
            out.push(end);
        }
        number(out, " ", self.status.into());
        number(out, " ", self.bytes);
        quoted(out, " ", self.referer.as_ref().map(|it| &*it.0));
        quoted(out, " ", self.user_agent.as_ref().map(|it| &*it.0));
        quoted(out, " pool=", self.pool.map(str::as_bytes));
        number(out, " queue_wait_us=", self.queue_wait_us);
        number(out, " duration_us=", self.duration_us);
        out.extend_from_slice(b" request_id=");
        escape(out, &self.request_id.text(), |_| true);
        for (label, value) in [
            (" upstream=", self.upstream.as_deref()),
            (" refused=", self.refused),
            (" route=", self.route.as_deref()),
        ] {
            if let Some(value) = value {
                quoted(out, label, Some(value.as_bytes()));
            }
        }
    }

    pub(super) fn json(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, self).expect("memory takes any write");
    }
}

fn protocol_name(version: Version) -> &'static [u8] {
    match version {
        Version::HTTP_10 => b"HTTP/1.0",
        Version::HTTP_2 => b"HTTP/2.0",
        _ => b"HTTP/1.1",
    }
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros() as u64
}

/// Formats the time once for each second.
fn timestamp(out: &mut Vec<u8>, time: SystemTime) {
    thread_local!(static LAST: RefCell<(u64, String)> = const { RefCell::new((0, String::new())) });
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    LAST.with_borrow_mut(|last| {
        if last.0 != seconds || last.1.is_empty() {
            let time = UtcDateTime::from(time);
            let ((year, month, day), (hour, minute, second)) =
                (time.to_calendar_date(), time.as_hms());
            let text =
                format!(" [{day:02}/{month:.3}/{year}:{hour:02}:{minute:02}:{second:02} +0000]");
            *last = (seconds, text);
        }
        out.extend_from_slice(last.1.as_bytes());
    });
}

fn number(out: &mut Vec<u8>, label: &str, value: u64) {
    out.extend_from_slice(label.as_bytes());
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn quoted(out: &mut Vec<u8>, label: &str, text: Option<&[u8]>) {
    out.extend_from_slice(label.as_bytes());
    out.push(b'"');
    escape(out, text.unwrap_or(b"-"), |_| true);
    out.push(b'"');
}

/// Writes `\xHH`, as nginx does, for all but printable ASCII that is `allowed` and quotes nothing.
fn escape(out: &mut Vec<u8>, text: &[u8], allowed: impl Fn(u8) -> bool) {
    let is_plain =
        |byte: u8| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\' && allowed(byte);
    // With no early exit, the compiler checks many bytes at a time.
    if text.iter().fold(true, |all, byte| all & is_plain(*byte)) {
        return out.extend_from_slice(text);
    }
    for &byte in text {
        if is_plain(byte) {
            out.push(byte);
        } else {
            let digit = |value: u8| b"0123456789ABCDEF"[usize::from(value)];
            out.extend([b'\\', b'x', digit(byte >> 4), digit(byte & 15)]);
        }
    }
}

fn as_text<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}

fn as_optional_text<S: Serializer>(value: &Option<Arc<str>>, to: S) -> Result<S::Ok, S::Error> {
    value.as_deref().serialize(to)
}

fn as_timestamp<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&humantime::format_rfc3339_millis(*time))
}
