//! One pool's answers since its start, and its requests of the last minute by route.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::request::{Context, RequestState};
use cofferdam_router::RouteId;
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::slices::Slices;
use super::totals::RouteTotals;
use super::{Answers, Counts, Load, PerSelector, RATE_SPAN};

const REMEMBERED: Duration = Duration::from_secs(60);
/// Routes that are not learned yet share a key. This keeps their quick requests from hiding a hang.
const QUICK: Duration = Duration::from_millis(250);
/// Further routes of one table count as `UNNAMED`.
const MOST_ROUTES: usize = 1024;
/// No learner has a name for it.
const UNNAMED: u64 = 1;

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) answers: Answers,
    fresh: PerSelector<RouteTable>,
    merged: Mutex<Merged>,
}

#[derive(Default)]
struct Merged {
    slices: Slices<Slice>,
    /// The requests since the last tick.
    this_second: u64,
    totals: RouteTotals,
}

#[derive(Default)]
struct Slice {
    routes: RouteTable,
    peak_rate: u64,
}

#[derive(Default)]
struct RouteTable(HashMap<RouteKey, RouteRecord>);

/// What finished in a stretch of time.
pub(crate) struct Window {
    pub(crate) began: Instant,
    pub(crate) load: Load,
    routes: RouteTable,
    /// The most requests in one second.
    pub(crate) peak_rate: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RouteKey {
    pub(crate) route: u64,
    /// The address of the application, whose record keeps it alive.
    app: usize,
    is_quick: bool,
}

#[derive(Clone)]
pub(crate) struct RouteRecord {
    pub(crate) app: Arc<Context>,
    /// The segments in the path of its handler, with the context path's.
    pub(crate) handler_depth: usize,
    pub(crate) counts: Counts,
}

impl Traffic {
    pub(crate) fn of(bulkhead: &Bulkhead) -> &Self {
        bulkhead.telemetry_state.get()
    }

    pub(crate) fn record(state: &RequestState, counts: &Counts) {
        let key = RouteKey::of(state, counts.load);
        let mut table = Self::of(&state.route.bulkhead).fresh.get_or_default().lock();
        table.add(key, counts, || RouteRecord::of(state));
    }

    /// Call it once a second.
    pub(crate) fn tick(bulkhead: &Bulkhead, now: Instant) {
        let mut merged = Self::collect(bulkhead, now);
        merged.this_second = 0;
        merged.slices.advance(now, REMEMBERED);
    }

    /// Returns the last minute, from its first request.
    pub(crate) fn recent(bulkhead: &Bulkhead, now: Instant) -> Window {
        let (load, routes) = Default::default();
        let mut window = Window { began: now, load, routes, peak_rate: 0 };
        for (began, slice) in Self::collect(bulkhead, now).slices.last(now, REMEMBERED) {
            window.peak_rate = window.peak_rate.max(slice.peak_rate);
            for (key, record) in &slice.routes.0 {
                window.began = window.began.min(*began);
                window.load += record.counts.load;
                window.routes.merge(*key, record);
            }
        }
        window
    }

    /// Returns each route's counts of the last seconds, and the time that they cover.
    pub(super) fn latest(bulkhead: &Bulkhead, now: Instant) -> (HashMap<u64, Counts>, Duration) {
        let (merged, mut routes) = (Self::collect(bulkhead, now), HashMap::<_, Counts>::default());
        for (key, record) in merged.slices.last(now, RATE_SPAN).flat_map(|it| &it.1.routes.0) {
            *routes.entry(key.route).or_default() += &record.counts;
        }
        (routes, merged.slices.covered(now, RATE_SPAN))
    }

    /// Returns the counts since the pool's start, by the route's name.
    pub(crate) fn totals(bulkhead: &Bulkhead) -> Vec<(String, Counts)> {
        Self::collect(bulkhead, Instant::now()).totals.by_name()
    }

    fn collect(bulkhead: &Bulkhead, now: Instant) -> MutexGuard<'_, Merged> {
        let traffic = Self::of(bulkhead);
        let mut guard = traffic.merged.lock();
        let merged = &mut *guard;
        for fresh in &traffic.fresh {
            // The selector waits only for this copy.
            let records: Vec<_> = fresh.lock().0.drain().collect();
            let slice = merged.slices.newest();
            for (key, record) in records {
                merged.this_second += record.counts.load.requests;
                merged.totals.add(key.route, &record.counts, now, || {
                    let is_learned = RouteId::from(key.route).is_learned();
                    is_learned.then(|| bulkhead.route_name(key.route))?
                });
                slice.routes.merge(key, &record);
            }
            slice.peak_rate = slice.peak_rate.max(merged.this_second);
        }
        guard
    }
}

impl RouteTable {
    fn add(&mut self, mut key: RouteKey, counts: &Counts, empty: impl FnOnce() -> RouteRecord) {
        if self.0.len() >= MOST_ROUTES && !self.0.contains_key(&key) {
            key.route = UNNAMED;
        }
        self.0.entry(key).or_insert_with(empty).counts += counts;
    }

    fn merge(&mut self, key: RouteKey, record: &RouteRecord) {
        let empty = || RouteRecord { counts: Counts::default(), ..record.clone() };
        self.add(key, &record.counts, empty);
    }
}

impl Window {
    /// Counts a request that still runs.
    pub(crate) fn add_running(&mut self, state: &RequestState, age: Duration) -> RouteKey {
        let counts = Counts { load: Load::of_one(Some(age)), ..Counts::default() };
        let key = RouteKey::of(state, counts.load);
        self.routes.add(key, &counts, || RouteRecord::of(state));
        self.load += counts.load;
        key
    }

    pub(crate) fn routes(&self) -> impl Iterator<Item = (&RouteKey, &RouteRecord)> {
        self.routes.0.iter()
    }
}

impl RouteKey {
    fn of(state: &RequestState, load: Load) -> Self {
        let is_slow = load.worker_time >= QUICK;
        let learned = is_slow.then(|| learned_since_arrival(state)).flatten();
        Self {
            route: learned.unwrap_or(state.route.key),
            app: Arc::as_ptr(&state.route.mounted.app).addr(),
            is_quick: load.served > 0 && !is_slow,
        }
    }
}

impl RouteRecord {
    fn of(RequestState { route, .. }: &RequestState) -> Self {
        Self {
            app: Arc::clone(&route.mounted.app),
            handler_depth: route.path()[..route.handler_end].matches('/').count(),
            counts: Counts::default(),
        }
    }
}

/// Without this, a flood that queued before its route was learned would never get a name.
fn learned_since_arrival(state: &RequestState) -> Option<u64> {
    let (route, method) = (&state.route, state.meta.method.as_str());
    if RouteId::from(route.key).is_learned() {
        return None;
    }
    let present = (route.bulkhead)
        .with_routes(|it| it.learner.peek(method, route.path(), route.fence_by_value()))?;
    present.is_learned().then(|| present.into())
}
