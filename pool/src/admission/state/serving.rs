//! Giving free places to waiters.

use std::mem;

use super::State;
use crate::admission::line::{FAIR_AFTER, LAST_TIER, STANDING, Trend};
use crate::admission::queue::{LineId, Wakers};
use crate::admission::request::{RequestId, Stage};
use crate::admission::rule::Permit;

/// When a place is freed, this many held lines are judged again, besides those of its request's own
/// labels. All are at each review.
const RECONSIDERED_LINES: usize = 3;
/// A free place goes to the best of at most this many held lines. With fewer, the bystanders of
/// `greedy_client` wait behind its requests.
const COMPARED_LINES: usize = 8;

impl State {
    /// Ends every change: gives free places to waiters, and returns the wakers to call.
    pub(in crate::admission) fn serve_waiters(&mut self) -> Wakers {
        self.serve_lines();
        mem::take(&mut self.wakers)
    }

    pub(super) fn serve_lines(&mut self) {
        while self.queue.len() > 0
            && self.running < self.limit()
            && let Some((id, permit)) = self.next_to_serve()
        {
            self.leave_queue(id);
            self.start(id, permit);
            self.wakers.add(self.requests[id].waker.take());
        }
    }

    fn next_to_serve(&mut self) -> Option<(RequestId, Permit)> {
        let mut best = self.next_permitted(LineId::Ready);
        let mut compared = 0;
        for _ in 0..self.queue.due_len() {
            let Some(line) = self.queue.take_due() else { break };
            let Some(next) = self.next_permitted(line) else { continue };
            self.queue.make_due(line);
            best = best.filter(|best| self.goes_before(best.0, next.0)).or(Some(next));
            compared += 1;
            if compared == COMPARED_LINES {
                break;
            }
        }
        best
    }

    /// Orders the next waiters of two lines as one line would.
    fn goes_before(&self, first: RequestId, second: RequestId) -> bool {
        let pair = [first, second].map(|id| &self.requests[id]);
        let has_waited = pair.iter().any(|it| self.now - it.arrived_at >= FAIR_AFTER);
        let is_by_tier = has_waited && self.queue.trend() != Trend::Draining;
        let [first, second] = pair.map(|request| {
            let is_stale = self.queue.is_overloaded() && self.now - request.arrived_at > STANDING;
            let class = match request.tier {
                0 => 0,
                LAST_TIER => 3 + u8::from(is_stale),
                _ => 1 + u8::from(is_stale),
            };
            (class, if is_by_tier { request.tier } else { 0 }, request.arrival)
        });
        first < second
    }

    /// The next of a line, if it may start. Those that wait for something else move to its line.
    fn next_permitted(&mut self, line: LineId) -> Option<(RequestId, Permit)> {
        loop {
            let id = if self.may_wait_for_itself(line) {
                self.queue.line(line)?.newest(&self.requests)?
            } else {
                self.queue.next(line, &self.requests, self.now)?
            };
            match self.judge(id) {
                Ok(permit) => return Some((id, permit)),
                Err(other) if other == line => return None,
                Err(other) => {
                    self.queue.remove(id, &mut self.requests);
                    self.queue.push(id, other, &mut self.requests);
                }
            }
        }
    }

    /// Whether a line's label has late requests and has never answered. They may be waiting for
    /// calls to the application itself, which are then the newest in the line.
    fn may_wait_for_itself(&self, line: LineId) -> bool {
        matches!(line, LineId::Held(id) if self.labels[id].late > 0 && self.labels[id].proved == 0)
    }

    /// Has the lines judged again that may have waited for this request.
    pub(super) fn reconsider_lines_of(&mut self, id: RequestId) {
        if self.queue.len() > self.queue.line_len(LineId::Ready) {
            self.queue.make_next_due(if self.running == 0 {
                usize::MAX
            } else {
                RECONSIDERED_LINES
            });
            self.queue.make_due(LineId::Slow);
            self.queue.make_due(LineId::Congested);
            for &label in self.requests[id].labels.iter() {
                self.queue.make_due(LineId::Held(label));
            }
        }
    }

    /// Makes the queue first in, first out.
    pub(super) fn merge_lines(&mut self) {
        let waiters = self.requests.waiters();
        for &id in &waiters {
            self.queue.remove(id, &mut self.requests);
        }
        for id in waiters {
            self.requests[id].tier = self.tier_of(id);
            self.queue.push(id, LineId::Ready, &mut self.requests);
        }
        self.queue.forget_overload();
    }

    pub(super) fn leave_queue(&mut self, id: RequestId) {
        debug_assert!(matches!(self.requests[id].stage, Stage::Waiting(_)));
        self.queue.remove(id, &mut self.requests);
        for &label in self.requests[id].labels.iter() {
            self.labels[label].waiting -= 1;
        }
    }
}
