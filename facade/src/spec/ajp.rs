//! Listeners that speak AJP 1.3.

use std::fmt;
use std::sync::Arc;

use cofferdam_connector::server::ajp::Ajp;
use cofferdam_connector::server::{Dispatcher, Service};

use super::{Listener, Workers};

/// What an AJP listener and its front server must agree on.
#[derive(Clone)]
#[must_use]
pub struct Ajp13 {
    secret: Option<String>,
    packet_size: usize,
}

impl Ajp13 {
    /// Serves only requests that carry `secret`. An empty one fails the start.
    pub fn with_secret(secret: impl Into<String>) -> Self {
        Self { secret: Some(secret.into()), ..Self::without_secret() }
    }

    /// Serves whoever reaches the port, and believes what they say of the client and the user.
    pub fn without_secret() -> Self {
        Self { secret: None, packet_size: 8192 }
    }

    /// Sets the largest packet, from 8192, the default, to 65536. A head must fit in one.
    pub fn packet_size(self, packet_size: usize) -> Self {
        Self { packet_size, ..self }
    }

    fn service(&self, dispatcher: Arc<dyn Dispatcher>) -> Result<Service, String> {
        if !(8192..=65_536).contains(&self.packet_size) {
            return Err(format!("the packet size {} is not from 8192 to 65536", self.packet_size));
        }
        let ajp = Ajp::new(dispatcher).packet_size(self.packet_size);
        match self.secret.as_deref() {
            Some("") => Err("the secret is empty; give one, or use `Ajp13::without_secret`".into()),
            Some(secret) => Ok(Service::new(ajp.secret(secret))),
            None => Ok(Service::new(ajp)),
        }
    }
}

impl fmt::Debug for Ajp13 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ajp13").field("packet_size", &self.packet_size).finish_non_exhaustive()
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
        let speak = move |dispatcher| settings.service(dispatcher);
        Self::speaking("ajp13-listener", name.into(), address.to_string(), workers, speak)
    }
}
