//! Giving free places to waiters.

use std::mem;

use super::State;
use crate::admission::queue::{LineId, Wakers};
use crate::admission::request::{RequestId, Stage};
use crate::admission::rule::Permit;

/// When a place is freed, this many held lines are judged again, besides those of its request's own
/// labels. All are at each review.
const RECONSIDERED_LINES: usize = 3;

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
        let ready = self.next_permitted(LineId::Ready);
        let mut held = None;
        while held.is_none()
            && let Some(line) = self.queue.take_due()
        {
            held = self.next_permitted(line).inspect(|_| self.queue.make_due(line));
        }
        let rank = |&(id, _): &(RequestId, _)| (self.requests[id].tier, self.requests[id].arrival);
        ready.into_iter().chain(held).min_by_key(rank)
    }

    /// The next of a line, if it may start. Those that wait for something else move to its line.
    fn next_permitted(&mut self, line: LineId) -> Option<(RequestId, Permit)> {
        loop {
            let id = self.queue.next(line, &self.requests, self.now)?;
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

    /// Has the lines judged again that may have waited for this request.
    pub(super) fn reconsider_lines_of(&mut self, id: RequestId) {
        if self.queue.len() > self.queue.line_len(LineId::Ready) {
            self.queue.make_next_due(RECONSIDERED_LINES);
            self.queue.make_due(LineId::Slow);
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
