//! The error of a handler, and the status that it stands for.

use std::error::Error as StdError;
use std::{fmt, io};

use cofferdam_connector::server::Answer;
use cofferdam_connector::{Body as WireBody, BodyError};
use cofferdam_pool::{Interrupted, task};
use http::StatusCode;

use super::{Body, Response};

/// Why a handler has no proper response.
///
/// `?` makes one of any error. That is a 500, whose cause goes to the log and not to the client;
/// but a bad upload is its 4xx, a failed HTTP call a 502 or 504, and any error after an interrupt
/// a 503. [`Routes::map_error`](crate::Routes::map_error) gives your own errors other statuses.
pub struct Error {
    status: StatusCode,
    cause: Box<dyn StdError + Send + Sync>,
    /// Whether the cause is meant for the client.
    shown: bool,
}

impl Error {
    /// Makes an error whose status and message the client sees, as plain text.
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        Self { status, cause: message.to_string().into(), shown: true }
    }

    /// Makes a 500 of what `?` cannot convert, such as a boxed error, a string or an `anyhow::Error`.
    pub fn internal(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        // A wait that an interrupt has ended fails with its own library's error.
        let status = match task::is_interrupted() {
            true => StatusCode::SERVICE_UNAVAILABLE,
            false => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, cause: cause.into(), shown: false }
    }

    /// Returns the status that answers it.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// Returns the error that it was made of.
    pub fn cause(&self) -> &(dyn StdError + Send + Sync + 'static) {
        &*self.cause
    }

    /// Returns the response that answers it.
    pub fn to_response(&self) -> Response {
        self.to_wire().map(Body::wire)
    }

    pub(super) fn to_wire(&self) -> http::Response<WireBody> {
        let cause: &dyn fmt::Display = match self.status {
            _ if self.shown => &self.cause,
            StatusCode::SERVICE_UNAVAILABLE => &"the request was interrupted",
            _ => &"the handler failed",
        };
        Answer::error(self.status, cause).response
    }

    /// Returns the first `E` among its cause and that cause's sources.
    pub(super) fn find<E: StdError + 'static>(&self) -> Option<&E> {
        chain(&*self.cause).find_map(|error| error.downcast_ref())
    }

    pub(crate) fn is_hidden(&self) -> bool {
        !self.shown
    }
}

impl<E: StdError + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let status = status_in(&error);
        let internal = Self::internal(error);
        match status {
            Some(status) => Self { status, shown: !is_upstream_failure(status), ..internal },
            None => internal,
        }
    }
}

/// Returns the status that `error` or one of its sources stands for.
pub(super) fn status_in(error: &(dyn StdError + 'static)) -> Option<StatusCode> {
    chain(error).find_map(status_of)
}

fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| underlying(*error))
}

/// `io::Error::source` skips the error that it wraps.
fn underlying<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

/// Its cause names addresses that are not the client's business.
fn is_upstream_failure(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT)
}

/// Returns `None` where the fault is not the upstream's.
#[cfg(feature = "client")]
fn status_of_call(error: &crate::client::Error) -> Option<StatusCode> {
    use crate::client::ErrorKind as Kind;
    match error.kind() {
        Kind::InvalidRequest | Kind::RequestBody => None,
        Kind::Interrupted => Some(StatusCode::SERVICE_UNAVAILABLE),
        Kind::LeaseTimeout
        | Kind::ConnectTimeout
        | Kind::ResponseTimeout
        | Kind::ReadTimeout
        | Kind::TotalTimeout => Some(StatusCode::GATEWAY_TIMEOUT),
        _ => Some(StatusCode::BAD_GATEWAY),
    }
}

fn status_of(error: &(dyn StdError + 'static)) -> Option<StatusCode> {
    #[cfg(feature = "client")]
    if let Some(call) = match error.downcast_ref() {
        Some(BodyError::Failed(cause)) => cause.downcast_ref(),
        _ => error.downcast_ref(),
    } {
        return status_of_call(call);
    }
    #[cfg(feature = "tower")]
    if error.is::<http_body_util::LengthLimitError>() {
        return Some(StatusCode::PAYLOAD_TOO_LARGE);
    }
    let interrupted = error.is::<Interrupted>().then_some(StatusCode::SERVICE_UNAVAILABLE);
    interrupted.or(error.downcast_ref().map(BodyError::status))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("status", &self.status).field("cause", &self.cause).finish()
    }
}
