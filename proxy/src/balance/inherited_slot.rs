//! An upstream's worker that the old process uses, after an upgrade.

use std::sync::Arc;

use cofferdam_connector::reactor::now;
use cofferdam_pool::admission::{Ending, Place};

use super::upstream::UpstreamState;
use crate::registry::Proxies;

/// Counts one request of the old process against its upstream's `workers`.
pub struct InheritedSlot {
    upstream: Arc<UpstreamState>,
    /// Taken at once, so that no request of this process gets the next free worker.
    place: Option<Place>,
    has_begun: bool,
}

impl InheritedSlot {
    /// Claims a worker of the upstream with this name.
    pub fn new(proxies: &Proxies, upstream: &str, route: u64) -> Self {
        let upstream = proxies.upstream(upstream);
        let place = upstream.workers().map(|_| upstream.common.occupy(route, now()));
        Self { upstream, place, has_begun: false }
    }

    /// Returns whether it has a worker now. A request that `has_started` has one in any case.
    pub fn begin(&mut self, has_started: bool) -> bool {
        if has_started && !self.has_begun {
            self.upstream.count_started();
        }
        self.has_begun = self.has_begun || has_started || self.upstream.try_begin();
        self.has_begun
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
        if self.has_begun {
            self.upstream.end();
        }
    }
}
