//! Lets the application write the error responses that would otherwise be plain text.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cofferdam_connector::server::PlainError;
use cofferdam_connector::{Body as WireBody, LogThrottle};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::request::Parts;

use super::body::Content;
use super::{Error, Result};
use crate::request::ErrorHook;

/// An error that is about to be answered, for
/// `ServerBuilder::error_responses`.
#[derive(Debug)]
pub struct ErrorInfo<'a> {
    status: StatusCode,
    message: &'a str,
    request: Option<&'a Parts>,
}

impl ErrorInfo<'_> {
    /// Returns the status that the client will get.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// Returns what the client may be told. It can quote the request, so escape it in a page.
    pub fn message(&self) -> &str {
        self.message
    }

    /// Returns the request's head, unless that was malformed, too large or too slow.
    pub fn request(&self) -> Option<&Parts> {
        self.request
    }
}

/// Wraps what `ServerBuilder::error_responses` is given.
pub fn error_hook(respond: impl Fn(&ErrorInfo<'_>) -> Result + Send + Sync + 'static) -> ErrorHook {
    let failure_log = LogThrottle::new();
    Arc::new(move |request, response| {
        let Some(message) = PlainError::take(response) else { return };
        let error = ErrorInfo { status: response.status(), message: &message, request };
        let replaced = catch_unwind(AssertUnwindSafe(|| replace(response, respond(&error)?)));
        if let Err(cause) = replaced.unwrap_or_else(|_| Err(Error::internal("it panicked")))
            && failure_log.admit().is_some()
        {
            tracing::error!(cause = ?cause.to_string(), "the function for error responses failed");
        }
    })
}

/// Keeps the status, and the headers that `new` lacks, such as `Retry-After` and `Allow`.
fn replace(plain: &mut http::Response<WireBody>, new: super::Response) -> Result<()> {
    let (mut head, body) = new.into_parts();
    match body.0 {
        Content::Wire(body) if body.as_bytes().is_some() => *plain.body_mut() = body,
        _ => return Err(Error::internal("its body must be in memory")),
    }
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(TRANSFER_ENCODING);
    plain.headers_mut().remove(CONTENT_TYPE);
    plain.headers_mut().extend(head.headers);
    Ok(())
}
