//! During an upgrade, a proxied request needs a place in the new process as well.

use cofferdam_connector::reactor::{now, timeout};
use cofferdam_connector::server::Hangup;
use futures_lite::FutureExt;
use std::time::Instant;

use super::{RequestState, Shared};
use crate::bulkhead::{HeldPlace, PlaceGuard, Refusal};

/// The process that replaces this one. It counts the places of both.
pub trait Successor: Send + Sync {
    /// Returns what to wait for, if anything. The place there is freed together with `place`.
    fn ask_for_place(&self, place: &HeldPlace) -> Option<oneshot::Receiver<()>>;

    fn is_running(&self) -> bool;
}

impl Shared {
    pub fn has_successor(&self) -> bool {
        self.successor.load().as_ref().is_some_and(|it| it.is_running())
    }

    /// Call it when the request has its upstream, and before it is sent there.
    pub fn ask_successor(&self, place: &PlaceGuard) -> Option<oneshot::Receiver<()>> {
        self.successor.load().as_ref()?.ask_for_place(place.held())
    }
}

impl RequestState {
    /// Waits for the answer to [`Shared::ask_successor`], within the pool's `max-queue-wait`.
    pub async fn await_successor(
        &self,
        grant: oneshot::Receiver<()>,
        queued_at: Instant,
        gone: Hangup,
    ) -> Result<(), Refusal> {
        let left =
            self.route.bulkhead.settings.load().max_queue_wait.saturating_sub(now() - queued_at);
        let granted = async { timeout(left, grant).await.map(drop).ok_or(Refusal::QueueWait) };
        let gone = async {
            gone.await;
            Err(Refusal::ClientGone)
        };
        granted.or(gone).await
    }
}
