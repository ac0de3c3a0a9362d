//! The waiters. All times are in seconds.
//!
//! A waiter that the rule holds back moves to a line for that reason, and only the next of each
//! line is judged again. So the cost of a request does not grow with the number of waiters.

use std::collections::VecDeque;
use std::mem;
use std::task::Waker;

use foldhash::HashMap;

use super::line::{Line, Trend};
use super::request::{RequestId, Requests, Stage};
use super::table::LabelId;

/// The queue is overloaded when, in two spans in a row, this many times more requests arrived than
/// started. A burst or a pause, whose queue drains, is thus served in order, as `pause` needs.
const OVERLOAD: f64 = 1.1;
/// One span is enough if it is this many times more, and the queue is longer than a span.
const FLOOD: f64 = 2.0;
const SPAN: f64 = 0.5;
/// A queue that has grown for this many spans holds a backlog. Fewer are common in a `warm_up`.
const LONG_OVERLOAD: u32 = 16;

/// What a waiter waits for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum LineId {
    /// Any free place.
    Ready,
    /// A place that quick requests can spare.
    Slow,
    /// A place within the limit for requests that slow each other.
    Congested,
    /// A change in this label, or more room.
    Held(LabelId),
}

#[derive(Default)]
pub(super) struct WaitQueue {
    len: usize,
    ready: Line,
    /// The other lines. An empty one stays until the next review.
    held: HashMap<LineId, HeldLine>,
    /// The same, in the order in which they take turns to be judged again.
    turns: VecDeque<LineId>,
    /// Those whose next waiter may be able to start.
    due: VecDeque<LineId>,
    longest_held: Option<LineId>,
    balance: Balance,
}

#[derive(Default)]
struct HeldLine {
    line: Line,
    is_due: bool,
}

/// Compares the requests that arrive with those that start.
#[derive(Default)]
struct Balance {
    since: f64,
    arrived: u64,
    started: u64,
    is_behind: bool,
    was_stalled: bool,
    /// The spans in which it grew, less those in which it did not.
    spans_behind: u32,
    /// Whether the queue has not been empty since a long overload.
    has_backlog: bool,
    trend: Trend,
}

impl WaitQueue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn line(&self, id: LineId) -> Option<&Line> {
        match id {
            LineId::Ready => Some(&self.ready),
            _ => self.held.get(&id).map(|it| &it.line),
        }
    }

    pub(super) fn line_len(&self, id: LineId) -> usize {
        self.line(id).map_or(0, Line::len)
    }

    pub(super) fn longest_held(&self) -> Option<LineId> {
        self.longest_held
    }

    fn line_mut(&mut self, id: LineId) -> &mut Line {
        if id == LineId::Ready {
            return &mut self.ready;
        }
        let add = || {
            self.turns.push_back(id);
            HeldLine::default()
        };
        &mut self.held.entry(id).or_insert_with(add).line
    }

    pub(super) fn push(&mut self, id: RequestId, line: LineId, requests: &mut Requests) {
        requests[id].stage = Stage::Waiting(line);
        self.line_mut(line).push(id, requests);
        self.len += 1;
        let longest = self.longest_held.map_or(0, |it| self.line_len(it));
        if line != LineId::Ready && self.line_len(line) > longest {
            self.longest_held = Some(line);
        }
    }

    pub(super) fn remove(&mut self, id: RequestId, requests: &mut Requests) {
        if let Stage::Waiting(line) = mem::take(&mut requests[id].stage) {
            self.line_mut(line).remove(id, requests);
            self.len -= 1;
        }
    }

    pub(super) fn next(&self, line: LineId, requests: &Requests, now: f64) -> Option<RequestId> {
        let line = self.line(line)?;
        // A client that has stopped flooding must not wait behind its own backlog.
        let is_backlog = self.balance.has_backlog && line.has_only_last_tier();
        line.next(requests, if is_backlog { Trend::Overloaded } else { self.trend() }, now)
    }

    /// Has a line's next waiter judged again, once a place is free.
    pub(super) fn make_due(&mut self, id: LineId) {
        if let Some(held) = self.held.get_mut(&id)
            && !mem::replace(&mut held.is_due, true)
        {
            self.due.push_back(id);
        }
    }

    /// Does so for the `count` lines whose turn it is.
    pub(super) fn make_next_due(&mut self, count: usize) {
        for _ in 0..count.min(self.turns.len()) {
            self.make_due(self.turns[0]);
            self.turns.rotate_left(1);
        }
    }

    pub(super) fn due_len(&self) -> usize {
        self.due.len()
    }

    pub(super) fn take_due(&mut self) -> Option<LineId> {
        let id = self.due.pop_front()?;
        self.held.entry(id).and_modify(|held| held.is_due = false);
        Some(id)
    }

    /// Drops the empty lines, and has the others judged again, since time has passed.
    pub(super) fn review(&mut self) {
        self.held.retain(|_, held| held.line.len() > 0);
        self.turns.retain(|id| self.held.contains_key(id));
        self.due.retain(|id| self.held.contains_key(id));
        self.longest_held = self.turns.iter().copied().max_by_key(|&id| self.line_len(id));
        self.make_next_due(usize::MAX);
    }

    /// Takes the numbers of requests that have ever arrived and started.
    pub(super) fn weigh(&mut self, arrived: u64, started: u64, now: f64) {
        let last = &self.balance;
        if now - last.since < SPAN {
            return;
        }
        let (came, went) = ((arrived - last.arrived) as f64, (started - last.started) as f64);
        let is_behind = self.len > 0 && went > 0.0 && came > OVERLOAD * went;
        let trend = match () {
            () if is_behind
                && (last.is_behind || came > FLOOD * went && self.len as f64 > went) =>
            {
                Trend::Overloaded
            }
            () if went == 0.0 || went > OVERLOAD * came || last.was_stalled => Trend::Draining,
            () => Trend::Steady,
        };
        let spans_behind = match () {
            () if self.len == 0 || went == 0.0 => 0,
            () if came > went => last.spans_behind + 1,
            () => last.spans_behind.saturating_sub(1),
        };
        let has_backlog = spans_behind >= LONG_OVERLOAD || last.has_backlog && self.len > 0;
        let was_stalled = went == 0.0;
        self.balance = Balance {
            since: now,
            arrived,
            started,
            is_behind,
            was_stalled,
            spans_behind,
            has_backlog,
            trend,
        };
    }

    pub(super) fn trend(&self) -> Trend {
        self.balance.trend
    }

    pub(super) fn is_overloaded(&self) -> bool {
        self.trend() == Trend::Overloaded
    }

    pub(super) fn forget_overload(&mut self) {
        (self.balance.trend, self.balance.has_backlog) = (Trend::Steady, false);
    }
}

/// Wakers to call once the lock is released. The usual single one takes no allocation.
#[derive(Default)]
pub(super) struct Wakers {
    first: Option<Waker>,
    more: Vec<Waker>,
}

impl Wakers {
    pub(super) fn add(&mut self, waker: Option<Waker>) {
        match self.first {
            None => self.first = waker,
            Some(_) => self.more.extend(waker),
        }
    }

    pub(super) fn wake(self) {
        if let Some(first) = self.first {
            first.wake();
            self.more.into_iter().for_each(Waker::wake);
        }
    }
}
