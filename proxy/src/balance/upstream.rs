//! One upstream, as all pools, handlers and versions of a server share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_engine::bulkhead::{Bulkhead, Fenced};
use cofferdam_pool::admission::{Admission, FenceEvent, Holder, Lease, Settings, Share, Shares};
use parking_lot::Mutex;

use super::changes;

/// An upstream that has left a request unanswered for this long, and said nothing else, is stalled.
pub(crate) const STALL: Duration = Duration::from_millis(500);

const UNLIMITED: usize = usize::MAX;

pub(crate) struct UpstreamState {
    pub(crate) name: Arc<str>,
    workers: AtomicUsize,
    /// Requests that it is working on, abandoned ones included. This keeps them within `workers`
    /// even just after a reload has divided those anew between `common` and the pools.
    pub(super) outstanding: Share,
    /// Its workers, less those that are kept for single pools.
    pub(crate) common: Admission,
    /// Whether it has one pool, whose places stand for its workers. `common` then counts only the
    /// requests that have had to wait.
    pub(super) is_matched: AtomicBool,
    pools: Mutex<Pools>,
    last_heard: Timestamp,
    /// When the first request was sent that has been followed by no word from it.
    unanswered_since: Timestamp,
    /// Requests that wait for one of its workers.
    pub(crate) queued: AtomicUsize,
    pub(crate) requests: AtomicU64,
    pub(crate) failures: AtomicU64,
    /// Handlers whose health check has taken it out.
    pub(crate) failed_checks: AtomicUsize,
    /// Whether the last attempt to connect to it failed. Each pool decides by its own attempts.
    pub(crate) is_unreachable: AtomicBool,
    /// Whether an open incident says that it does not answer.
    pub(crate) is_frozen: AtomicBool,
    pub(crate) drained: AtomicBool,
    /// No handler of the running server names it.
    pub(crate) removed: AtomicBool,
}

#[derive(Default)]
struct Pools {
    by_id: BTreeMap<String, Arc<PoolShare>>,
    /// Those that can send it requests, and whether a worker is kept for each.
    ids: BTreeSet<String>,
    reserves: bool,
    /// Whether the log has said that its `workers` is too high.
    has_warned: bool,
}

impl Pools {
    fn reserve_for(&self, pool: &str) -> Settings {
        places((self.reserves && self.ids.contains(pool)).into())
    }
}

/// What one pool has of one upstream.
pub(crate) struct PoolShare {
    /// The worker that is kept for the pool, if there are enough.
    pub(crate) reserved: Admission,
    /// Counts the pool's places that the upstream has, if it has rivals for them.
    pub(crate) places: Admission,
    /// The pool that has this id now, which knows the names of its routes.
    bulkhead: Mutex<Weak<Bulkhead>>,
}

/// What the handlers that name an upstream say of it, taken together.
#[derive(Default)]
pub(crate) struct Limits {
    pub(crate) workers: Option<usize>,
    pub(crate) pools: BTreeSet<String>,
    pub(crate) has_fenced_pool: bool,
    /// False if all of those only observe.
    pub(crate) has_acting_fences: bool,
    /// Whether some pool's places do not stand for just its workers. A lone pool whose places do
    /// fences for it too, and a second fence would only cost throughput.
    pub(crate) is_unmatched: bool,
}

impl UpstreamState {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            workers: UNLIMITED.into(),
            outstanding: Shares::new(UNLIMITED).join(),
            common: Admission::new(places(UNLIMITED)),
            is_matched: false.into(),
            pools: Mutex::default(),
            last_heard: Timestamp::new(),
            unanswered_since: Timestamp::new(),
            queued: 0.into(),
            requests: 0.into(),
            failures: 0.into(),
            failed_checks: 0.into(),
            is_unreachable: false.into(),
            is_frozen: false.into(),
            drained: false.into(),
            removed: false.into(),
        }
    }

    pub(crate) fn configure(&self, limits: Limits) {
        let (mut pools, now) = (self.pools.lock(), now());
        let has_enough = limits.workers.is_some_and(|workers| workers >= limits.pools.len());
        pools.reserves = has_enough && limits.pools.len() > 1;
        let auto_fence = limits.has_fenced_pool && (limits.is_unmatched || limits.pools.len() > 1);
        self.is_matched.store(!limits.is_unmatched && limits.pools.len() == 1, Relaxed);
        pools.has_warned &= self.workers() == limits.workers;
        pools.ids = limits.pools;
        pools.by_id.retain(|_, share| Arc::strong_count(share) > 1);
        for (id, share) in &pools.by_id {
            share.reserved.configure(pools.reserve_for(id), now);
        }
        let reserved = if pools.reserves { pools.ids.len() } else { 0 };
        let settings =
            limits.workers.map_or(Settings::unknown(), |it| Settings::at_most(it - reserved));
        self.outstanding.shares().set_limit(limits.workers.unwrap_or(UNLIMITED));
        let settings = settings.max_wait(Duration::MAX).auto_fence(auto_fence);
        self.common.configure(settings.observe(auto_fence && !limits.has_acting_fences), now);
        self.workers.store(limits.workers.unwrap_or(UNLIMITED), Relaxed);
    }

    pub(crate) fn share_of(&self, bulkhead: &Arc<Bulkhead>) -> Arc<PoolShare> {
        let (mut pools, pool) = (self.pools.lock(), bulkhead.id());
        let reserved = pools.reserve_for(pool);
        let share = pools.by_id.entry(pool.to_owned()).or_insert_with(|| {
            Arc::new(PoolShare {
                reserved: Admission::new(reserved),
                places: Admission::new(places(UNLIMITED)),
                bulkhead: Mutex::default(),
            })
        });
        *share.bulkhead.lock() = Arc::downgrade(bulkhead);
        Arc::clone(share)
    }

    /// Returns the ids of its pools, and how many of its own clients wait for a place in them.
    pub(crate) fn pools_and_waiting_clients(&self) -> (Vec<String>, usize) {
        let pools = self.pools.lock();
        let waiting = pools.by_id.values().map(|share| share.places.stats().queued).sum();
        (pools.ids.iter().cloned().collect(), waiting)
    }

    pub(crate) fn workers(&self) -> Option<usize> {
        Some(self.workers.load(Relaxed)).filter(|workers| *workers != UNLIMITED)
    }

    /// Returns how many requests it has been found to work on at once, if it was often sent more.
    pub(crate) fn found_workers(&self) -> Option<usize> {
        let pools = self.pools.lock();
        if !self.is_matched.load(Relaxed) {
            let reserved = if pools.reserves { pools.ids.len() } else { 0 };
            return Some(self.common.stats().found_places? + reserved);
        }
        let bulkhead = pools.by_id.get(pools.ids.first()?)?.bulkhead.lock().upgrade();
        drop(pools);
        bulkhead?.admission.stats().found_places
    }

    fn warn_if_workers_are_fewer(&self) {
        if let Some((found, given)) = self.found_workers().zip(self.workers())
            && found < given
            && !std::mem::replace(&mut self.pools.lock().has_warned, true)
        {
            tracing::warn!(
                "the upstream {} works on only {found} requests at once, not on {given}; fences \
                 count on the smaller number. Correct its workers, or leave them out",
                self.name
            );
        }
    }

    pub(crate) fn outstanding(&self) -> usize {
        self.outstanding.held()
    }

    pub(crate) fn is_down(&self) -> bool {
        self.failed_checks.load(Relaxed) > 0 || self.is_unreachable.load(Relaxed)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.outstanding() >= self.workers.load(Relaxed)
    }

    /// Returns whether it has requests, and seems to have stopped answering.
    pub(crate) fn is_stalled(&self) -> bool {
        self.silence() >= STALL
    }

    /// Returns for how long it has owed an answer and said nothing.
    pub(crate) fn silence(&self) -> Duration {
        let since = self.unanswered_since.get();
        let since = since.or_else(|| self.last_heard.get().filter(|_| self.is_full()));
        since.map_or(Duration::ZERO, |since| now() - since)
    }

    pub(crate) fn was_heard_after(&self, time: Instant) -> bool {
        self.last_heard.get().is_some_and(|heard| heard > time)
    }

    /// Counts one more request, unless all workers are busy.
    pub(crate) fn try_begin(&self) -> Option<Lease> {
        self.outstanding.try_lease_one(Holder::default())
    }

    pub(crate) fn end(&self, worker: Lease) {
        drop(worker);
        let left = self.outstanding();
        if left == 0 {
            self.unanswered_since.clear();
        }
        if left + 1 >= self.workers.load(Relaxed) {
            changes::ROOM.notify(usize::MAX);
        }
    }

    fn bulkheads(&self) -> Vec<Arc<Bulkhead>> {
        self.pools.lock().by_id.values().filter_map(|it| it.bulkhead.lock().upgrade()).collect()
    }

    pub(crate) fn record_request(&self) {
        self.requests.fetch_add(1, Relaxed);
        if self.unanswered_since.get().is_none() {
            self.unanswered_since.set(now());
        }
    }

    pub(crate) fn record_heard(&self) {
        let was_stalled = self.unanswered_since.get().is_some_and(|since| now() >= since + STALL);
        self.last_heard.set(now());
        self.is_unreachable.store(false, Relaxed);
        self.unanswered_since.clear();
        if was_stalled {
            changes::announce();
        }
    }
}

impl Fenced for UpstreamState {
    fn id(&self) -> &str {
        &self.name
    }

    fn admission(&self) -> &Admission {
        &self.common
    }

    fn route_name(&self, route: u64) -> Option<String> {
        self.bulkheads().iter().find_map(|bulkhead| bulkhead.route_name(route))
    }

    fn is_current(&self) -> bool {
        !self.removed.load(Relaxed)
    }

    fn pools(&self, route: u64) -> Vec<String> {
        let knowing = self.bulkheads().into_iter().filter(|it| it.route_name(route).is_some());
        knowing.map(|bulkhead| bulkhead.id().into()).collect()
    }

    fn tick(&self, now: Instant) -> Vec<FenceEvent> {
        self.warn_if_workers_are_fewer();
        self.common.tick(now)
    }
}

/// Each request has a time limit of its own, from its pool.
fn places(count: usize) -> Settings {
    Settings::new(count).max_wait(Duration::MAX)
}

/// An `Option<Instant>` that needs no lock.
struct Timestamp {
    epoch: Instant,
    /// Microseconds since `epoch`, plus one. Zero is `None`.
    micros: AtomicU64,
}

impl Timestamp {
    fn new() -> Self {
        Self { epoch: now(), micros: 0.into() }
    }

    fn get(&self) -> Option<Instant> {
        Some(self.epoch + Duration::from_micros(self.micros.load(Relaxed).checked_sub(1)?))
    }

    fn set(&self, time: Instant) {
        self.micros.store((time - self.epoch).as_micros() as u64 + 1, Relaxed);
    }

    fn clear(&self) {
        self.micros.store(0, Relaxed);
    }
}
