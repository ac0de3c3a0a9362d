//! Everything that changes under admission's one lock: here, taking and freeing places.

#[cfg(feature = "tower")]
mod named;
mod upkeep;
mod waiting;

use std::task::Waker;
use std::time::Instant;

pub(super) use waiting::Turn;

use super::queue::{List, WaitQueue};
use super::route::Grant;
use super::rule::{Claim, Verdict};
use super::table::{RouteTable, SHARED};
use super::{Ending, Settings, Stats};

/// How many of the routes that lacked room are judged again when a place is freed. The others are
/// judged when one of their own requests ends, and at each tick.
const RETRIED_ROUTES: usize = 4;

pub(super) struct State {
    settings: Settings,
    closed: bool,
    running: usize,
    routes: RouteTable,
    queue: WaitQueue,
    /// The first time that it was told.
    epoch: Option<Instant>,
    /// The latest time that it was told, in seconds from the epoch. It never goes back, although
    /// threads may take the lock in another order than they read the clock.
    now: f64,
    last_tick: f64,
    fenced: usize,
}

impl State {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            closed: false,
            running: 0,
            routes: RouteTable::new(),
            queue: WaitQueue::default(),
            epoch: None,
            now: 0.0,
            last_tick: 0.0,
            fenced: 0,
        }
    }

    pub(super) fn set_time(&mut self, now: Instant) {
        let epoch = *self.epoch.get_or_insert(now);
        self.now = self.now.max(now.saturating_duration_since(epoch).as_secs_f64());
    }

    /// The index of the route that a request belongs to.
    pub(super) fn index_of(&mut self, route: u64) -> usize {
        if !self.settings.auto_fence {
            return SHARED;
        }
        self.routes.find_or_add(route, self.now)
    }

    fn free(&self) -> usize {
        self.settings.places.saturating_sub(self.running)
    }

    /// A place must be free.
    fn judge(&self, index: usize) -> Verdict {
        if !self.settings.auto_fence {
            return Verdict::Admit;
        }
        let (route, others) = (&self.routes[index], self.routes.others(index));
        Claim { route, others, places: self.settings.places, free: self.free(), now: self.now }
            .judge()
    }

    /// Whether a new request may start. The other routes' waiters have all been denied the free
    /// places, so it overtakes only those that could not use them.
    pub(super) fn may_start(&mut self, index: usize) -> bool {
        if self.closed || self.free() == 0 || self.queue.line_length(index) > 0 {
            return false;
        }
        let is_admitted = self.judge(index) == Verdict::Admit;
        self.routes[index].held_back |= !is_admitted;
        is_admitted
    }

    pub(super) fn start(&mut self, index: usize) -> Grant {
        self.running += 1;
        let behind = self.queue.line_length(index).saturating_sub(1);
        let grant = self.routes[index].start(index, behind, self.now);
        self.route_changed(index);
        grant
    }

    pub(super) fn end(&mut self, grant: Grant, ending: Option<Ending>) {
        self.running -= 1;
        let ending = ending.filter(|_| self.settings.auto_fence);
        self.routes[grant.index].end(&grant, ending, self.now);
        self.route_changed(grant.index);
    }

    /// A route that has never given another answer is dropped, so that a scan of made-up paths
    /// does not fill the table.
    pub(super) fn end_not_found(&mut self, grant: Grant) {
        let index = grant.index;
        if self.routes[index].history.usual_time().is_some() {
            return self.end(grant, Some(Ending::Answered));
        }
        self.end(grant, Some(Ending::Failed));
        self.remove_if_unused(index);
    }

    pub(super) fn progress(&mut self, grant: &Grant) {
        self.routes[grant.index].hear(self.now);
        self.route_changed(grant.index);
    }

    fn route_changed(&mut self, index: usize) {
        if self.settings.auto_fence {
            self.routes.recount(index, self.now);
        }
        self.list(index, List::Ready);
    }

    /// With fences, the route that has the fewest running goes first.
    fn list(&mut self, index: usize, list: List) {
        let priority = if self.settings.auto_fence { self.routes[index].running } else { 0 };
        self.queue.list(index, list, priority);
    }

    /// Ends every change: gives free places to waiters, and returns the wakers to call.
    pub(super) fn serve_waiters(&mut self) -> Vec<Waker> {
        while self.queue.len() > 0
            && self.free() > 0
            && let Some(index) = self.next_to_serve()
        {
            let oldest = self.queue.line(index).next().expect("an empty line is never listed");
            let grant = self.start(index);
            self.queue.decide(oldest, Ok(grant));
            self.list(index, List::Ready);
        }
        self.queue.take_wakers()
    }

    /// A route that is denied leaves the ready list, so each is passed over only once.
    fn next_to_serve(&mut self) -> Option<usize> {
        loop {
            let ready = self.queue.listed(List::Ready).next();
            let retried = self.queue.listed(List::AwaitingRoom).take(RETRIED_ROUTES);
            for rank in retried.take_while(|&rank| ready.is_none_or(|ready| rank < ready)) {
                if self.judge(rank.index) == Verdict::Admit {
                    return Some(rank.index);
                }
            }
            let index = ready?.index;
            match self.judge(index) {
                Verdict::Admit => return Some(index),
                Verdict::AwaitRoom => self.list(index, List::AwaitingRoom),
                Verdict::AwaitAnswer => self.queue.unlist(index),
            }
            self.routes[index].held_back = true;
        }
    }

    pub(super) fn stats(&self) -> Stats {
        Stats {
            places: self.settings.places,
            running: self.running,
            queued: self.queue.len(),
            fenced: self.fenced,
        }
    }
}
