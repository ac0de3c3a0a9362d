//! Admission for the tower layer, whose routes have names and which has no thread to tick it.
//!
//! A name is kept in its route's entry, so the limit on routes bounds the names too.

use std::sync::Arc;
use std::time::Instant;

use super::state::State;
use super::{Admission, Entry, FenceEvent, Refusal, RouteStats};

/// A route's name, with something that is known of the route.
pub(crate) type Named<T> = (Arc<str>, T);

/// A route's number, and a way to make its name the first time that it is seen.
pub(crate) struct NamedRoute<F> {
    pub(crate) number: u64,
    pub(crate) name: F,
}

impl Admission {
    /// Does [`tick_if_due`](Self::tick_if_due) and [`enter`](Self::enter) under one lock.
    pub(crate) fn enter_named(
        &self,
        route: NamedRoute<impl FnOnce() -> Arc<str>>,
        now: Instant,
    ) -> (Result<Entry, Refusal>, Vec<Named<FenceEvent>>) {
        self.update_at(now, |state| {
            let events = state.tick_if_due();
            let index = state.index_of_named(route);
            (self.start_or_enqueue(state, index, now), events)
        })
    }

    /// Ticks, unless the last tick was less than a quarter of a second ago.
    pub(crate) fn tick_if_due(&self, now: Instant) -> Vec<Named<FenceEvent>> {
        self.update_at(now, State::tick_if_due)
    }

    pub(crate) fn route_name(&self, route: u64) -> Arc<str> {
        self.0.lock().name_of(route)
    }

    pub(crate) fn named_routes(&self) -> Vec<Named<RouteStats>> {
        let state = self.0.lock();
        state.route_stats().into_iter().map(|stats| (state.name_of(stats.route), stats)).collect()
    }
}
