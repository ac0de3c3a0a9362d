//! A request's start, and what can happen while it runs.

use std::mem;
use std::task::{Poll, Waker};

use super::{Start, State};
use crate::admission::request::{MOST_LABELS, RequestId, Risk, Stage};
use crate::admission::rule::Permit;
use crate::admission::usage::Rates;
use crate::admission::{Ending, Label, LabelKind};

/// An answer that has begun is late only after this many seconds without progress.
const SHORTEST_SILENCE: f64 = 2.0;

/// Requests that start within this share of the mean time, and at most this many seconds, may reach
/// the application in another order. Counting them as overtaken would hide `number_too_high`.
const REORDERING: f64 = 0.1;
const LONGEST_REORDERING: f64 = 0.02;

impl State {
    pub(super) fn start(&mut self, id: RequestId, permit: Permit) {
        self.running += 1;
        self.latest_start += 1;
        let request = &mut self.requests[id];
        (request.stage, request.start) = (Stage::Running, self.latest_start);
        let Some(&route) = request.labels.first() else { return };
        let timing = self.labels[request.timed_by].timing;
        request.started_at = self.now;
        request.late_at = self.now + timing.late_limit().max(self.congestion.shortest_late());
        request.is_predictable = self.labels[route].is_predictable();
        request.has_stale_deadline = !request.is_predictable;
        (request.concurrency, request.at_limit) = (self.running, permit.at_limit);
        self.in_order.push_back(Start { id, number: request.start, at: self.now });
        self.set_risk(id, permit.risk);
        let ahead = if self.capacity.is_exact() { 0 } else { self.started_before(self.now) };
        self.note_crowding(ahead);
        let request = &mut self.requests[id];
        request.concurrency_in_order = ahead + 1;
        for (&label, mark) in request.labels.iter().zip(&mut request.marks) {
            let record = &mut self.labels[label];
            record.running += 1;
            if record.unanswered.count() <= 1 {
                record.silent_since = self.now;
            }
            (record.started_at, *mark) = (self.now, record.unanswered.mark());
        }
    }

    /// The request that has just started may pass all but the first `ahead` on its way. If it is
    /// beyond what is proved, any of those may wait in its stead. Each is marked at most once.
    fn note_crowding(&mut self, ahead: usize) {
        if self.capacity.is_within_proof(self.running) {
            return;
        }
        for &Start { id, .. } in self.in_order.range(ahead..).rev().skip(1) {
            let concurrency = &mut self.requests[id].concurrency;
            if !self.capacity.is_within_proof(*concurrency) {
                break;
            }
            *concurrency = self.running;
        }
    }

    /// The running requests that are sure to have reached the application before one that started
    /// at this time.
    pub(super) fn started_before(&self, time: f64) -> usize {
        let Rates { timely, answers, .. } = self.usage.at(self.now);
        let before = time - LONGEST_REORDERING.min(REORDERING * timely / answers);
        self.in_order.partition_point(|it| it.at < before)
    }

    /// Moves a request between the counts, in all and for each of its labels.
    pub(super) fn set_risk(&mut self, id: RequestId, risk: Risk) {
        let request = &mut self.requests[id];
        let before = mem::replace(&mut request.risk, risk);
        let exposure = &mut self.exposure;
        for (risk, change) in [(before, -1), (risk, 1)] {
            let count = match risk {
                Risk::None | Risk::Safe => continue,
                Risk::Slow | Risk::Answering => &mut exposure.slow,
                Risk::Doubted => &mut exposure.doubted,
                Risk::Late if request.stage == Stage::Abandoned => &mut exposure.abandoned,
                Risk::Late => &mut exposure.late,
            };
            *count = count.wrapping_add_signed(change);
        }
        for &label in request.labels.iter() {
            let record = &mut self.labels[label];
            record.uncount(before, request.start);
            record.count(risk);
        }
    }

    pub(in crate::admission) fn progress(&mut self, id: RequestId) {
        let request = &self.requests[id];
        if request.labels.is_empty() || request.stage != Stage::Running {
            return;
        }
        let is_first = request.risk != Risk::Answering;
        if is_first {
            self.accept_long_answer(id);
            self.open_windows(id);
        }
        let request = &mut self.requests[id];
        request.late_at =
            self.now + self.labels[request.timed_by].timing.late_limit().max(SHORTEST_SILENCE);
        (request.is_predictable, request.has_stale_deadline, request.cause) = (false, false, None);
        self.answers.any_at = self.now;
        self.labels[request.labels[0]].note_output(self.now - request.started_at, self.now);
        if is_first {
            self.set_risk(id, Risk::Answering);
            self.note_timely(id);
            self.note_overtaking(id);
            self.reconsider_lines_of(id);
        }
    }

    /// An answer that begins shows as much about the workers as one that ends.
    fn note_overtaking(&mut self, id: RequestId) {
        self.capacity.prove(self.started_before(self.requests[id].started_at) + 1);
    }

    pub(in crate::admission) fn add_label(&mut self, id: RequestId, label: Label) {
        let request = &self.requests[id];
        let has_room = (1..MOST_LABELS).contains(&request.labels.len());
        let is_new = request.labels.iter().all(|&it| self.labels[it].label != label);
        let may_be_added = !matches!(label.kind, LabelKind::Route | LabelKind::Newcomers);
        if request.stage != Stage::Running || !has_room || !is_new || !may_be_added {
            return;
        }
        let (risk, added) = (request.risk, self.labels.refer_to(label, self.now));
        let record = &mut self.labels[added];
        record.running += 1;
        record.requests = record.requests.saturating_add(1);
        record.last_arrival.at = self.now;
        record.count(risk);
        let request = &mut self.requests[id];
        request.marks[request.labels.len()] = record.unanswered.mark();
        request.labels.push(added);
    }

    pub(in crate::admission) fn begin_stream(&mut self, id: RequestId) {
        if self.requests[id].stage != Stage::Running {
            return;
        }
        self.free_place(id, Some(Ending::Answered));
        self.set_risk(id, Risk::None);
        let request = &mut self.requests[id];
        request.stage = Stage::Streaming;
        if let Some(&route) = request.labels.first() {
            self.labels[route].opens_streams = true;
        }
        self.streams.add(request.start, id);
        self.evict_streams();
    }

    pub(super) fn evict_streams(&mut self) {
        while self.settings.enforces()
            && let Some(id) = self.streams.evict()
        {
            self.requests[id].stage = Stage::Evicted;
            self.wakers.add(self.requests[id].waker.take());
        }
    }

    /// Leaves in `waker` the one that it no longer needs, for the caller to drop.
    pub(in crate::admission) fn poll_evicted(
        &mut self,
        id: RequestId,
        waker: &mut Option<Waker>,
    ) -> Poll<()> {
        let request = &mut self.requests[id];
        mem::swap(&mut request.waker, waker);
        if request.stage == Stage::Evicted { Poll::Ready(()) } else { Poll::Pending }
    }
}
