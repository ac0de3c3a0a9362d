//! Why a server did not start, or refused a change.

use std::error::Error;
use std::io;

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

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
    #[non_exhaustive]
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
    #[cfg(feature = "xml")]
    #[error(transparent)]
    Files(#[from] cofferdam_config::Diagnostics),
    /// The server is shutting down, or has.
    #[error("the server is shutting down")]
    Stopping,
}

impl ServerError {
    pub(crate) fn part(kind: &str, name: &str, cause: impl Into<Cause>) -> Self {
        Self::Part { part: format!("{kind} `{}`", name.escape_debug()), cause: cause.into() }
    }

    pub(crate) fn server(cause: impl Into<Cause>) -> Self {
        Self::Part { part: "server".into(), cause: cause.into() }
    }

    pub(crate) fn unknown(kind: &str, name: &str) -> Self {
        Self::Unknown(format!("{kind} `{}`", name.escape_debug()))
    }
}
