//! The right to one of an upstream's workers, and the wait for it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use cofferdam_connector::reactor::now;
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::{RequestState, poll_waiter};
use cofferdam_pool::admission::{Admission, Ending, Entry, Place, Waiter};

use super::upstream::{PoolShare, UpstreamState};

/// One request that an upstream is working on.
pub(crate) struct Slot {
    upstream: Arc<UpstreamState>,
    /// `None` if the upstream has no `workers`.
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
        let mut place = None;
        if upstream.workers().is_some() {
            upstream.update_fences();
            let common = upstream.common.try_enter_named(
                request.labels(),
                |it| request.name_label(it),
                now(),
            );
            place = Some(common.or_else(|| share.reserved.try_enter(request.route.key, now()))?);
        }
        Self::begin(upstream, &mut place)
    }

    fn begin(upstream: &Arc<UpstreamState>, place: &mut Option<Place>) -> Option<Self> {
        let slot = || Self { upstream: Arc::clone(upstream), place: place.take(), ending: None };
        upstream.try_begin().then(slot)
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
        self.upstream.end();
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
}

impl SlotWaiter {
    pub(crate) fn new(
        upstream: &Arc<UpstreamState>,
        share: &PoolShare,
        request: &RequestState,
    ) -> Result<Self, Refusal> {
        upstream.queued.fetch_add(1, Relaxed);
        let mut waiting =
            Self { upstream: Arc::clone(upstream), waiters: Vec::new(), granted: None };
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

    /// The caller must also poll at intervals, since a change of settings wakes nobody.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Slot, Refusal>> {
        self.upstream.update_fences();
        for waiter in &mut self.waiters {
            if let Poll::Ready(place) = poll_waiter(waiter, cx)? {
                self.granted = Some(place);
                break;
            }
        }
        if self.granted.is_none() && self.upstream.workers().is_some() {
            return Poll::Pending;
        }
        self.waiters.clear();
        Slot::begin(&self.upstream, &mut self.granted)
            .map_or(Poll::Pending, |it| Poll::Ready(Ok(it)))
    }
}

impl Drop for SlotWaiter {
    fn drop(&mut self) {
        self.upstream.queued.fetch_sub(1, Relaxed);
    }
}
