//! The settings of HTTP as a listener's protocol. Every connection starts in `http1`.

use std::fmt;
use std::sync::Arc;

use super::Dispatcher;

/// HTTP/1.0 and 1.1. With the `http2` feature also HTTP/2, by ALPN or prior knowledge.
pub struct Http {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) preserves_header_case: bool,
}

impl Http {
    /// Hands each request to `dispatcher`.
    pub fn new(dispatcher: Arc<dyn Dispatcher>) -> Self {
        Self { dispatcher, preserves_header_case: false }
    }

    /// Records how an HTTP/1 request spells its header names, unless all are in Title-Case.
    ///
    /// The record is a private extension of the request, which an upstream connection reads.
    #[must_use]
    pub fn preserve_header_case(mut self, preserve: bool) -> Self {
        self.preserves_header_case = preserve;
        self
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}
