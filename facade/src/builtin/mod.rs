//! The handlers that come with the engine.

pub(crate) mod files;
#[cfg(feature = "proxy")]
pub(crate) mod proxy;
