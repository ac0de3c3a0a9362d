//! The requests that admission knows of: waiting, running, or kept as evidence.

use std::ops::{Deref, Index, IndexMut};
use std::task::Waker;

use super::queue::LineId;
use super::table::LabelId;
use super::{Labels, Refusal};

/// A request's own labels, and the two that a newcomer gets.
pub(super) const MOST_LABELS: usize = Labels::CAPACITY + 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RequestId(u32);

/// The labels of a request, starting with its route. With fences off there are none.
#[derive(Clone, Copy, Default)]
pub(super) struct LabelIds {
    ids: [LabelId; MOST_LABELS],
    len: u8,
}

impl LabelIds {
    pub(super) fn push(&mut self, id: LabelId) {
        self.ids[usize::from(self.len)] = id;
        self.len += 1;
    }

    /// Returns the route that it had.
    pub(super) fn replace_route(&mut self, route: LabelId) -> LabelId {
        std::mem::replace(&mut self.ids[0], route)
    }
}

impl Deref for LabelIds {
    type Target = [LabelId];

    fn deref(&self) -> &[LabelId] {
        &self.ids[..self.len.into()]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Arrived,
    Waiting(LineId),
    Refused(Refusal),
    Running,
    Streaming,
    /// A stream that must be closed.
    Evicted,
    /// It was closed without an answer, and the work may go on.
    Abandoned,
    /// It ended late, and is kept as evidence.
    Ended,
}

/// How likely a place is to come back soon.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Risk {
    /// The request holds no place.
    #[default]
    None,
    Safe,
    /// Its route is usually slow.
    Slow,
    /// Its answer has begun, and may go on for long.
    Answering,
    /// It was started although one of its labels is in doubt.
    Doubted,
    Late,
}

#[derive(Default)]
pub(super) struct Request {
    pub(super) stage: Stage,
    pub(super) labels: LabelIds,
    /// While its route is mixed, the number of the route that it is likely to belong to.
    pub(super) own_route: Option<u64>,
    /// The label whose usual time it has: its route, unless a narrower one is known to be slow.
    pub(super) timed_by: LabelId,
    /// The label that its use of places is charged to: its client, or all newcomers.
    pub(super) account: Option<LabelId>,
    pub(super) is_important: bool,
    pub(super) is_exempt: bool,
    /// Numbers rise in the order of arrival.
    pub(super) arrival: u64,
    pub(super) arrived_at: f64,

    pub(super) waker: Option<Waker>,
    /// Its part of a line, and its neighbours there.
    pub(super) tier: usize,
    pub(super) older: Option<RequestId>,
    pub(super) newer: Option<RequestId>,

    pub(super) risk: Risk,
    /// Numbers rise in the order of starting, from 1.
    pub(super) start: u64,
    pub(super) started_at: f64,
    pub(super) late_at: f64,
    pub(super) ended_at: f64,
    /// The requests that were running once it had started.
    pub(super) concurrency: usize,
    /// The same, without those that may have reached the application after it.
    pub(super) concurrency_in_order: usize,
    /// For each label, the mark of its unanswered requests at the start.
    pub(super) marks: [u32; MOST_LABELS],
    /// One bit for each label that was at the limit of its unanswered requests.
    pub(super) at_limit: u16,
    /// Whether it should have been quick: its route had answered, and its own answer has not begun.
    pub(super) is_predictable: bool,
    /// Whether `late_at` was set before its route's present usual time was known.
    pub(super) has_stale_deadline: bool,
    /// Whether other requests were answered in time while it was late.
    pub(super) is_singled_out: bool,
    /// The label that explains why it is late.
    pub(super) cause: Option<LabelId>,
    /// Since when later requests with that label have been answered in time.
    pub(super) passed_at: Option<f64>,
    /// Whether it says nothing about new requests: that label has recovered, or it was excused.
    pub(super) is_settled: bool,
}

#[derive(Default)]
pub(super) struct Requests {
    slots: Vec<Request>,
    vacant: Vec<RequestId>,
}

impl Requests {
    pub(super) fn add(&mut self, request: Request) -> RequestId {
        if let Some(id) = self.vacant.pop() {
            self[id] = request;
            return id;
        }
        self.slots.push(request);
        self.vacant.reserve(self.slots.len());
        RequestId(self.slots.len() as u32 - 1)
    }

    pub(super) fn remove(&mut self, id: RequestId) {
        self[id].stage = Stage::Arrived;
        self.vacant.push(id);
    }

    /// Every waiter. This visits all requests.
    pub(super) fn waiters(&self) -> Vec<RequestId> {
        let ids = (0..self.slots.len() as u32).map(RequestId);
        let mut ids: Vec<_> =
            ids.filter(|&id| matches!(self[id].stage, Stage::Waiting(_))).collect();
        ids.sort_by_key(|&id| self[id].arrival);
        ids
    }
}

impl Index<RequestId> for Requests {
    type Output = Request;

    fn index(&self, id: RequestId) -> &Request {
        &self.slots[id.0 as usize]
    }
}

impl IndexMut<RequestId> for Requests {
    fn index_mut(&mut self, id: RequestId) -> &mut Request {
        &mut self.slots[id.0 as usize]
    }
}
