//! An upstream's worker that the old process uses, after an upgrade.

use std::sync::Arc;

use cofferdam_connector::reactor::now;
use cofferdam_pool::admission::{Ending, Holder, Lease, Place};

use super::upstream::UpstreamState;
use crate::registry::Proxies;

/// Counts one request of the old process against its upstream's `workers`.
pub struct InheritedSlot {
    upstream: Arc<UpstreamState>,
    /// Taken at once, so that no request of this process gets the next free worker.
    place: Option<Place>,
    worker: Option<Lease>,
}

impl InheritedSlot {
    /// Claims a worker of the upstream with this name.
    pub fn new(proxies: &Proxies, upstream: &str, route: u64) -> Self {
        let upstream = proxies.upstream(upstream);
        let place = Some(upstream.common.occupy(route, now()));
        Self { upstream, place, worker: None }
    }

    /// Returns whether it has a worker now. A request that `has_started` has one in any case.
    pub fn begin(&mut self, has_started: bool) -> bool {
        self.worker = self.worker.take().or_else(|| match has_started {
            true => Some(self.upstream.outstanding.lease(Holder::default()))
                .inspect(|it| it.grow_anyway(1)),
            false => self.upstream.try_begin(),
        });
        self.worker.is_some()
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
