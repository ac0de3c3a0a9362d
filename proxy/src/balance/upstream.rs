//! One upstream, as all pools, handlers and versions of a server share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_monitor::{Alert, AlertSender, Phase};
use cofferdam_pool::admission::{Admission, FenceChange, FenceEvent, LabelKind, Settings};
use parking_lot::Mutex;

/// An upstream that has left a request unanswered for this long, and said nothing else, is stalled.
pub(crate) const STALL: Duration = Duration::from_millis(500);
/// How often a request that waits for an upstream, or holds a place for one, looks at it again.
pub(crate) const RECHECK: Duration = Duration::from_millis(250);

const UNLIMITED: usize = usize::MAX;

pub(crate) struct UpstreamState {
    pub(crate) name: Arc<str>,
    workers: AtomicUsize,
    /// Requests that it is working on, abandoned ones included.
    outstanding: AtomicUsize,
    /// Its workers, less those that are kept for single pools.
    pub(crate) common: Admission,
    pools: Mutex<Pools>,
    last_heard: Timestamp,
    /// When the first request was sent that has been followed by no word from it.
    unanswered_since: Timestamp,
    last_tick: Timestamp,
    /// Requests that wait for one of its workers.
    pub(crate) queued: AtomicUsize,
    pub(crate) requests: AtomicU64,
    pub(crate) failures: AtomicU64,
    /// Handlers whose health check has taken it out.
    pub(crate) failed_checks: AtomicUsize,
    /// Whether the last attempt to connect to it failed. Each pool decides by its own attempts.
    pub(crate) is_unreachable: AtomicBool,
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
    /// Whether it has one pool, whose places stand for its workers.
    is_matched: bool,
    /// Whether the log has said that its `workers` is too high.
    has_warned: bool,
    fence_alerts: Option<AlertSender>,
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
    /// Whether some pool's places do not stand for just its workers. A lone pool whose places do
    /// fences for it too, and a second fence would only cost throughput.
    pub(crate) is_unmatched: bool,
}

impl UpstreamState {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            workers: UNLIMITED.into(),
            outstanding: 0.into(),
            common: Admission::new(places(0)),
            pools: Mutex::default(),
            last_heard: Timestamp::new(),
            unanswered_since: Timestamp::new(),
            last_tick: Timestamp::new(),
            queued: 0.into(),
            requests: 0.into(),
            failures: 0.into(),
            failed_checks: 0.into(),
            is_unreachable: false.into(),
            drained: false.into(),
            removed: false.into(),
        }
    }

    pub(crate) fn configure(&self, limits: Limits, alerts: Option<&AlertSender>) {
        let (mut pools, now) = (self.pools.lock(), now());
        let has_enough = limits.workers.is_some_and(|workers| workers >= limits.pools.len());
        pools.reserves = has_enough && limits.pools.len() > 1;
        let auto_fence = limits.has_fenced_pool && (limits.is_unmatched || limits.pools.len() > 1);
        pools.is_matched = !limits.is_unmatched && limits.pools.len() == 1;
        pools.has_warned &= self.workers() == limits.workers;
        (pools.ids, pools.fence_alerts) = (limits.pools, alerts.cloned());
        pools.by_id.retain(|_, share| Arc::strong_count(share) > 1);
        for (id, share) in &pools.by_id {
            share.reserved.configure(pools.reserve_for(id), now);
        }
        let reserved = if pools.reserves { pools.ids.len() } else { 0 };
        let common = limits.workers.map_or(0, |workers| workers - reserved);
        let settings = Settings::at_most(common).max_wait(Duration::MAX);
        self.common.configure(settings.auto_fence(auto_fence), now);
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
        if !pools.is_matched {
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
        self.outstanding.load(Relaxed)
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
    ///
    /// Admission alone cannot ensure that just after a reload has divided the workers anew.
    pub(crate) fn try_begin(&self) -> bool {
        let workers = self.workers.load(Relaxed);
        self.outstanding.try_update(Relaxed, Relaxed, |it| (it < workers).then(|| it + 1)).is_ok()
    }

    /// Counts a request that it is working on already, even above its workers.
    pub(crate) fn count_started(&self) {
        self.outstanding.fetch_add(1, Relaxed);
    }

    pub(crate) fn end(&self) {
        if self.outstanding.fetch_sub(1, Relaxed) == 1 {
            self.unanswered_since.clear();
        }
    }

    pub(crate) fn record_request(&self) {
        self.requests.fetch_add(1, Relaxed);
        if self.unanswered_since.get().is_none() {
            self.unanswered_since.set(now());
        }
    }

    pub(crate) fn record_heard(&self) {
        self.last_heard.set(now());
        self.is_unreachable.store(false, Relaxed);
        self.unanswered_since.clear();
    }

    /// Raises and lifts its fences. Requests call it, since without them no fence matters.
    pub(crate) fn update_fences(&self) {
        let now = now();
        if self.last_tick.get().is_some_and(|last| now < last + RECHECK) {
            return;
        }
        self.last_tick.set(now);
        self.warn_if_workers_are_fewer();
        for event in self.common.tick(now) {
            self.report(&event);
        }
    }

    fn report(&self, event: &FenceEvent) {
        let pools = self.pools.lock();
        let Some(alerts) = &pools.fence_alerts else { return };
        let mut bulkheads = pools.by_id.values().filter_map(|it| it.bulkhead.lock().upgrade());
        let route = bulkheads.find_map(|bulkhead| bulkhead.route_name(event.route));
        let route = route.as_deref().unwrap_or("a rare route");
        let route = &event.label.words(event.name.as_deref(), route);
        let phase = match event.change {
            FenceChange::Raised => Phase::Raised,
            FenceChange::Lifted => Phase::Recovered,
        };
        let workers = self.workers().unwrap_or_default();
        alerts.send(
            Alert::fence(phase, &self.name, route, event.running, workers, event.usual_time)
                .of_label(event.label.kind != LabelKind::Route),
        );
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
