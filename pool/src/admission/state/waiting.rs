//! Joining the queue, and the ways to leave it without a place.

use std::mem;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::State;
use crate::admission::Refusal;
use crate::admission::line::{LAST_TIER, STANDING};
use crate::admission::queue::LineId;
use crate::admission::record::{Record, Standing};
use crate::admission::request::{RequestId, Stage};
use crate::admission::table::LabelId;

/// How long a request with a fenced label may wait, and how many of them may.
const FENCED_WAIT: Duration = Duration::from_secs(1);
const FENCED_LINE: u32 = 8;

/// Clients that use less than one place in this many are equals.
const FAIR_SHARE: usize = 10;

/// A waiter's own record of its position in the queue.
pub(in crate::admission) struct Turn {
    id: RequestId,
    pub(in crate::admission) deadline: Instant,
    /// The deadline that it would have if none of its labels were fenced.
    full_deadline: Instant,
}

impl State {
    /// Says whether a request that cannot start may wait, and which waiter it would displace. It
    /// counts a refusal.
    pub(super) fn may_wait(
        &mut self,
        id: RequestId,
        line: LineId,
    ) -> Result<Option<RequestId>, Refusal> {
        let is_full = self.queue.len() >= self.settings.queue;
        let refusal = if self.closed {
            Refusal::Closed
        } else if self.fence_of(id).is_some_and(|it| is_full || it.waiting >= FENCED_LINE) {
            Refusal::Fenced
        } else if !is_full {
            return Ok(None);
        } else if let Some(displaced) = self.displaced_by(id, line) {
            return Ok(Some(displaced));
        } else {
            Refusal::Full
        };
        self.count_refusal(id);
        Err(refusal)
    }

    /// The label that a request is fenced off for. A fence has no effect once its label answers.
    fn fence_of(&self, id: RequestId) -> Option<&Record> {
        let request = &self.requests[id];
        let applies = self.settings.enforces() && !request.is_exempt;
        let mut records = request.labels.iter().map(|&label| &self.labels[label]);
        records.find(|it| applies && it.is_fenced && it.standing != Standing::Clear)
    }

    /// In a full queue, a request takes its room from the longest line that is held back, if that
    /// stays no shorter than its own. Failing that, it takes it from a client that uses more, or in
    /// an overload from an equal that has stood for long. Otherwise `bound_by_processor` would have
    /// only stale requests to serve.
    fn displaced_by(&self, id: RequestId, line: LineId) -> Option<RequestId> {
        let last_of = |line| self.queue.line(line)?.last(self.queue.trend());
        let tier = self.tier_of(id);
        let own_len = if line == LineId::Ready { 0 } else { self.queue.line_len(line) + 1 };
        let longest = self.queue.longest_held().filter(|&it| self.queue.line_len(it) > own_len);
        let is_flood = longest.is_some_and(|it| 4 * self.queue.line_len(it) > self.queue.len());
        let least_tier = if is_flood { 1 } else { tier.max(1) };
        let held = longest.and_then(last_of).filter(|&it| self.requests[it].tier >= least_tier);
        let gives_way = |&other: &RequestId| {
            let other = &self.requests[other];
            let is_stale = self.queue.is_overloaded() && self.now - other.arrived_at > STANDING;
            other.tier > tier || other.tier == tier && is_stale
        };
        let giving_way_in = |line| last_of(line).filter(gives_way);
        held.or_else(|| giving_way_in(line)).or_else(|| giving_way_in(LineId::Ready))
    }

    /// A request's part of a line. It rises with what its client uses and asks for.
    pub(super) fn tier_of(&self, id: RequestId) -> usize {
        let request = &self.requests[id];
        if request.is_important {
            return 0;
        }
        let Some(account) = request.account.filter(|_| self.settings.enforces()) else { return 1 };
        let record = &self.labels[account];
        if record.waiting as usize > (self.queue.len() / 2).max(self.lowest_limit()) {
            return LAST_TIER;
        }
        let places = record.usage.at(self.now).busy + f64::from(record.running + record.waiting);
        let shares = places as usize / (self.capacity.trusted(self.now) / FAIR_SHARE).max(1);
        (1 + (shares + 1).ilog2() as usize).min(LAST_TIER - 1)
    }

    pub(in crate::admission) fn enqueue(
        &mut self,
        id: RequestId,
        line: LineId,
        now: Instant,
    ) -> Result<Turn, Refusal> {
        if let Some(displaced) = self.may_wait(id, line).inspect_err(|_| self.discard(id))? {
            self.refuse(displaced, Refusal::Full);
        }
        self.requests[id].tier = self.tier_of(id);
        self.queue.push(id, line, &mut self.requests);
        for &label in self.requests[id].labels.iter() {
            self.labels[label].waiting += 1;
        }
        let max_wait = self.settings.max_wait;
        let wait = if self.fence_of(id).is_some() { max_wait.min(FENCED_WAIT) } else { max_wait };
        Ok(Turn { id, deadline: now + wait, full_deadline: now + max_wait })
    }

    /// Leaves in `waker` the one that it no longer needs, for the caller to drop.
    pub(in crate::admission) fn poll(
        &mut self,
        turn: &mut Turn,
        waker: &mut Option<Waker>,
        now: Instant,
    ) -> Poll<Result<RequestId, Refusal>> {
        let id = turn.id;
        let refusal = match self.requests[id].stage {
            Stage::Refused(refusal) => refusal,
            Stage::Waiting(_) => {
                let is_fenced = self.fence_of(id).is_some();
                if !is_fenced {
                    turn.deadline = turn.full_deadline;
                }
                if now < turn.deadline {
                    mem::swap(&mut self.requests[id].waker, waker);
                    return Poll::Pending;
                }
                self.count_refusal(id);
                if is_fenced { Refusal::Fenced } else { Refusal::WaitedTooLong }
            }
            _ => return Poll::Ready(Ok(id)),
        };
        if let Some(stored) = self.withdraw(turn) {
            *waker = Some(stored);
        }
        Poll::Ready(Err(refusal))
    }

    /// Returns the waiter's waker, for the caller to drop.
    pub(in crate::admission) fn withdraw(&mut self, turn: &Turn) -> Option<Waker> {
        match self.requests[turn.id].stage {
            Stage::Running => return self.end(turn.id, None),
            Stage::Waiting(_) => self.leave_queue(turn.id),
            _ => {}
        }
        let waker = self.requests[turn.id].waker.take();
        self.discard(turn.id);
        waker
    }

    fn count_refusal(&mut self, id: RequestId) {
        for &label in self.requests[id].labels.iter() {
            self.labels[label].refused += 1;
        }
    }

    fn refuse(&mut self, id: RequestId, refusal: Refusal) {
        self.leave_queue(id);
        self.count_refusal(id);
        self.requests[id].stage = Stage::Refused(refusal);
        self.wakers.add(self.requests[id].waker.take());
    }

    pub(super) fn refuse_fenced(&mut self, label: LabelId) {
        for id in self.requests.waiters() {
            if self.requests[id].labels.contains(&label) && self.fence_of(id).is_some() {
                self.refuse(id, Refusal::Fenced);
            }
        }
    }

    pub(in crate::admission) fn close(&mut self) {
        self.closed = true;
        for id in self.requests.waiters() {
            self.refuse(id, Refusal::Closed);
        }
    }
}
