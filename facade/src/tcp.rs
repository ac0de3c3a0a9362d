//! Message formats for [`Listener::tcp`]: two that are built in, and the trait for your own.

use std::sync::Arc;

use cofferdam_connector::server::Service;
use cofferdam_connector::server::tcp::Tcp;
pub use cofferdam_connector::server::tcp::{BadFrame, Framing, LengthPrefixed, Lines};

use crate::{Listener, Workers};

impl Listener {
    /// Describes a listener that posts each frame of a TCP stream to the path that `framing` gives it.
    ///
    /// ```
    /// use cofferdam::tcp::Lines;
    /// use cofferdam::{Listener, Workers};
    ///
    /// let framing = Lines::new("/shop/orders");
    /// let listener = Listener::tcp("tcp1", "127.0.0.1:7000", Workers::new(4..=32), framing);
    /// ```
    pub fn tcp(
        name: impl Into<String>,
        address: impl ToString,
        workers: Workers,
        framing: impl Framing,
    ) -> Self {
        let framing = Arc::new(framing);
        let speak = move |dispatcher| Ok(Service::new(Tcp::new(dispatcher, Arc::clone(&framing))));
        Self::speaking("tcp-listener", name.into(), address.to_string(), workers, speak)
    }
}
