//! The right to one of an upstream's workers, and the wait for it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use cofferdam_connector::reactor::now;
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::{RequestState, poll_waiter};
use cofferdam_pool::admission::{Admission, Ending, Entry, Holder, Lease, Place, Waiter};
use futures_lite::future::BoxedLocal;

use super::upstream::{PoolShare, UpstreamState};

/// One request that an upstream is working on.
pub(crate) struct Slot {
    upstream: Arc<UpstreamState>,
    /// `None` only while it is being freed.
    worker: Option<Lease>,
    place: Option<Place>,
    ending: Option<Ending>,
}

impl Slot {
    /// Takes a worker if one is free. The pool's own comes last, so that it stays free longest.
    pub(crate) fn try_take(
        upstream: &Arc<UpstreamState>,
        share: &PoolShare,
        request: &RequestState,
    ) -> Option<Self> {
        if upstream.is_matched.load(Relaxed) {
            return Some(Self::new(upstream, None, upstream.try_begin()?));
        }
        let name = |label| request.name_label(label);
        let common = upstream.common.try_enter_named(request.labels(), name, now());
        let place = common.or_else(|| share.reserved.try_enter(request.route.key, now()))?;
        Some(Self::new(upstream, Some(place), upstream.try_begin()?))
    }

    fn new(upstream: &Arc<UpstreamState>, place: Option<Place>, worker: Lease) -> Self {
        Self { upstream: Arc::clone(upstream), worker: Some(worker), place, ending: None }
    }

    pub(crate) fn progress(&self) {
        if let Some(place) = &self.place {
            place.progress(now());
        }
    }

    /// Frees the worker, and returns what stands for the stream in the upstream's admission.
    pub(crate) fn begin_stream(mut self) -> Option<Place> {
        let place = self.place.take();
        drop(self);
        place.inspect(|place| place.begin_stream(now()))
    }

    /// Frees the worker, and tells the upstream's fences how the request ended.
    pub(crate) fn finish(mut self, ending: Ending) {
        self.ending = Some(ending);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // First, so that the request that is given the place finds a worker.
        if let Some(worker) = self.worker.take() {
            self.upstream.end(worker);
        }
        if let Some((place, ending)) = self.place.take().zip(self.ending) {
            place.finish(ending, now());
        }
    }
}

/// A request's turn in the queues of one upstream: the common one, and its pool's own.
pub(crate) struct SlotWaiter {
    upstream: Arc<UpstreamState>,
    waiters: Vec<Waiter>,
    granted: Option<Place>,
    /// The wait of a request that has its place, for one of the workers that a reload has divided anew.
    worker: Option<BoxedLocal<Lease>>,
}

impl SlotWaiter {
    pub(crate) fn new(
        upstream: &Arc<UpstreamState>,
        share: &PoolShare,
        request: &RequestState,
    ) -> Result<Self, Refusal> {
        upstream.queued.fetch_add(1, Relaxed);
        let mut waiting = Self {
            upstream: Arc::clone(upstream),
            waiters: Vec::new(),
            granted: None,
            worker: None,
        };
        waiting.enter(&upstream.common, request)?;
        waiting.enter(&share.reserved, request)?;
        Ok(waiting)
    }

    fn enter(&mut self, admission: &Admission, request: &RequestState) -> Result<(), Refusal> {
        match admission.enter_named(request.labels(), |it| request.name_label(it), now())? {
            Entry::Admitted(place) => self.granted = Some(place),
            Entry::Queued(waiter) => self.waiters.push(waiter),
        }
        Ok(())
    }

    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Slot, Refusal>> {
        for waiter in &mut self.waiters {
            if let Poll::Ready(place) = poll_waiter(waiter, cx)? {
                self.granted = Some(place);
                break;
            }
        }
        if self.granted.is_none() {
            return Poll::Pending;
        }
        self.waiters.clear();
        let worker = self.worker.get_or_insert_with(|| {
            let workers = self.upstream.outstanding.clone();
            Box::pin(async move { workers.lease_one(Holder::default()).await })
        });
        let worker = ready!(worker.as_mut().poll(cx));
        Poll::Ready(Ok(Slot::new(&self.upstream, self.granted.take(), worker)))
    }
}

impl Drop for SlotWaiter {
    fn drop(&mut self) {
        self.upstream.queued.fetch_sub(1, Relaxed);
    }
}
