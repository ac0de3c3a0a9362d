//! The dashboard: one page that holds no data, and fetches nothing but the API.

use cofferdam_connector::Body;
use cofferdam_engine::Error;
use http::header::CONTENT_SECURITY_POLICY;
use http::{Response, StatusCode};

use super::guard::random_hex;
use super::routes::typed;

const STYLE: &str = concat!(include_str!("style.css"), include_str!("table.css"));
const SCRIPT: &str = concat!(
    include_str!("types.js"),
    include_str!("dom.js"),
    include_str!("format.js"),
    include_str!("api.js"),
    include_str!("actions.js"),
    include_str!("dialog.js"),
    include_str!("pager.js"),
    include_str!("row.js"),
    include_str!("table.js"),
    include_str!("chart.js"),
    include_str!("rules.js"),
    include_str!("traffic.js"),
    include_str!("upstreams.js"),
    include_str!("resize.js"),
    include_str!("pools.js"),
    include_str!("incidents.js"),
    include_str!("requests.js"),
    include_str!("stacks.js"),
    include_str!("service.js"),
    include_str!("header.js"),
    include_str!("explain.js"),
    include_str!("views.js"),
    include_str!("main.js"),
);

/// A browser cannot send the token as it opens a page, so the 401 is the page too, and asks for it.
pub(crate) fn page(admitted: Result<(), Error>) -> Result<Response<Body>, Error> {
    let status = match admitted {
        Ok(()) => StatusCode::OK,
        Err(error) if error.status() == StatusCode::UNAUTHORIZED => error.status(),
        Err(error) => return Err(error),
    };
    let nonce = random_hex()?;
    let html = format!(include_str!("index.html"), nonce = nonce, style = STYLE, script = SCRIPT);
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let mut response = typed("text/html; charset=utf-8", html);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, policy.try_into()?);
    Ok(response)
}
