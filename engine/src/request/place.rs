//! Takes a place in a pool, on the selector.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep};
use cofferdam_connector::server::Hangup;
use cofferdam_pool::admission::{Entry, Holder, Lease, Place, Waiter};
use futures_lite::FutureExt;

use super::progress::{Admitted, Counted, Stage};
use super::{RequestState, changes, poll_waiter};
use crate::bulkhead::{Bulkhead, PlaceGuard, Refusal};

/// Each queued request holds a worker of an AJP front server, and we are not told how many it has.
/// So over AJP, a pool with no `max-queue` keeps only this many while it finishes nothing.
const SHORT_QUEUE: usize = 16;
const STALLED_AFTER: Duration = Duration::from_secs(2);

impl RequestState {
    /// Takes a place for a request that needs no thread.
    ///
    /// If the routing has changed meanwhile, the place is one of the pool that its URL now has.
    pub async fn admit(self: &Arc<Self>, gone: &Hangup) -> Result<PlaceGuard, Refusal> {
        let mut bulkhead = Arc::clone(&self.route.bulkhead);
        let Admitted { mut place, counted } = match self.take_kept_place() {
            Some(kept) => kept,
            None => self.enter_own_pool(gone).await?,
        };
        loop {
            let room = match bulkhead.held.room.try_lease_one(Holder::default()) {
                Some(room) => room,
                None => {
                    let room = async { Ok(bulkhead.held.room.lease_one(Holder::default()).await) };
                    Box::pin(self.wait(gone, room)).await?
                }
            };
            let (subject, watched) = (Arc::clone(self) as _, self.route.mounted.watched);
            let guard = PlaceGuard::new(&bulkhead, (place, room), subject, watched);
            match self.current_pool().await {
                Some(current) if !Arc::ptr_eq(&current, &bulkhead) => bulkhead = current,
                _ => {
                    let mut progress = self.progress.lock();
                    if let Stage::Queued = progress.stage {
                        progress.stage = Stage::Running { started: now() };
                    }
                    let waited = now() - progress.waiting_since;
                    bulkhead.counters.queue_wait.record(waited.as_nanos() as u64);
                    return Ok(guard.counting(counted));
                }
            }
            drop(guard);
            place = self.enter(&bulkhead, gone).await?;
        }
    }

    pub(super) async fn enter_own_pool(&self, gone: &Hangup) -> Result<Admitted, Refusal> {
        let counted = Counted { _client: self.count_client()?, _limits: self.verdict.permits()? };
        Ok(Admitted { place: self.enter(&self.route.bulkhead, gone).await?, counted })
    }

    /// Counts it against its client's `max-per-client`, if the pool has one.
    fn count_client(&self) -> Result<Option<Lease>, Refusal> {
        let bulkhead = &self.route.bulkhead;
        let count = |_| bulkhead.clients.try_lease_one(self.holder()).ok_or(Refusal::PerClient);
        bulkhead.settings.load().max_per_client.map(count).transpose()
    }

    async fn enter(&self, bulkhead: &Bulkhead, gone: &Hangup) -> Result<Place, Refusal> {
        match bulkhead.admission.enter_named(self.labels(), |it| self.name_label(it), now())? {
            Entry::Admitted(place) => Ok(place),
            // Boxed, so that the usual request's future stays small.
            Entry::Queued(waiter) => Box::pin(self.wait_in_queue(bulkhead, waiter, gone)).await,
        }
    }

    async fn wait_in_queue(
        &self,
        bulkhead: &Bulkhead,
        mut waiter: Waiter,
        gone: &Hangup,
    ) -> Result<Place, Refusal> {
        let placed = self.wait(gone, poll_fn(|cx| poll_waiter(&mut waiter, cx)));
        let is_backlog = self.listener.settings().is_ajp
            && bulkhead.queued() > SHORT_QUEUE
            && bulkhead.settings.load().max_queue.is_none();
        if !is_backlog {
            return placed.await;
        }
        let stalled = poll_fn(|cx| {
            let left = STALLED_AFTER.saturating_sub(bulkhead.stalled_for(now()));
            sleep(left).poll(cx).map(|()| Err(Refusal::NoConnection))
        });
        placed.or(stalled).await
    }

    /// Counts a request that its selector answers from memory, as if it had a place for no time.
    ///
    /// Returns false while the pool is full: a stuck pool must not seem to be finishing work.
    pub(crate) fn serve_without_place(&self) -> bool {
        let bulkhead = &self.route.bulkhead;
        let stats = bulkhead.admission.stats();
        let is_full = stats.queued > 0 && stats.running >= stats.places;
        if is_full || self.route.mounted.expired.load(Relaxed) {
            return false;
        }
        bulkhead.counters.queue_wait.record(0);
        bulkhead.counters.service_time.record(0);
        self.progress.lock().stage = Stage::Returned { started: now(), returned: now() };
        true
    }

    /// Called on a worker: the place stays taken after the handler returns, for [`admit`](Self::admit).
    pub(crate) fn keep_place(&self) {
        let progress = &mut *self.progress.lock();
        progress.suspension_limit = Duration::MAX;
        if let (Some(started), _) = progress.stage.times() {
            progress.waiting_since += Instant::now() - started;
        }
        if let Some(in_flight) = &mut progress.in_flight {
            in_flight.kept = progress.on_worker.take();
        }
    }

    /// Frees the place that [`hand_back`](super::hand_back) kept, so that `admit` takes a new one.
    pub fn release_kept_place(&self) {
        drop(self.take_kept_place());
    }

    fn take_kept_place(&self) -> Option<Admitted> {
        self.progress.lock().in_flight.as_mut()?.kept.take()
    }

    /// Returns the pool that its URL now routes to, if the routing has changed since it arrived.
    async fn current_pool(&self) -> Option<Arc<Bulkhead>> {
        let shared = self.shared();
        changes::until(|| shared.generation().is_multiple_of(2)).await;
        (shared.generation() != self.generation).then(|| shared.table.load().pool_for(self))?
    }
}
