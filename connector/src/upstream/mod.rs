//! Connections to a reverse proxy's upstreams, which the request's own task drives.
//!
//! A request takes a [`Connection`] from [`IdleConnections`] or from an [`Endpoint`], and starts a
//! [`Call`] on it. Polling the call sends the request and receives the response. A connection
//! never leaves its selector. Timeouts and retries are the caller's to decide.

mod call;
mod endpoint;
mod http1;
#[cfg(feature = "http2")]
mod http2;
mod idle;

pub use call::{Call, Connection, Upgraded};
pub use endpoint::{Address, Endpoint};
pub use idle::IdleConnections;

pub use crate::client::{Error, ErrorKind};

/// Drops all of a request's extensions but the spelling of its header names.
pub fn keep_only_header_case(extensions: &mut http::Extensions) {
    let case = extensions.remove::<crate::header_case::HeaderCase>();
    extensions.clear();
    if let Some(case) = case {
        extensions.insert(case);
    }
}

/// The most bytes in a response's head, and in its trailers.
const MAX_HEAD_SIZE: usize = 64 * 1024;
