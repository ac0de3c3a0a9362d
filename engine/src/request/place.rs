//! Waits on the selector for a place in a pool.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep, sleep_until, timeout};
use cofferdam_pool::admission::{Entry, Place, Waiter};
use futures_lite::FutureExt;

use super::RequestState;
use crate::bulkhead::{Bulkhead, PlaceGuard, Refusal};

/// How often a request looks whether a change of the routing has ended.
const CHANGE_POLL_INTERVAL: Duration = Duration::from_millis(1);
const PLACE_POLL_INTERVAL: Duration = Duration::from_millis(5);

impl RequestState {
    /// Takes a place for a request that needs no thread. It leaves the queue once `gone` is ready.
    ///
    /// If the routing has changed meanwhile, the place is one of the pool that its URL now has.
    pub async fn admit(
        self: &Arc<Self>,
        mut gone: impl Future<Output = ()> + Unpin,
    ) -> Result<PlaceGuard, Refusal> {
        let (mut from_worker, client) = {
            let mut progress = self.progress.lock();
            (progress.place.take(), progress.client.take())
        };
        let client = if client.is_some() { client } else { self.count_client()? };
        let (mut bulkhead, queued_at) = (Arc::clone(&self.route.bulkhead), now());
        loop {
            bulkhead.use_admission();
            let place = match from_worker.take() {
                Some(place) => place,
                None => enter(&bulkhead, self.route.key, &mut gone).await?,
            };
            wait_below_max(&bulkhead, queued_at, &mut gone).await?;
            let guard = PlaceGuard::new(
                &bulkhead,
                place,
                Arc::clone(self) as _,
                self.route.mounted.watched,
            );
            match self.current_pool().await {
                Some(current) if !Arc::ptr_eq(&current, &bulkhead) => bulkhead = current,
                // Another selector was quicker.
                _ if bulkhead.held.len() > *bulkhead.settings.load().size.end() => {}
                _ => {
                    bulkhead.counters.queue_wait.record((now() - queued_at).as_nanos() as u64);
                    self.progress.lock().started.get_or_insert(now());
                    return Ok(guard.counting(client));
                }
            }
        }
    }

    /// Counts a request that its selector answers from memory, as if it had a place for no time.
    ///
    /// Returns false while the pool is full: a stuck pool must not seem to be finishing work.
    pub(crate) fn serve_without_place(&self) -> bool {
        let bulkhead = &self.route.bulkhead;
        let is_full = bulkhead.queued() > 0
            && bulkhead.usage().active >= *bulkhead.settings.load().size.end();
        if is_full || self.route.mounted.expired.load(Relaxed) {
            return false;
        }
        bulkhead.counters.queue_wait.record(0);
        bulkhead.counters.service_time.record(0);
        let mut progress = self.progress.lock();
        (progress.started, progress.returned) = (Some(now()), Some(now()));
        true
    }

    /// Called on a worker: the place stays taken after the handler returns, for [`admit`](Self::admit).
    pub(crate) fn keep_place(&self) {
        let mut progress = self.progress.lock();
        progress.keeps_place = true;
        progress.suspension_limit = Some(Duration::MAX);
    }

    /// Frees the place that [`hand_back`](super::hand_back) kept, so that `admit` takes a new one.
    pub fn release_kept_place(&self) {
        let place = self.progress.lock().place.take();
        // Outside the lock, since it admits the next request.
        drop(place);
    }

    /// Returns the pool that its URL now routes to, if the routing has changed since it arrived.
    async fn current_pool(&self) -> Option<Arc<Bulkhead>> {
        let shared = self.shared();
        while !shared.generation().is_multiple_of(2) {
            sleep(CHANGE_POLL_INTERVAL).await;
        }
        (shared.generation() != self.generation).then(|| shared.table.load().pool_for(self))?
    }
}

/// Replacements add places for blocking handlers only, so a request with no thread waits on.
async fn wait_below_max(
    bulkhead: &Bulkhead,
    queued_at: Instant,
    gone: &mut (impl Future<Output = ()> + Unpin),
) -> Result<(), Refusal> {
    while bulkhead.held.len() >= *bulkhead.settings.load().size.end() {
        if now() - queued_at >= bulkhead.settings.load().max_queue_wait {
            return Err(Refusal::QueueWait);
        }
        if timeout(PLACE_POLL_INTERVAL, &mut *gone).await.is_some() {
            return Err(Refusal::ClientGone);
        }
    }
    Ok(())
}

pub(super) async fn enter(
    bulkhead: &Bulkhead,
    route: u64,
    gone: &mut (impl Future<Output = ()> + Unpin),
) -> Result<Place, Refusal> {
    match bulkhead.admission.enter(route, now())? {
        Entry::Admitted(place) => Ok(place),
        Entry::Queued(waiter) => wait(waiter, gone).await,
    }
}

fn wait(
    mut waiter: Waiter,
    gone: &mut (impl Future<Output = ()> + Unpin),
) -> impl Future<Output = Result<Place, Refusal>> {
    poll_fn(move |cx| {
        if let Poll::Ready(place) = waiter.poll(cx, now()) {
            return Poll::Ready(Ok(place?));
        }
        if sleep_until(waiter.deadline()).poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
        gone.poll(cx).map(|()| Err(Refusal::ClientGone))
    })
}
