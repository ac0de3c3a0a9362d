//! What a listener allows its peers.

use std::time::Duration;

use crate::Budget;
use crate::net::MinRate;

/// The limits of one listener. `Duration::MAX` or the largest number lifts one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Open connections. At the limit, the longest idle one closes. Default: 16,384.
    pub max_connections: usize,
    /// Streams open at once on an HTTP/2 connection. Default: 100.
    pub max_concurrent_streams: u32,
    /// Bytes of request line and headers. Default: 32 KiB.
    pub max_header_size: usize,
    /// Headers of a request. Default: 100.
    pub max_header_count: usize,
    /// Bytes of a request body. Default: 1 GiB.
    pub max_body_size: u64,
    /// Time to send a request head from its first byte, and for a TLS handshake. Default: 10 s.
    pub head_timeout: Duration,
    /// Time for which a body may stand still, in either direction. Default: 20 s.
    pub stall_timeout: Duration,
    /// Time for which a request's body may stand still, in place of `stall_timeout`. Default: none.
    pub body_read_timeout: Option<Duration>,
    /// Bytes a second, in either direction, below which a peer uses up its `stall_timeout`.
    /// Zero turns it off. Default: 256.
    pub min_data_rate: u32,
    /// Time for which a connection may wait between requests. Default: 75 s.
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: 16_384,
            max_concurrent_streams: 100,
            max_header_size: 32 * 1024,
            max_header_count: 100,
            max_body_size: 1 << 30,
            head_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(20),
            body_read_timeout: None,
            min_data_rate: 256,
            idle_timeout: Duration::from_secs(75),
        }
    }
}

impl Limits {
    pub(crate) fn min_rate(&self) -> MinRate {
        MinRate::new(self.stall_timeout, self.min_data_rate)
    }

    pub(crate) fn upload_min_rate(&self) -> MinRate {
        MinRate::new(self.body_read_timeout.unwrap_or(self.stall_timeout), self.min_data_rate)
    }
}

/// What the connections of one listener are held to.
#[derive(Clone, Debug, Default)]
pub(crate) struct ConnectionLimits {
    pub(crate) limits: Limits,
    pub(crate) budget: Budget,
}
