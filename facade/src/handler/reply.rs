//! Common responses. Change one with `status_mut` and `headers_mut`.

use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};

use super::{Body, Response};

/// Returns a 200 with UTF-8 plain text.
pub fn text(body: impl Into<Body>) -> Response {
    typed("text/plain; charset=utf-8", body.into())
}

/// Returns a 200 with UTF-8 HTML, which is sent as it is.
pub fn html(body: impl Into<Body>) -> Response {
    typed("text/html; charset=utf-8", body.into())
}

/// Returns a 200 with `value` as JSON.
#[cfg(feature = "json")]
pub fn json(value: &impl serde::Serialize) -> super::Result {
    Ok(typed("application/json", serde_json::to_vec(value)?.into()))
}

/// Returns `status` with no body.
pub fn status(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn typed(media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
