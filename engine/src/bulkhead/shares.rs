//! The memory and the file descriptors of the process, and each pool's share of them.
//!
//! The limit on open files, less the connectors' links, is divided in eighths: four for connections that carry a request, three
//! for the files and upstream sockets of requests, and one for the admin listener and the server
//! itself. Idle connections, to clients and to upstreams, may use whatever is free of the first seven, and are closed on demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cofferdam_connector::server::{DescriptorGuard, Descriptors};
use cofferdam_connector::{Account, BUFFERED_BODY, Budget};
use cofferdam_pool::admission::{Holder, Lease, Share, Shares};
use rustix::process::{Resource, getrlimit};

pub struct ServerShares {
    /// The `buffer-budget`.
    pub memory: Shares,
    /// The files and upstream sockets of requests.
    pub descriptors: Shares,
    /// Those, and the connections of every listener.
    pub(crate) all_descriptors: Descriptors,
    open_file_limit: usize,
    next_key: AtomicU64,
}

impl ServerShares {
    pub(crate) fn new() -> Self {
        let limit = getrlimit(Resource::Nofile).current.and_then(|it| usize::try_from(it).ok());
        let open_file_limit = limit.unwrap_or(usize::MAX);
        Self {
            memory: Shares::with_headroom(Budget::DEFAULT_LIMIT, 2 * BUFFERED_BODY),
            descriptors: Shares::with_headroom(0, 1),
            all_descriptors: Descriptors::new(0),
            open_file_limit,
            next_key: AtomicU64::new(0),
        }
    }

    /// Returns how many connections a listener can really have, if it is configured for `wanted`.
    pub fn connection_limit(&self, wanted: usize) -> usize {
        wanted.min(self.open_file_limit - self.open_file_limit / 4)
    }

    /// Divides the descriptors that `links` leave. Returns how many connections of all listeners
    /// together may then carry a request.
    pub(crate) fn divide_descriptors(&self, links: usize) -> usize {
        let eighth = self.open_file_limit.saturating_sub(links).div_ceil(8).max(1);
        self.descriptors.set_limit(3 * eighth);
        self.all_descriptors.set_limit(7 * eighth);
        4 * eighth
    }

    /// Makes a member of the memory for what belongs to no pool.
    pub(crate) fn join_memory(&self) -> Budget {
        budget(self.memory.join().lease(Holder::default()))
    }

    pub fn join(&self) -> Arc<PoolShares> {
        Arc::new(PoolShares {
            key: self.next_key.fetch_add(1, Relaxed),
            memory: self.memory.join(),
            descriptors: self.descriptors.join(),
            all_descriptors: self.all_descriptors.clone(),
        })
    }
}

pub struct PoolShares {
    /// Finds the pool's share of a listener's connections, or of a connection's streams.
    pub key: u64,
    pub memory: Share,
    pub descriptors: Share,
    all_descriptors: Descriptors,
}

impl PoolShares {
    /// Returns a budget that charges the pool's memory to `holder`.
    pub fn budget(&self, holder: Holder) -> Budget {
        budget(self.memory.lease(holder))
    }

    /// Counts a file or an upstream socket as open. At the limit, an idle connection closes for it.
    pub fn count_open(&self) -> DescriptorGuard {
        self.all_descriptors.reserve()
    }

    /// Counts a file or an upstream socket, unless the pool has used up its share.
    pub fn take_descriptor(&self, holder: Holder) -> Option<DescriptorLease> {
        Some((self.descriptors.try_lease_one(holder)?, self.count_open()))
    }
}

/// One descriptor of a pool's share. Keep it for as long as the descriptor is open.
pub type DescriptorLease = (Lease, DescriptorGuard);

fn budget(lease: Lease) -> Budget {
    Budget::backed_by(Arc::new(LeasedMemory(lease)))
}

struct LeasedMemory(Lease);

impl Account for LeasedMemory {
    fn try_take(&self, bytes: usize) -> bool {
        self.0.try_grow(bytes)
    }

    fn give_back(&self, bytes: usize) {
        self.0.shrink(bytes);
    }
}

/// Waits for one unit, for a request of the old process in an upgrade. One that `has_started` takes
/// it at once, even above the limit.
pub async fn inherit(share: Share, has_started: bool) -> Lease {
    let lease = share.lease(Holder::default());
    if has_started {
        lease.grow_anyway(1)
    } else {
        lease.grow(1).await
    }
    lease
}
