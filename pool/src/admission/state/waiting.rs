//! Joining the queue, and the ways to leave it without a place.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::State;
use crate::admission::Refusal;
use crate::admission::queue::{List, WaiterId};
use crate::admission::route::Grant;

/// How long the request of a fenced route may wait, and how many of them may.
const FENCED_WAIT: Duration = Duration::from_secs(1);
const FENCED_LINE: usize = 8;

/// A waiter's own record of its position in the queue.
pub(in crate::admission) struct Turn {
    id: WaiterId,
    pub(in crate::admission) deadline: Instant,
    /// The deadline that it would have if its route were not fenced.
    full_deadline: Instant,
}

impl State {
    /// Says whether a request that cannot start may wait, and counts a refusal if not.
    pub(in crate::admission) fn may_wait(&mut self, index: usize) -> Result<(), Refusal> {
        let is_fenced = self.is_fenced(index);
        let is_full = self.queue.len() >= self.settings.queue;
        let refusal = if self.closed {
            Refusal::Closed
        } else if is_fenced && (is_full || self.queue.line_length(index) >= FENCED_LINE) {
            Refusal::Fenced
        } else if is_full && self.line_to_shorten(index).is_none() {
            Refusal::Full
        } else {
            return Ok(());
        };
        self.routes[index].refused += 1;
        Err(refusal)
    }

    fn is_fenced(&self, index: usize) -> bool {
        self.settings.auto_fence && self.routes[index].fence.is_up()
    }

    /// In a full queue, a request takes its room from the longest line, if that stays no shorter
    /// than its own. So a lone route may use the whole queue, but keeps at most half of it from
    /// another that wants it.
    fn line_to_shorten(&self, index: usize) -> Option<usize> {
        let longest = self.queue.longest_line().filter(|_| self.settings.auto_fence)?;
        (self.queue.line_length(longest) > self.queue.line_length(index) + 1).then_some(longest)
    }

    pub(in crate::admission) fn enqueue(
        &mut self,
        index: usize,
        now: Instant,
    ) -> Result<Turn, Refusal> {
        self.may_wait(index)?;
        if self.queue.len() >= self.settings.queue
            && let Some(longest) = self.line_to_shorten(index)
        {
            let newest =
                self.queue.line(longest).next_back().expect("the longest line has waiters");
            self.refuse(newest, Refusal::Full);
        }
        let id = self.queue.push(index);
        self.list(index, List::Ready);
        let max_wait = self.settings.max_wait;
        let wait = if self.is_fenced(index) { max_wait.min(FENCED_WAIT) } else { max_wait };
        Ok(Turn { id, deadline: now + wait, full_deadline: now + max_wait })
    }

    /// Leaves in `waker` the one that it no longer needs, for the caller to drop.
    pub(in crate::admission) fn poll(
        &mut self,
        turn: &mut Turn,
        waker: &mut Option<Waker>,
        now: Instant,
    ) -> Poll<Result<Grant, Refusal>> {
        if let Some(outcome) = self.queue.collect(turn.id) {
            return Poll::Ready(outcome);
        }
        let is_fenced = self.is_fenced(turn.id.index);
        if !is_fenced {
            turn.deadline = turn.full_deadline;
        }
        if now < turn.deadline {
            self.queue.swap_waker(turn.id, waker);
            return Poll::Pending;
        }
        self.routes[turn.id.index].refused += 1;
        if let Some(stored) = self.withdraw(turn) {
            *waker = Some(stored);
        }
        Poll::Ready(Err(if is_fenced { Refusal::Fenced } else { Refusal::WaitedTooLong }))
    }

    /// Returns the waiter's waker, for the caller to drop.
    pub(in crate::admission) fn withdraw(&mut self, turn: &Turn) -> Option<Waker> {
        match self.queue.collect(turn.id) {
            Some(Ok(grant)) => self.end(grant, None),
            Some(Err(_)) => {}
            None => {
                let waker = self.queue.remove(turn.id);
                self.list(turn.id.index, List::Ready);
                return waker;
            }
        }
        None
    }

    fn refuse(&mut self, id: WaiterId, refusal: Refusal) {
        self.queue.decide(id, Err(refusal));
        self.routes[id.index].refused += 1;
        self.list(id.index, List::Ready);
    }

    pub(super) fn refuse_line(&mut self, index: usize, refusal: Refusal) {
        for id in self.queue.line(index).collect::<Vec<_>>() {
            self.refuse(id, refusal);
        }
    }

    pub(in crate::admission) fn close(&mut self) {
        self.closed = true;
        while let Some(index) = self.queue.longest_line() {
            self.refuse_line(index, Refusal::Closed);
        }
    }
}
