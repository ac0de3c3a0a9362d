//! Why a call failed.

use std::error::Error as StdError;
use std::sync::Arc;
use std::{fmt, io};

use http::Request;
use parking_lot::Mutex;

use crate::{Body, BodyError};

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request cannot be sent as it is, as when its URL is not absolute.
    InvalidRequest,
    /// Too many calls already wait for a connection.
    PoolFull,
    /// No connection became free in time.
    LeaseTimeout,
    /// The host name has no address.
    Resolve,
    /// No address accepted the connection.
    Connect,
    /// Resolving, connecting and the TLS handshake took too long.
    ConnectTimeout,
    /// The server's certificate is not trusted, or has expired.
    BadCertificate,
    /// The server's certificate is for another name.
    WrongName,
    /// The TLS handshake failed in some other way.
    Tls,
    /// The request's own body ended in an error.
    RequestBody,
    /// The connection or stream ended before the response's head.
    ConnectionLost,
    /// The server broke the rules of its protocol, or sent too large a head.
    Protocol,
    /// The response's head did not come in time.
    ResponseTimeout,
    /// The response's body stalled.
    ReadTimeout,
    /// The call as a whole took too long.
    TotalTimeout,
    /// The response's body was cut short.
    Truncated,
    /// The response's body is over its limit.
    BodyTooLarge,
    /// The response's body, once decoded, is over its limit.
    DecodedTooLarge,
    /// The response's body is not in the encoding that it names, or is not the JSON that was wanted.
    Decode,
    /// There were too many redirects, or one that cannot be followed.
    Redirect,
    /// The call was cancelled.
    Cancelled,
    /// The blocking wait was interrupted, which cancelled the call.
    Interrupted,
    /// The client was closed, or the task that carried the call ended.
    Closed,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidRequest => "the request is not valid",
            Self::PoolFull => "too many calls wait for a connection",
            Self::LeaseTimeout => "no connection became free within the lease timeout",
            Self::Resolve => "cannot resolve the host name",
            Self::Connect => "cannot connect",
            Self::ConnectTimeout => "not connected within the connect timeout",
            Self::BadCertificate => "the server's certificate is not trusted",
            Self::WrongName => "the server's certificate is for another name",
            Self::Tls => "the TLS handshake failed",
            Self::RequestBody => "the request's body failed",
            Self::ConnectionLost => "the connection ended before a response",
            Self::Protocol => "the response is not valid",
            Self::ResponseTimeout => "no response within the response timeout",
            Self::ReadTimeout => "the response's body stalled for the read timeout",
            Self::TotalTimeout => "the call outlasted its total timeout",
            Self::Truncated => "the response's body was cut short",
            Self::BodyTooLarge => "the response's body is too large",
            Self::DecodedTooLarge => "the response's body is too large once decoded",
            Self::Decode => "cannot decode the response's body",
            Self::Redirect => "cannot follow a redirect",
            Self::Cancelled => "the call was cancelled",
            Self::Interrupted => "interrupted while waiting for the response",
            Self::Closed => "the client is closed",
        })
    }
}

/// Why a call failed. Its text never holds the URL's path or query, which may be secret.
///
/// A streamed body that breaks off gives a [`BodyError`], which converts back into this.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    sent: bool,
    cause: Option<Arc<dyn StdError + Send + Sync>>,
    unsent: Option<Arc<Mutex<Request<Body>>>>,
}

impl Error {
    /// Returns what went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns false only if it is certain that no server has acted on the request.
    pub fn may_have_been_sent(&self) -> bool {
        self.sent
    }

    /// Gives back a request that was never sent, body and all, so that it can go elsewhere.
    /// Of an error's clones, only the last one does.
    pub fn into_unsent(self) -> Option<Request<Body>> {
        Arc::into_inner(self.unsent?).map(Mutex::into_inner)
    }

    pub(crate) fn new(kind: ErrorKind) -> Self {
        Self { kind, sent: false, cause: None, unsent: None }
    }

    pub(crate) fn because(self, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    pub(crate) fn sent(self, sent: bool) -> Self {
        Self { sent, ..self }
    }

    #[cfg(feature = "client")]
    pub(crate) fn returning(self, request: Request<Body>) -> Self {
        Self { unsent: Some(Arc::new(request.into())), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        match &self.cause {
            Some(cause) => write!(f, ": {cause}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, sent, cause, .. } = self;
        f.debug_struct("Error")
            .field("kind", kind)
            .field("sent", sent)
            .field("cause", cause)
            .finish()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        if let BodyError::Failed(cause) = &error
            && let Some(original) = cause.downcast_ref::<Self>()
        {
            return original.clone();
        }
        match error {
            BodyError::Interrupted => Self::new(ErrorKind::Interrupted),
            other => Self::new(ErrorKind::Truncated).because(other),
        }
        .sent(true)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        use ErrorKind::{ConnectTimeout, LeaseTimeout, ReadTimeout, ResponseTimeout, TotalTimeout};
        match error.kind {
            LeaseTimeout | ConnectTimeout | ResponseTimeout | ReadTimeout | TotalTimeout => {
                Self::new(io::ErrorKind::TimedOut, error)
            }
            _ => Self::other(error),
        }
    }
}
