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

mod blame;
mod capacity;
mod congestion;
mod ending;
mod fence;
mod labels;
mod line;
mod place;
mod queue;
mod record;
mod report;
mod request;
mod rule;
mod settings;
mod shares;
mod slow_limit;
mod state;
mod streams;
mod table;
mod timing;
mod usage;

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use ending::Ending;
pub use labels::{Label, LabelKind, Labels};
pub use place::{Place, Waiter};
pub use report::{
    Blame, ClientStats, Condition, FenceChange, FenceEvent, Refusal, RouteStats, Stats,
};
pub use settings::Settings;
pub use shares::{Grow, Holder, Lease, Share, Shares};

use crate::sync::Mutex;
use state::State;

/// A set of places and the queue for them. Clones share one set.
///
/// A request enters with its [`Labels`], or with only the number of its route. They matter only
/// with [`Settings::auto_fence`].
#[derive(Clone)]
pub struct Admission(Arc<Mutex<State>>);

type Namer<'a> = Option<&'a mut dyn FnMut(Label) -> Arc<str>>;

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
    pub fn enter(&self, labels: impl Into<Labels>, now: Instant) -> Result<Entry, Refusal> {
        self.enter_with(&labels.into(), None, now)
    }

    /// Like [`enter`](Self::enter), with a way to name the labels for reports.
    ///
    /// `name` is called once for a route, and once for another label that has drawn attention. It
    /// runs under the lock, so it must not use this admission.
    ///
    /// # Errors
    /// The request may neither start nor wait.
    pub fn enter_named(
        &self,
        labels: impl Into<Labels>,
        mut name: impl FnMut(Label) -> Arc<str>,
        now: Instant,
    ) -> Result<Entry, Refusal> {
        self.enter_with(&labels.into(), Some(&mut name), now)
    }

    fn enter_with(&self, labels: &Labels, name: Namer<'_>, now: Instant) -> Result<Entry, Refusal> {
        self.update_at(now, |state| {
            let id = state.arrive(labels);
            let started = state.try_start(id);
            if let Some(name) = name {
                state.name_labels(id, name);
            }
            Ok(match started {
                Ok(()) => Entry::Admitted(Place::new(self.clone(), id)),
                Err(line) => {
                    Entry::Queued(Waiter::new(self.clone(), state.enqueue(id, line, now)?))
                }
            })
        })
    }

    /// Gives the request a place if it may start now. It never queues.
    pub fn try_enter(&self, labels: impl Into<Labels>, now: Instant) -> Option<Place> {
        self.try_enter_with(&labels.into(), None, now)
    }

    /// Like [`try_enter`](Self::try_enter), and names labels as [`enter_named`](Self::enter_named).
    pub fn try_enter_named(
        &self,
        labels: impl Into<Labels>,
        mut name: impl FnMut(Label) -> Arc<str>,
        now: Instant,
    ) -> Option<Place> {
        self.try_enter_with(&labels.into(), Some(&mut name), now)
    }

    fn try_enter_with(&self, labels: &Labels, name: Namer<'_>, now: Instant) -> Option<Place> {
        self.update_at(now, |state| {
            let id = state.arrive(labels);
            let started = state.try_start(id);
            if let Some(name) = name {
                state.name_labels(id, name);
            }
            started.map_err(|_| state.discard(id)).ok().map(|()| Place::new(self.clone(), id))
        })
    }

    /// Says whether [`enter`](Self::enter) would refuse the request now. It takes nothing, but
    /// a refusal counts in [`RouteStats::refused`].
    ///
    /// # Errors
    /// The refusal that `enter` would give.
    pub fn check(&self, labels: impl Into<Labels>, now: Instant) -> Result<(), Refusal> {
        let labels = labels.into();
        self.update_at(now, |state| state.check(&labels))
    }

    /// Takes a place even above the limit, for a request that is already being worked on.
    pub fn occupy(&self, labels: impl Into<Labels>, now: Instant) -> Place {
        let labels = labels.into();
        Place::new(self.clone(), self.update_at(now, |state| state.occupy(&labels)))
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
    /// four times a second: it also finds late requests while none arrive.
    pub fn tick(&self, now: Instant) -> Vec<FenceEvent> {
        self.update_at(now, State::tick)
    }

    /// Ticks, unless the last tick was less than a quarter of a second ago.
    pub fn tick_if_due(&self, now: Instant) -> Vec<FenceEvent> {
        self.update_at(now, State::tick_if_due)
    }

    /// The labels that explain late requests, whether or not they are fenced off.
    pub fn blamed(&self, now: Instant) -> Vec<Blame> {
        self.update_at(now, |state| state.blamed())
    }

    /// The blamed label that a request with these labels would carry, if any.
    pub fn blamed_among(&self, labels: impl Into<Labels>) -> Option<Label> {
        let labels = labels.into();
        self.0.lock().blamed_among(&labels)
    }

    /// The name that [`enter_named`](Self::enter_named) gave a label.
    pub fn name_of(&self, label: Label) -> Option<Arc<str>> {
        self.0.lock().name_of(label)
    }

    /// The hundred clients that use the most, heaviest first.
    pub fn clients(&self, now: Instant) -> Vec<ClientStats> {
        self.update_at(now, |state| state.client_stats())
    }

    /// Says that the application has restarted, so that abandoned requests hold no worker.
    pub fn forget_abandoned(&self) {
        self.update(|state| state.limit_abandoned(0));
    }

    /// What is known of each route, in no set order.
    pub fn routes(&self, now: Instant) -> Vec<RouteStats> {
        self.update_at(now, |state| state.route_stats())
    }

    /// Says what is usual for a route, as [`routes`](Self::routes) of another process gave it.
    pub fn restore(&self, route: u64, usual_places: f64, usual_time: Duration, now: Instant) {
        self.update_at(now, |state| state.restore(route, usual_places, usual_time.as_secs_f64()));
    }

    /// Says that an earlier process left `count` hung requests in the application, which have
    /// `label` and are on `route`. They count as abandoned, and the label is blamed.
    pub fn inherit(
        &self,
        label: Label,
        name: Option<Arc<str>>,
        route: u64,
        count: usize,
        now: Instant,
    ) {
        self.update_at(now, |state| state.inherit(label, name, route, count));
    }

    /// Takes the oldest abandoned request to have ended, which may make room for a probe.
    pub fn forget_oldest_abandoned(&self) {
        self.update(State::forget_oldest_abandoned);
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
        wakers.wake();
        result
    }
}

impl Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Admission").field(&self.stats()).finish()
    }
}
