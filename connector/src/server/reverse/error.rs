//! The errors of setting up a connector.

/// Why a connector or a secret could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The named setting cannot travel in a header.
    #[error(
        "the {0} must be 1 to 1024 bytes long, with no control character and no space at either end"
    )]
    Unsendable(&'static str),
    /// The connection count is zero.
    #[error("a connector needs a connection-count of at least 1")]
    NoConnections,
    /// The name by which TLS is to know the gateway is neither a DNS name nor an IP address.
    #[error("no certificate can bear the name {0:?}; give a DNS name or an IP address")]
    ServerName(String),
}
