//! A request's waits. Each ends at the request's one deadline, or when its client leaves.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep, sleep_until, timeout};
use cofferdam_connector::server::Hangup;
use cofferdam_pool::admission::{Lease, Place, Share, Waiter};
use futures_lite::FutureExt;

use super::RequestState;
use crate::bulkhead::Refusal;

/// The longest wait for a connection, a stream or a descriptor. The waiter holds a connection that
/// no share covers, and a healthy pool frees one of its own well before this.
pub const LONGEST_SHARE_WAIT: Duration = Duration::from_secs(1);

impl RequestState {
    /// Waits for `wanted`, on the request's selector.
    pub async fn wait<T>(
        &self,
        gone: &Hangup,
        wanted: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let mut gone = gone.clone();
        let given_up = poll_fn(|cx| match self.poll_deadline(cx) {
            Poll::Ready(()) => Poll::Ready(Err(Refusal::QueueWait)),
            Poll::Pending => gone.poll(cx).map(|()| Err(Refusal::ClientGone)),
        });
        wanted.or(given_up).await
    }

    pub(super) fn poll_deadline(&self, cx: &mut Context<'_>) -> Poll<()> {
        sleep(self.longest_wait.saturating_sub(now() - self.waiting_since())).poll(cx)
    }

    /// Returns when it was routed, plus the time that its upload and its middleware have taken.
    pub fn waiting_since(&self) -> Instant {
        self.progress.lock().waiting_since
    }

    /// Runs `upload`. That is a wait for the client and not for the pool, so it moves the deadline.
    pub async fn receiving<T>(&self, upload: impl Future<Output = T>) -> T {
        let began = now();
        let received = upload.await;
        self.progress.lock().waiting_since += now() - began;
        received
    }

    /// Waits for one of its pool's descriptors. It must hold no place meanwhile.
    pub async fn wait_for_descriptor(&self, gone: &Hangup) -> Result<Lease, Refusal> {
        let descriptors = &self.route.bulkhead.shares.descriptors;
        self.wait_for_share(descriptors, gone, Refusal::NoDescriptor).await
    }

    pub(super) async fn wait_for_share(
        &self,
        share: &Share,
        gone: &Hangup,
        refusal: Refusal,
    ) -> Result<Lease, Refusal> {
        let leasing = timeout(LONGEST_SHARE_WAIT, share.lease_one(self.holder()));
        let leased = self.wait(gone, async { leasing.await.ok_or(refusal) }).await;
        leased.map_err(|cause| if cause == Refusal::QueueWait { refusal } else { cause })
    }
}

/// Polls `waiter`, and sets the task's alarm for its deadline.
pub fn poll_waiter(waiter: &mut Waiter, cx: &mut Context<'_>) -> Poll<Result<Place, Refusal>> {
    let outcome = waiter.poll(cx, now());
    if outcome.is_pending() && sleep_until(waiter.deadline()).poll(cx).is_ready() {
        cx.waker().wake_by_ref();
    }
    outcome.map_err(Refusal::from)
}
