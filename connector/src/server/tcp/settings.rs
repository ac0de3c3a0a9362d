//! The settings of a framed TCP listener.

use std::fmt;
use std::sync::Arc;

use super::Framing;
use crate::server::Dispatcher;

/// Framed TCP as a listener's protocol. Answers keep the order of their frames.
///
/// A client may half-close after its last frame and still gets every answer. So only a reset
/// tells that it has gone, and a request's [`Hangup`](crate::server::Hangup) is never ready.
pub struct Tcp {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) framing: Box<dyn Framing>,
}

impl Tcp {
    /// Hands each frame that `framing` finds to `dispatcher`.
    pub fn new(dispatcher: Arc<dyn Dispatcher>, framing: impl Framing) -> Self {
        Self { dispatcher, framing: Box::new(framing) }
    }
}

impl fmt::Debug for Tcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tcp").finish_non_exhaustive()
    }
}
