//! Who sent a request.

use std::net::SocketAddr;
use std::sync::Arc;

/// The two ends of a request. Over AJP they are those of the front server's client.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// The client's address.
    pub remote: SocketAddr,
    /// The address that it connected to.
    pub local: SocketAddr,
    /// Whether it used TLS.
    pub secure: bool,
    /// The user whom a front server authenticated.
    pub user: Option<Arc<str>>,
}

impl Peer {
    /// Describes a plain connection.
    pub fn new(remote: SocketAddr, local: SocketAddr) -> Self {
        Self { remote, local, secure: false, user: None }
    }
}
