//! The engine's own errors as JSON, for a client that asks for it.

use std::fmt::Write;

use cofferdam_connector::server::{Answer, PlainError};
use http::HeaderValue;
use http::header::{CONTENT_TYPE, VARY};

use super::{RequestMeta, Shared};

/// The members are those of RFC 9457. A program that writes its own errors is left to do so.
pub(super) fn apply(answer: &mut Answer, meta: &RequestMeta, shared: &Shared) {
    let (status, response) = (answer.response.status(), &mut answer.response);
    if !meta.prefers_json || status.as_u16() < 400 || shared.error_hook.is_some() {
        return;
    }
    let Some(cause) = PlainError::take(response) else { return };
    let (title, detail) = (escape(status.canonical_reason().unwrap_or_default()), escape(&cause));
    let json = format!(r#"{{"status":{},"title":"{title}","detail":"{detail}"}}"#, status.as_u16());
    *response.body_mut() = bytes::Bytes::from(json).into();
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().append(VARY, HeaderValue::from_static("accept"));
}

/// A cause can quote the request. `serde_json` is an optional dependency.
fn escape(text: &str) -> String {
    text.chars().fold(String::new(), |mut json, it| {
        match it {
            '"' | '\\' | '<' | '\0'..' ' => _ = write!(json, "\\u{:04x}", u32::from(it)),
            _ => json.push(it),
        }
        json
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cause_stays_inside_its_string() {
        assert_eq!(super::escape("\"a\\\n<é"), r"\u0022a\u005c\u000a\u003cé");
    }
}
