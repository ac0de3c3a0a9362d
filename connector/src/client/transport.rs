//! What an exchange needs from HTTP/1.1 or HTTP/2.

use std::task::{Context, Poll};

/// A connection, as one exchange sees it.
pub(super) trait Transport {
    /// Polls something of hyper's, and whatever else must run for it to become ready.
    fn drive<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T>;

    /// Whether the protocol lets another exchange follow, if this one ends now.
    fn is_reusable(&mut self) -> impl Future<Output = bool>;

    /// Whether the server has said that it did not act on the request.
    fn was_declined(&self, _: &hyper::Error) -> bool {
        false
    }
}
