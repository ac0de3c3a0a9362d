//! Decides which requests are worked on now, which wait and which are refused.
//!
//! A [`Place`] is the right to have one request worked on, by a thread, a future or another
//! server. [`Admission`] hands places out. It is told the time, and knows no threads or URLs.
//!
//! ```
//! use cofferdam_pool::admission::{Admission, Ending, Entry, Refusal, Settings};
//! use std::time::Instant;
//!
//! let admission = Admission::new(Settings::new(1).queue(1));
//! let (route, now) = (0, Instant::now());
//!
//! let Ok(Entry::Admitted(place)) = admission.enter(route, now) else { panic!() };
//! let Ok(Entry::Queued(_waiter)) = admission.enter(route, now) else { panic!() };
//! assert_eq!(admission.check(route, now), Err(Refusal::Full));
//!
//! place.finish(Ending::Answered, now);
//! assert_eq!(admission.stats().queued, 0);
//! ```
//!
//! [`Shares`] divides any other resource, such as connections or bytes, among several pools.

mod ending;
mod fence;
mod history;
#[cfg(feature = "tower")]
mod named;
mod place;
mod queue;
mod report;
mod route;
mod rule;
mod settings;
mod shares;
mod state;
mod table;

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use ending::Ending;
#[cfg(feature = "tower")]
pub(crate) use named::{Named, NamedRoute};
pub use place::{Place, Waiter};
pub use report::{FenceChange, FenceEvent, Refusal, RouteStats, Stats};
pub use settings::Settings;
pub use shares::{Grow, Holder, Lease, Share, Shares};

use crate::sync::Mutex;
use state::State;

/// A set of places and the queue for them. Clones share one set.
///
/// A `route` is any number that is the same for requests of one kind. It matters only with
/// [`Settings::auto_fence`].
#[derive(Clone)]
pub struct Admission(Arc<Mutex<State>>);

/// A request that was not refused.
#[derive(Debug)]
#[must_use = "dropping an entry gives up its place or its turn"]
pub enum Entry {
    /// It may start now.
    Admitted(Place),
    /// It must wait for a place.
    Queued(Waiter),
}

impl Admission {
    /// Makes a set of places, all free.
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Mutex::new(State::new(settings))))
    }

    /// Changes the settings. Waiters get new places at once, and what was learned stays.
    ///
    /// No place is taken back, and waiters keep their turns and their deadlines.
    pub fn configure(&self, settings: Settings, now: Instant) {
        self.update_at(now, |state| state.configure(settings));
    }

    /// Gives the request a place, or a turn in the queue.
    ///
    /// # Errors
    /// The request may neither start nor wait.
    pub fn enter(&self, route: u64, now: Instant) -> Result<Entry, Refusal> {
        self.update_at(now, |state| {
            let index = state.index_of(route);
            self.start_or_enqueue(state, index, now)
        })
    }

    fn start_or_enqueue(
        &self,
        state: &mut State,
        index: usize,
        now: Instant,
    ) -> Result<Entry, Refusal> {
        Ok(if state.may_start(index) {
            Entry::Admitted(Place::new(self.clone(), state.start(index)))
        } else {
            Entry::Queued(Waiter::new(self.clone(), state.enqueue(index, now)?))
        })
    }

    /// Gives the request a place if it may start now. It never queues.
    pub fn try_enter(&self, route: u64, now: Instant) -> Option<Place> {
        self.update_at(now, |state| {
            let index = state.index_of(route);
            state.may_start(index).then(|| Place::new(self.clone(), state.start(index)))
        })
    }

    /// Says whether [`enter`](Self::enter) would refuse the request now. It takes nothing, but
    /// a refusal counts in [`RouteStats::refused`].
    ///
    /// # Errors
    /// The refusal that `enter` would give.
    pub fn check(&self, route: u64, now: Instant) -> Result<(), Refusal> {
        self.update_at(now, |state| {
            let index = state.index_of(route);
            if state.may_start(index) { Ok(()) } else { state.may_wait(index) }
        })
    }

    /// Takes a place even above the limit, for a request that is already being worked on.
    pub fn occupy(&self, route: u64, now: Instant) -> Place {
        self.update_at(now, |state| {
            let index = state.index_of(route);
            Place::new(self.clone(), state.start(index))
        })
    }

    /// Refuses the waiters and every later request. Places that are held stay valid.
    pub fn close(&self) {
        self.update(State::close);
    }

    /// The counts now.
    pub fn stats(&self) -> Stats {
        self.0.lock().stats()
    }

    /// Raises and lifts fences, and returns those that changed. With fences on, call it about
    /// four times a second: it also updates what is usual for each route.
    pub fn tick(&self, now: Instant) -> Vec<FenceEvent> {
        self.update_at(now, State::tick)
    }

    /// What is known of each route, in no set order.
    pub fn routes(&self, now: Instant) -> Vec<RouteStats> {
        self.update_at(now, |state| state.route_stats())
    }

    /// Says what is usual for a route, as [`routes`](Self::routes) of another process gave it.
    pub fn restore(&self, route: u64, usual_places: f64, usual_time: Duration, now: Instant) {
        self.update_at(now, |state| state.restore(route, usual_places, usual_time.as_secs_f64()));
    }

    /// Drops what was learned of a route, once it has no requests left.
    pub fn forget(&self, route: u64) {
        self.update(|state| state.forget(route));
    }

    fn update_at<T>(&self, now: Instant, change: impl FnOnce(&mut State) -> T) -> T {
        self.update(|state| {
            state.set_time(now);
            change(state)
        })
    }

    /// Changes the state, serves the waiters that can now start, and wakes them. A waker may run any
    /// code, so it is called after the lock is released.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let result = change(&mut state);
        let wakers = state.serve_waiters();
        drop(state);
        for waker in wakers {
            waker.wake();
        }
        result
    }
}

impl Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Admission").field(&self.stats()).finish()
    }
}
