//! gRPC calls, whose bodies may be silent between messages and have no end of their own.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, Method, Version};

/// Returns whether `head` has the form of a gRPC call: `POST /Service/Method` over HTTP/2.
///
/// Only a service whose name has a package may have a prefix before it.
pub fn is_call(head: &Parts) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let names_method = || {
        let (rest, method) = head.uri.path().rsplit_once('/')?;
        let (prefix, service) = rest.rsplit_once('/')?;
        let is_placed = prefix.is_empty() || service.contains('.');
        Some(is_placed && is_name(method) && service.split('.').all(is_name))
    };
    head.version == Version::HTTP_2
        && head.method == Method::POST
        && has_content_type(&head.headers)
        && head.uri.query().is_none()
        && names_method() == Some(true)
}

/// Returns whether a message says that it is gRPC. gRPC-Web is not.
pub fn has_content_type(headers: &HeaderMap) -> bool {
    let mut parts = headers.get(CONTENT_TYPE).into_iter().flat_map(|value| {
        value.as_bytes().split(|byte| matches!(byte, b'+' | b';')).map(<[u8]>::trim_ascii)
    });
    parts.next().is_some_and(|it| it.eq_ignore_ascii_case(b"application/grpc"))
}

/// Returns how long the client of a call waits for its end.
pub fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

/// Lifts the limits on a call's body once its server has answered in gRPC. Any client can claim to
/// make a call, so the request alone lifts none.
#[derive(Clone, Debug, Default)]
pub struct Confirmation(Rc<Cell<bool>>);

impl Confirmation {
    /// Takes note of the headers of the response.
    pub fn answered(&self, response: &HeaderMap) {
        self.0.set(has_content_type(response));
    }

    pub(super) fn is_given(&self) -> bool {
        self.0.get()
    }
}
