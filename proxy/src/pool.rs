//! What each pool has to itself: its connections, its spool, and its view of the upstreams.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use cofferdam_connector::upstream::IdleConnections;
use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::request::RequestState;
use parking_lot::Mutex;

use crate::balance::Failure;
use crate::balance::backend::Backend;
use crate::balance::outage::Outage;
use crate::balance::upstream::PoolShare;
use crate::registry::Proxies;
use crate::spec::ProxySpec;
use crate::spool::Spool;

/// The clients of one upstream that may wait in a pool with no `max-queue`.
const DEFAULT_QUEUE: usize = 1024;

/// What a pool keeps for all of its proxies.
#[derive(Default)]
struct PoolState {
    spool: OnceLock<Spool>,
    proxies: Mutex<Vec<Weak<PoolUpstreams>>>,
}

/// The upstreams of one proxy, for one pool.
pub(crate) struct PoolUpstreams {
    pub(crate) spec: Arc<ProxySpec>,
    pub(crate) members: Vec<PoolUpstream>,
    /// Where the turn among equally busy upstreams begins.
    pub(crate) next: AtomicUsize,
    spool: Spool,
    pub(crate) bulkhead: Weak<Bulkhead>,
    /// Connections that have a request.
    pub(crate) leased: AtomicUsize,
    /// Requests that wait for a new connection.
    pub(crate) connecting: AtomicUsize,
}

pub(crate) struct PoolUpstream {
    pub(crate) backend: Arc<Backend>,
    pub(crate) share: Arc<PoolShare>,
    pub(crate) idle: IdleConnections,
    pub(crate) last_failure: Mutex<Option<(Failure, Instant)>>,
    pub(crate) outage: Outage,
}

/// A pool's present limits.
#[derive(Default)]
pub(crate) struct PoolLimits {
    pub(crate) max: usize,
    pub(crate) max_queue: usize,
}

impl PoolUpstreams {
    pub(crate) fn new(
        spec: &Arc<ProxySpec>,
        backends: &[Arc<Backend>],
        bulkhead: &Arc<Bulkhead>,
        proxies: &Proxies,
    ) -> Arc<Self> {
        let state = bulkhead.proxy_state.get::<PoolState>();
        let members = backends.iter().map(|backend| PoolUpstream {
            backend: Arc::clone(backend),
            share: backend.state.share_of(bulkhead),
            idle: IdleConnections::default(),
            last_failure: Mutex::default(),
            outage: Outage::default(),
        });
        let spool = state.spool.get_or_init(|| {
            let shares = Arc::clone(&bulkhead.shares);
            proxies.spool_folder.spool(move |holder| {
                let shares = Arc::clone(&shares);
                async move { (shares.descriptors.lease_one(holder).await, shares.count_open()) }
            })
        });
        let upstreams = Arc::new(Self {
            spec: Arc::clone(spec),
            members: members.collect(),
            next: 0.into(),
            spool: spool.clone(),
            bulkhead: Arc::downgrade(bulkhead),
            leased: 0.into(),
            connecting: 0.into(),
        });
        let mut known = state.proxies.lock();
        known.retain(|proxy| proxy.strong_count() > 0);
        known.push(Arc::downgrade(&upstreams));
        upstreams
    }

    pub(crate) fn spool_for(&self, request: &RequestState) -> Spool {
        self.spool.charged_to(request.holder(), request.memory())
    }

    pub(crate) fn buffers_uploads(&self) -> bool {
        self.spec.buffer_uploads && self.spool.is_on()
    }

    pub(crate) fn largest_upload(&self) -> u64 {
        if self.buffers_uploads() { self.spool.largest_upload() } else { u64::MAX }
    }

    /// Over HTTP/1.1, a body has either a length or trailers. Some servers read only the first kind.
    pub(crate) fn drops_trailers(&self) -> bool {
        self.spec.buffer_uploads && !self.spec.speaks_http2()
    }

    pub(crate) fn settings(&self) -> PoolLimits {
        let Some(bulkhead) = self.bulkhead.upgrade() else { return PoolLimits::default() };
        let workers = bulkhead.settings.load();
        PoolLimits {
            max: *workers.size.end(),
            max_queue: workers.max_queue.unwrap_or(DEFAULT_QUEUE),
        }
    }
}

/// What a pool's proxies hold.
#[derive(Default)]
#[expect(missing_docs, reason = "each is a metric of that name")]
pub struct ProxyUsage {
    pub leased: usize,
    pub idle: usize,
    pub connecting: usize,
    pub spooled_bytes: u64,
}

impl ProxyUsage {
    /// Returns `None` if the pool has proxied nothing.
    pub fn of(bulkhead: &Bulkhead) -> Option<Self> {
        use std::sync::atomic::Ordering::Relaxed;
        let state = bulkhead.proxy_state.get::<PoolState>();
        let mut usage = Self { spooled_bytes: state.spool.get()?.held(), ..Self::default() };
        for proxy in state.proxies.lock().iter().filter_map(Weak::upgrade) {
            usage.leased += proxy.leased.load(Relaxed);
            usage.connecting += proxy.connecting.load(Relaxed);
            usage.idle += proxy.members.iter().map(|it| it.idle.count()).sum::<usize>();
        }
        Some(usage)
    }
}
