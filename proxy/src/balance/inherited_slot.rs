//! An upstream's worker that the old process uses, after an upgrade.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use cofferdam_connector::reactor::now;
use cofferdam_engine::bulkhead::inherit;
use cofferdam_pool::admission::{Ending, Lease, Place};
use futures_lite::FutureExt;
use futures_lite::future::Boxed;

use super::upstream::UpstreamState;
use crate::registry::Proxies;

/// Counts one request of the old process against its upstream's `workers`.
pub struct InheritedSlot {
    upstream: Arc<UpstreamState>,
    /// Taken at once, so that no request of this process gets the next free worker.
    place: Option<Place>,
    waiting: Option<Boxed<Lease>>,
    worker: Option<Lease>,
}

impl InheritedSlot {
    /// Claims a worker of the upstream with this name.
    pub fn new(proxies: &Proxies, upstream: &str, route: u64) -> Self {
        let upstream = proxies.upstream(upstream);
        let place = Some(upstream.common.occupy(route, now()));
        Self { upstream, place, waiting: None, worker: None }
    }

    /// Ready once it has a worker. A request that `has_started` has one in any case.
    pub fn poll_begin(&mut self, has_started: bool, cx: &mut Context<'_>) -> Poll<()> {
        if self.worker.is_none() {
            let take = || inherit(self.upstream.outstanding.clone(), has_started).boxed();
            self.worker = Some(ready!(self.waiting.get_or_insert_with(take).poll(cx)));
        }
        Poll::Ready(())
    }

    /// Frees the worker, and tells the upstream's fences how the request ended.
    pub fn finish(mut self, ending: Ending) {
        let place = self.place.take();
        // First, so that the request that is given the place finds a worker.
        drop(self);
        if let Some(place) = place {
            place.finish(ending, now());
        }
    }
}

impl Drop for InheritedSlot {
    fn drop(&mut self) {
        if let Some(worker) = self.worker.take() {
            self.upstream.end(worker);
        }
    }
}
