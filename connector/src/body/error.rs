//! Why a body ended early.

use std::error::Error;
use std::io;
use std::sync::Arc;

use http::StatusCode;

use crate::blocking::Aborted;

/// Why a body could not be read or written to its end.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BodyError {
    /// The body is longer than its limit, in bytes.
    #[error("the body is larger than the limit of {0} bytes")]
    TooLarge(u64),
    /// The query and the form together have more parameters than this limit.
    #[error("the request has more than {0} parameters")]
    TooManyParameters(usize),
    /// The peer stalled, or fell below the minimum data rate.
    #[error("the peer sends the body too slowly")]
    TooSlow,
    /// Other bodies fill the memory [`Budget`](super::Budget).
    #[error("the memory for buffered bodies is used up")]
    OverBudget,
    /// The sending side went away before the end.
    #[error("the body was cut short")]
    Truncated,
    /// The receiving side went away.
    #[error("the receiver of the body has gone")]
    Closed,
    /// A blocking read or write was interrupted.
    #[error("interrupted while waiting for the body")]
    Interrupted,
    /// The source of the body failed.
    #[error("the body broke off: {0}")]
    Failed(#[source] Arc<dyn Error + Send + Sync>),
}

impl BodyError {
    /// Wraps the failure of a body's source.
    pub fn failed(cause: impl Error + Send + Sync + 'static) -> Self {
        Self::Failed(Arc::new(cause))
    }

    /// Returns the status that answers a request whose body ended so.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::OverBudget | Self::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
            Self::Truncated | Self::Closed | Self::Failed(_) | Self::TooManyParameters(_) => {
                StatusCode::BAD_REQUEST
            }
        }
    }
}

impl From<Aborted> for BodyError {
    fn from(_: Aborted) -> Self {
        Self::Interrupted
    }
}

impl From<BodyError> for io::Error {
    fn from(error: BodyError) -> Self {
        let kind = match error {
            BodyError::TooSlow => io::ErrorKind::TimedOut,
            BodyError::Truncated => io::ErrorKind::UnexpectedEof,
            BodyError::Closed => io::ErrorKind::BrokenPipe,
            // Never `ErrorKind::Interrupted`, which `read_to_end` and `write_all` answer by trying again.
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
