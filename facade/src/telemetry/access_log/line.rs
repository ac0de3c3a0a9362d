//! One line of the access log, in either form. Nothing that a client sent can end a field or a line.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use http::header::{REFERER, USER_AGENT};
use http::request::Parts;
use http::{HeaderValue, Version};
use serde::{Serialize, Serializer};
use time::UtcDateTime;

use crate::request::{Finished, RequestId, Timing};

/// What nginx logs for a client that left before there was an answer.
const CLIENT_LEFT: u16 = 499;

/// What only the log needs of a request's head.
pub(super) struct Head {
    version: Version,
    referer: Option<HeaderValue>,
    user_agent: Option<HeaderValue>,
}

impl Head {
    pub(super) fn of(head: &Parts) -> Self {
        let [referer, user_agent] = [REFERER, USER_AGENT].map(|it| head.headers.get(it).cloned());
        Self { version: head.version, referer, user_agent }
    }
}

pub(super) struct Line<'a> {
    pub(super) request: &'a Finished<'a>,
    pub(super) head: &'a Head,
    pub(super) timing: Timing,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(serialize_with = "as_text")]
    time: humantime::Rfc3339Timestamp,
    client: IpAddr,
    user: Option<&'a str>,
    method: &'a str,
    host: Option<&'a str>,
    target: &'a str,
    #[serde(serialize_with = "as_text")]
    protocol: fmt::Arguments<'a>,
    status: u16,
    bytes: u64,
    complete: bool,
    referer: Option<Cow<'a, str>>,
    user_agent: Option<Cow<'a, str>>,
    pool: Option<&'a str>,
    queue_wait_us: u128,
    duration_us: u128,
    #[serde(serialize_with = "as_text")]
    request_id: &'a RequestId,
}

impl Line<'_> {
    pub(super) fn combined(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let (meta, head) = (self.request.meta, self.head);
        write!(out, "{} - ", meta.client.address.ip())?;
        match meta.peer.user.as_deref().filter(|user| !user.is_empty()) {
            Some(user) => escape(out, user.as_bytes(), |byte| byte != b' ')?,
            None => out.push(b'-'),
        }
        let time = UtcDateTime::from(self.arrived());
        let ((year, month, day), (hour, minute, second)) = (time.to_calendar_date(), time.as_hms());
        write!(out, " [{day:02}/{month:.3}/{year}:{hour:02}:{minute:02}:{second:02} +0000] \"")?;
        write!(out, "{} ", meta.method)?;
        escape(out, self.target().as_bytes(), |_| true)?;
        write!(out, " {:?}\" {} {}", head.version, self.status(), self.request.delivery.bytes)?;
        let [referer, agent] = [&head.referer, &head.user_agent].map(|it| it.as_ref());
        quoted(out, " ", referer.map(HeaderValue::as_bytes))?;
        quoted(out, " ", agent.map(HeaderValue::as_bytes))?;
        quoted(out, " pool=", self.pool().map(str::as_bytes))?;
        let (waited, took) = (self.timing.queue_wait.as_micros(), self.duration().as_micros());
        write!(out, " queue_wait_us={waited} duration_us={took} request_id=")?;
        match &meta.id {
            RequestId::Given(id) => escape(out, id.as_bytes(), |_| true),
            own => write!(out, "{own}"),
        }
    }

    pub(super) fn json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let (meta, head) = (self.request.meta, self.head);
        let [referer, user_agent] = [&head.referer, &head.user_agent]
            .map(|value| value.as_ref().map(|it| String::from_utf8_lossy(it.as_bytes())));
        let line = Json {
            time: humantime::format_rfc3339_millis(self.arrived()),
            client: meta.client.address.ip(),
            user: meta.peer.user.as_deref(),
            method: meta.method.as_str(),
            host: self.request.visit.map(|visit| &*visit.route.host),
            target: self.target(),
            protocol: format_args!("{:?}", head.version),
            status: self.status(),
            bytes: self.request.delivery.bytes,
            complete: self.request.delivery.complete,
            referer,
            user_agent,
            pool: self.pool(),
            queue_wait_us: self.timing.queue_wait.as_micros(),
            duration_us: self.duration().as_micros(),
            request_id: &meta.id,
        };
        Ok(serde_json::to_writer(out, &line)?)
    }

    fn duration(&self) -> Duration {
        self.timing.finished - self.request.meta.at
    }

    fn arrived(&self) -> SystemTime {
        SystemTime::now() - self.duration()
    }

    fn target(&self) -> &str {
        self.request.meta.uri.path_and_query().map_or("-", |it| it.as_str())
    }

    fn status(&self) -> u16 {
        self.request.status.map_or(CLIENT_LEFT, |it| it.as_u16())
    }

    fn pool(&self) -> Option<&str> {
        self.request.visit.map(|visit| visit.route.bulkhead.id())
    }
}

fn quoted(out: &mut Vec<u8>, label: &str, text: Option<&[u8]>) -> io::Result<()> {
    out.extend_from_slice(label.as_bytes());
    out.push(b'"');
    escape(out, text.unwrap_or(b"-"), |_| true)?;
    out.write_all(b"\"")
}

/// Writes `\xHH`, as nginx does, for all but printable ASCII that is `allowed` and quotes nothing.
fn escape(out: &mut Vec<u8>, text: &[u8], allowed: impl Fn(u8) -> bool) -> io::Result<()> {
    let is_plain =
        |&byte: &u8| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte) && allowed(byte);
    for run in text.split_inclusive(|byte| !is_plain(byte)) {
        match run.split_last() {
            Some((last, plain)) if !is_plain(last) => {
                out.extend_from_slice(plain);
                write!(out, "\\x{last:02X}")?;
            }
            _ => out.extend_from_slice(run),
        }
    }
    Ok(())
}

fn as_text<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(value)
}
