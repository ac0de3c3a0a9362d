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

/// The most bytes in a response's head, and in its trailers.
const MAX_HEAD_SIZE: usize = 64 * 1024;
