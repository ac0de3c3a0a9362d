//! What a request holds of its pool and its upstream.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_engine::bulkhead::PlaceGuard;
use cofferdam_engine::request::RequestState;
use cofferdam_pool::admission::{self, Ending, Place};

use super::login::Owner;
use crate::balance::slot::Slot;
use crate::pool::{PoolUpstream, PoolUpstreams};

/// All that a request holds while an upstream works on it. It is passed on boxed, since each step
/// of a future would keep room for a copy.
pub(crate) struct Places {
    pub(crate) slot: Option<Slot>,
    /// Its upstream's part of the pool.
    pub(crate) share: Option<Place>,
    pub(crate) pool: PlaceGuard,
    /// Its transfer takes this over, and keeps it for as long as the connection.
    pub(crate) descriptor: Option<admission::Lease>,
}

impl Places {
    /// The pool's place goes last, so that the request that gets it finds the others free.
    pub(crate) fn finish(self, ending: Ending) {
        if let Some(slot) = self.slot {
            slot.finish(ending);
        }
        drop(self.share);
        self.pool.finish(ending);
    }
}

/// Where a request has gone, and for whom.
pub(crate) struct Lease {
    pub(crate) upstreams: Arc<PoolUpstreams>,
    pub(crate) index: usize,
    pub(crate) state: Arc<RequestState>,
    pub(super) owner: Owner,
}

impl Lease {
    pub(crate) fn new(
        upstreams: &Arc<PoolUpstreams>,
        index: usize,
        state: &Arc<RequestState>,
        owner: Owner,
    ) -> Self {
        upstreams.leased.fetch_add(1, Relaxed);
        Self { upstreams: Arc::clone(upstreams), index, state: Arc::clone(state), owner }
    }

    pub(crate) fn member(&self) -> &PoolUpstream {
        &self.upstreams.members[self.index]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.upstreams.leased.fetch_sub(1, Relaxed);
    }
}
