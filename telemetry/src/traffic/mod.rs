//! What became of the requests of each pool, route and client.
//!
//! A selector counts into tables of its own, which are bounded and keep their memory. The sampler
//! empties them once a second, and so does each reader. No selector ever waits for another.

mod clients;
mod counts;
mod load;
mod pool;
mod rates;
mod slices;
mod totals;

use std::time::{Duration, Instant};

pub(crate) use clients::Clients;
use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::request::RequestState;
pub(crate) use counts::{Answers, Counts, TIME_BOUNDS};
use crossbeam_utils::CachePadded;
pub(crate) use load::Load;
use parking_lot::Mutex;
pub(crate) use pool::{RouteKey, RouteRecord, Traffic, Window};
pub use rates::{ClientRates, Rates, route_rates};
use thread_local::ThreadLocal;

/// Rates cover at most this long.
const RATE_SPAN: Duration = Duration::from_secs(15);

type PerSelector<T> = ThreadLocal<CachePadded<Mutex<T>>>;

/// Calls `visit` with each request that has a place in the pool, and its time there.
pub(crate) fn for_each_running(
    bulkhead: &Bulkhead,
    now: Instant,
    mut visit: impl FnMut(&RequestState, Duration),
) {
    for task in bulkhead.pool.workers().iter().filter_map(|worker| worker.task()) {
        if let Some(state) = task.subject().as_deref().and_then(RequestState::of) {
            visit(state, task.age(now));
        }
    }
    for held in bulkhead.held.all() {
        if let (Some(place), Some(state)) = (held.sample(now), RequestState::of(&*held.subject)) {
            visit(state, place.age);
        }
    }
}
