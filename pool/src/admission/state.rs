//! Everything that changes under admission's one lock.

use std::collections::BTreeMap;
use std::mem;
use std::task::{Poll, Waker};
use std::time::Instant;

use super::{Ending, FenceEvent, Refusal, RouteStats, Settings, Stats};

/// A place that is taken.
pub(super) struct Grant;

/// A request's position in the queue.
pub(super) struct Turn {
    number: u64,
    pub(super) deadline: Instant,
}

pub(super) struct State {
    settings: Settings,
    closed: bool,
    running: usize,
    next_turn: u64,
    waiting: BTreeMap<u64, Option<Waker>>,
    decided: BTreeMap<u64, Result<Grant, Refusal>>,
    wakers: Vec<Waker>,
}

impl State {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            closed: false,
            running: 0,
            next_turn: 0,
            waiting: BTreeMap::new(),
            decided: BTreeMap::new(),
            wakers: Vec::new(),
        }
    }

    pub(super) fn configure(&mut self, settings: Settings, _now: Instant) {
        self.settings = settings;
        self.serve_waiters();
    }

    pub(super) fn try_enter(&mut self, route: u64, now: Instant) -> Option<Grant> {
        (!self.closed && self.running < self.settings.places).then(|| self.occupy(route, now))
    }

    pub(super) fn occupy(&mut self, _route: u64, _now: Instant) -> Grant {
        self.running += 1;
        Grant
    }

    pub(super) fn check(&mut self, _route: u64, _now: Instant) -> Result<(), Refusal> {
        if self.closed {
            Err(Refusal::Closed)
        } else if self.running < self.settings.places || self.waiting.len() < self.settings.queue {
            Ok(())
        } else {
            Err(Refusal::Full)
        }
    }

    pub(super) fn enqueue(&mut self, route: u64, now: Instant) -> Result<Turn, Refusal> {
        self.check(route, now)?;
        self.next_turn += 1;
        self.waiting.insert(self.next_turn, None);
        Ok(Turn { number: self.next_turn, deadline: now + self.settings.max_wait })
    }

    pub(super) fn poll(
        &mut self,
        turn: &mut Turn,
        waker: &mut Option<Waker>,
        now: Instant,
    ) -> Poll<Result<Grant, Refusal>> {
        if let Some(outcome) = self.decided.remove(&turn.number) {
            return Poll::Ready(outcome);
        }
        if now >= turn.deadline {
            self.wakers.extend(self.waiting.remove(&turn.number).flatten());
            return Poll::Ready(Err(Refusal::WaitedTooLong));
        }
        *waker = self.waiting.insert(turn.number, waker.take()).flatten();
        Poll::Pending
    }

    pub(super) fn withdraw(&mut self, turn: &Turn) -> Option<Waker> {
        if let Some(Ok(grant)) = self.decided.remove(&turn.number) {
            self.release(grant);
        }
        self.waiting.remove(&turn.number).flatten()
    }

    pub(super) fn finish(&mut self, grant: Grant, _ending: Ending, _now: Instant) {
        self.release(grant);
    }

    pub(super) fn progress(&mut self, _grant: &Grant, _now: Instant) {}

    pub(super) fn release(&mut self, _grant: Grant) {
        self.running -= 1;
        self.serve_waiters();
    }

    fn serve_waiters(&mut self) {
        while self.running < self.settings.places
            && let Some((number, waker)) = self.waiting.pop_first()
        {
            self.running += 1;
            self.decided.insert(number, Ok(Grant));
            self.wakers.extend(waker);
        }
    }

    pub(super) fn close(&mut self) {
        self.closed = true;
        while let Some((number, waker)) = self.waiting.pop_first() {
            self.decided.insert(number, Err(Refusal::Closed));
            self.wakers.extend(waker);
        }
    }

    pub(super) fn stats(&self) -> Stats {
        let queued = self.waiting.len();
        Stats { places: self.settings.places, running: self.running, queued, fenced: 0 }
    }

    pub(super) fn tick(&mut self, _now: Instant) -> Vec<FenceEvent> {
        Vec::new()
    }

    pub(super) fn routes(&self, _now: Instant) -> Vec<RouteStats> {
        Vec::new()
    }

    pub(super) fn forget(&mut self, _route: u64) {}

    pub(super) fn take_wakers(&mut self) -> Vec<Waker> {
        mem::take(&mut self.wakers)
    }
}
