//! Listeners that speak AJP 1.3.

use std::fmt;

use cofferdam_engine::spec::{AjpSpec, Protocol, Secret, Workers};

use super::Listener;

/// What an AJP listener and its front server must agree on.
#[derive(Clone)]
#[must_use]
pub struct Ajp13(AjpSpec);

impl Ajp13 {
    /// Serves only requests that carry `secret`. An empty one fails the start.
    pub fn with_secret(secret: impl Into<String>) -> Self {
        Self(AjpSpec { secret: Some(Secret::new(secret)), ..Self::without_secret().0 })
    }

    /// Serves whoever reaches the port, and believes what they say of the client and the user.
    pub fn without_secret() -> Self {
        Self(AjpSpec { secret: None, packet_size: AjpSpec::DEFAULT_PACKET_SIZE })
    }

    /// Sets the largest packet, from 8192, the default, to 65536. A head must fit in one.
    pub fn packet_size(self, packet_size: usize) -> Self {
        Self(AjpSpec { packet_size, ..self.0 })
    }
}

impl fmt::Debug for Ajp13 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ajp13").field("packet_size", &self.0.packet_size).finish_non_exhaustive()
    }
}

impl Listener {
    /// Describes an AJP 1.3 listener, for Apache httpd's `mod_proxy_ajp` or `mod_jk`.
    ///
    /// ```
    /// use cofferdam::{Ajp13, Listener, Workers};
    ///
    /// let settings = Ajp13::with_secret("s3cret").packet_size(16_384);
    /// let listener = Listener::ajp13("ajp1", "127.0.0.1:8009", Workers::new(4..=32), settings);
    /// ```
    pub fn ajp13(
        name: impl Into<String>,
        address: impl ToString,
        workers: Workers,
        settings: Ajp13,
    ) -> Self {
        Self::new(name.into(), address.to_string(), workers, Protocol::Ajp(settings.0))
    }
}
