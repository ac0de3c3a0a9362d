//! Why a server did not start, or refused a change.

use std::error::Error;
use std::io;

/// Any error, as the cause of a [`ServerError`].
pub type Cause = Box<dyn Error + Send + Sync>;

/// Why a server did not start, or refused a change. A refused change has changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// A listener could not bind its address.
    #[error("listener `{listener}` cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Bind {
        /// The listener's name.
        listener: String,
        /// Its address, as configured.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A part of the server is set up wrongly, or could not start.
    #[error("{part}: {cause}")]
    Part {
        /// Which one, such as ``pool `host/shop` ``.
        part: String,
        /// What is wrong with it.
        cause: Box<dyn Error + Send + Sync>,
    },
    /// A change names something that the server does not have.
    #[error("there is no {0}")]
    Unknown(String),
    /// The configuration files have mistakes.
    #[error(transparent)]
    Files(Box<dyn Error + Send + Sync>),
    /// The server is shutting down, or has.
    #[error("the server is shutting down")]
    Stopping,
}

impl ServerError {
    /// Blames the part of this kind and name.
    pub fn part(kind: &str, name: &str, cause: impl Into<Cause>) -> Self {
        Self::Part { part: format!("{kind} `{}`", name.escape_debug()), cause: cause.into() }
    }

    /// Blames the server as a whole.
    pub fn server(cause: impl Into<Cause>) -> Self {
        Self::Part { part: "server".into(), cause: cause.into() }
    }

    /// Says that the server has no part of this kind and name.
    pub fn unknown(kind: &str, name: &str) -> Self {
        Self::Unknown(format!("{kind} `{}`", name.escape_debug()))
    }
}
