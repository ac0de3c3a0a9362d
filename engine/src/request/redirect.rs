//! The redirect from HTTP to HTTPS.

use cofferdam_connector::server::Answer;
use cofferdam_router::{CanonicalPath, canonical_host};
use http::header::LOCATION;
use http::request::Parts;
use http::{Method, Response, StatusCode};

use super::route::authority;

/// A certificate authority asks for this in plain text, before there is a certificate
/// (RFC 8555, section 8.3).
const ACME_CHALLENGE: &str = "/.well-known/acme-challenge/";

/// Returns `None` for a request that is served in plain text all the same.
pub(super) fn to_https(head: &Parts, port: u16) -> Option<Answer> {
    let path = head.uri.path();
    let is_challenge = head.method == Method::GET
        && CanonicalPath::parse(path).is_ok_and(|it| it.as_str().starts_with(ACME_CHALLENGE));
    // `OPTIONS *` and `CONNECT` have no URL, and reach no application.
    if is_challenge || !path.starts_with('/') {
        return None;
    }
    Some(redirect(head, port).unwrap_or_else(|refusal| *refusal))
}

fn redirect(head: &Parts, port: u16) -> Result<Answer, Box<Answer>> {
    let refuse = |cause: &str| Box::new(Answer::error(StatusCode::BAD_REQUEST, cause));
    let host = canonical_host(authority(head)?).map_err(|cause| refuse(&cause.to_string()))?;
    if host.is_empty() {
        return Err(refuse("this server needs HTTPS, and the request names no host"));
    }
    let port = if port == 443 { String::new() } else { format!(":{port}") };
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    // After a 301 a client may turn a POST into a GET (RFC 9110, section 15.4.2).
    let status = match head.method {
        Method::GET | Method::HEAD => StatusCode::MOVED_PERMANENTLY,
        _ => StatusCode::PERMANENT_REDIRECT,
    };
    let location = format!("https://{host}{port}{}{query}", head.uri.path());
    let response = Response::builder().status(status).header(LOCATION, location);
    Ok(response.body(Default::default()).map_err(|cause| refuse(&cause.to_string()))?.into())
}
