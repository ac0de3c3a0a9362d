//! Common responses. Change one with `status_mut` and `headers_mut`.

use http::StatusCode;
use http::header::{CONNECTION, CONTENT_TYPE, HeaderValue, UPGRADE};

use super::tunnel::asks_for_upgrade;
use super::upgraded::Takeover;
use super::{Body, Error, Request, Response, Result, Upgraded};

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
pub fn json(value: &impl serde::Serialize) -> Result {
    Ok(typed("application/json", serde_json::to_vec(value)?.into()))
}

/// Returns `status` with no body.
pub fn status(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// Returns a 101 that switches to `protocol`, such as `websocket`. Add that protocol's headers to it.
///
/// `serve` gets the connection, on the worker, when the handler has returned. It can move the
/// connection to another thread, which frees the worker. A request that does not ask for
/// `protocol` over HTTP/1.1 is a 400.
///
/// ```
/// # use cofferdam::{Routes, reply};
/// let routes = Routes::new().get("/echo", |request| {
///     reply::upgrade(&request, "echo", |client| _ = std::io::copy(&mut &client, &mut &client))
/// });
/// ```
pub fn upgrade(
    request: &Request,
    protocol: &str,
    serve: impl FnOnce(Upgraded) + Send + 'static,
) -> Result {
    let lists = request.headers().get_all(UPGRADE).iter().filter_map(|it| it.to_str().ok());
    let mut offered = lists.flat_map(|list| list.split(','));
    if !asks_for_upgrade(request.version(), request.headers())
        || !offered.any(|name| name.trim().eq_ignore_ascii_case(protocol))
    {
        let cause = format_args!("ask for an upgrade to {protocol}, over HTTP/1.1");
        return Err(Error::new(StatusCode::BAD_REQUEST, cause));
    }
    let mut response = status(StatusCode::SWITCHING_PROTOCOLS);
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("upgrade"));
    response.headers_mut().insert(UPGRADE, protocol.try_into()?);
    response.extensions_mut().insert(Takeover::new(serve));
    Ok(response)
}

pub(super) fn typed(media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
