//! The steps that only the tower layer takes.

use std::sync::Arc;

use super::State;
use crate::admission::route::Grant;
use crate::admission::{Ending, FenceEvent, Named, NamedRoute};

/// In seconds.
const TICK_INTERVAL: f64 = 0.25;

impl State {
    pub(in crate::admission) fn index_of_named(
        &mut self,
        route: NamedRoute<impl FnOnce() -> Arc<str>>,
    ) -> usize {
        let index = self.index_of(route.number);
        self.routes[index].name.get_or_insert_with(route.name);
        index
    }

    /// A route has no entry of its own if the table is full.
    pub(in crate::admission) fn name_of(&self, route: u64) -> Arc<str> {
        let name = self.routes.find(route).and_then(|index| self.routes[index].name.clone());
        name.unwrap_or_else(|| "a rare route".into())
    }

    pub(in crate::admission) fn tick_if_due(&mut self) -> Vec<Named<FenceEvent>> {
        if self.now - self.last_tick < TICK_INTERVAL {
            return Vec::new();
        }
        self.tick().into_iter().map(|event| (self.name_of(event.route), event)).collect()
    }

    /// Dropping a future seldom stops a query that it has sent. But a client that leaves early
    /// says nothing about the route, and nor does a single one that leaves a slow request.
    pub(in crate::admission) fn abandon(&mut self, grant: Grant) {
        let (route, now) = (&mut self.routes[grant.index], self.now);
        // A route that has never answered has no usual time, so each of its drops counts.
        let is_slow = route.is_silent(now) || route.history.usual_time().is_none();
        route.slow_drops = route.slow_drops.saturating_add(is_slow.into());
        let looks_hung = grant.is_late(now) || route.is_overdue(now) || route.slow_drops >= 2;
        self.end(grant, looks_hung.then_some(Ending::Expired));
    }
}
