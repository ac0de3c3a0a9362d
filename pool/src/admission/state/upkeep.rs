//! The steps that visit every route. None of them runs for each request.

use super::State;
use crate::admission::history::History;
use crate::admission::queue::List;
use crate::admission::{FenceChange, FenceEvent, Refusal, RouteStats, Settings};

/// A route is dropped after this many seconds without a request, or after the second number if
/// the table is nearly full.
const IDLE_LIFE: f64 = 3600.0;
const CROWDED_IDLE_LIFE: f64 = 10.0;

impl State {
    pub(in crate::admission) fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        self.review_routes();
    }

    pub(in crate::admission) fn tick(&mut self) -> Vec<FenceEvent> {
        let elapsed = self.now - self.last_tick;
        self.last_tick = self.now;
        let idle_life = if self.routes.is_nearly_full() { CROWDED_IDLE_LIFE } else { IDLE_LIFE };
        let mut events = Vec::new();
        for index in self.routes.indexes() {
            events.extend(self.tick_route(index, elapsed));
            let route = &self.routes[index];
            if route.forgotten || self.now - route.last_start > idle_life {
                self.remove_if_unused(index);
            }
        }
        self.review_routes();
        events
    }

    fn tick_route(&mut self, index: usize, elapsed: f64) -> Option<FenceEvent> {
        let route = &mut self.routes[index];
        let event = if self.settings.auto_fence {
            route.tick(self.queue.line_length(index), elapsed, self.now)?
        } else {
            let change = route.fence.lift()?;
            route.event(change)?
        };
        match event.change {
            FenceChange::Raised => {
                self.fenced += 1;
                self.refuse_line(index, Refusal::Fenced);
            }
            FenceChange::Lifted => self.fenced -= 1,
        }
        Some(event)
    }

    /// Has every line judged again, since time or the settings have changed.
    fn review_routes(&mut self) {
        self.routes.recount_all(self.now);
        for index in self.routes.indexes() {
            self.list(index, List::Ready);
        }
    }

    pub(in crate::admission) fn restore(&mut self, route: u64, usual_places: f64, usual_time: f64) {
        let index = self.index_of(route);
        self.routes[index].history = History::restored(usual_places, usual_time);
        self.route_changed(index);
    }

    pub(in crate::admission) fn forget(&mut self, route: u64) {
        if let Some(index) = self.routes.find(route) {
            self.routes[index].forgotten = true;
            self.remove_if_unused(index);
        }
    }

    /// A fenced route stays until its fence lifts, so that each fence gets both of its events.
    pub(super) fn remove_if_unused(&mut self, index: usize) {
        let route = &self.routes[index];
        if route.running == 0 && self.queue.line_length(index) == 0 && !route.fence.is_up() {
            self.routes.remove(index);
        }
    }

    pub(in crate::admission) fn route_stats(&self) -> Vec<RouteStats> {
        let stats = |index| self.routes[index].stats(self.queue.line_length(index));
        self.routes.indexes().filter_map(stats).collect()
    }
}
