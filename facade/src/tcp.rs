//! Message formats for [`Listener::tcp`]: two that are built in, and the trait for your own.

use std::sync::Arc;

pub use cofferdam_connector::server::tcp::{BadFrame, Framing, LengthPrefixed, Lines};

use crate::{Listener, Workers};
use cofferdam_engine::spec::{ByAddress, FramingSpec, Protocol};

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
        let framing = FramingSpec::Custom(ByAddress(Arc::new(framing)));
        let protocol = Protocol::Tcp { framing, dispatch_path: None };
        Self::new(name.into(), address.to_string(), workers, protocol)
    }
}
