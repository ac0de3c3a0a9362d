//! Answers that show a route, or a part of one, to be slow, and not hung. All times are in seconds.
//!
//! Until such an answer, only a few of the route's requests get a place. Learning its time step by
//! step would cost several more rounds of them, so one answer settles it.

use super::State;
use crate::admission::fence::LONGEST_POLL;
use crate::admission::queue::LineId;
use crate::admission::request::{LabelIds, RequestId, Risk, Stage};
use crate::admission::table::LabelId;
use crate::admission::usage::LONG_JOB;
use crate::admission::{Label, LabelKind, Labels};

/// At the cure of a hang, old and new requests are answered within this time of each other.
const CURE: f64 = 1.0;

impl State {
    /// The labels with the request's own route for its mixed one, if that is known to be slow.
    pub(super) fn on_own_route(&self, labels: &Labels) -> Option<Labels> {
        let own_route = labels.own_route?;
        let known = self.labels.find(Label::new(LabelKind::Route, own_route))?;
        let is_slow = self.labels[known].timing.is_slow();
        is_slow.then(|| labels.with(LabelKind::Route, own_route).mixed_route(None))
    }

    /// A request's route, unless another of its labels is known to be slower there.
    pub(super) fn label_to_time_by(&self, labels: &LabelIds) -> LabelId {
        let Some((&route, others)) = labels.split_first() else { return LabelId::default() };
        others.iter().fold(route, |slowest, &id| {
            let record = &self.labels[id];
            let is_slower = record.timing.is_slow()
                && record.timed_route == self.labels[route].label.number
                && record.timing.usual() > self.labels[slowest].timing.usual();
            if is_slower { id } else { slowest }
        })
    }

    /// Takes a long answer to be in time, if its route's nature explains it. A pause does not.
    pub(super) fn accept_long_answer(&mut self, id: RequestId) {
        let request = &self.requests[id];
        if !request.is_singled_out || self.now - request.started_at < LONG_JOB {
            return;
        }
        if let Some(own_route) = request.own_route {
            self.leave_mixed_route(own_route);
        }
        if self.labels[self.requests[id].labels[0]].is_predictable() {
            let Some(label) = self.slow_cause(id) else { return };
            self.allow_time(id, label);
            self.requests[id].timed_by = label;
        }
        (self.requests[id].late_at, self.requests[id].cause) = (self.now, None);
    }

    /// If a long answer is in time and others like it had to wait, lets them all start as far as there
    /// is room. Doubling with each round would take minutes.
    pub(super) fn open_windows(&mut self, id: RequestId) {
        let request = &self.requests[id];
        let time = self.now - request.started_at;
        let was_held = |&label: &LabelId| self.labels[label].held_at > request.started_at;
        if time >= LONG_JOB && self.now <= request.late_at && request.labels.iter().any(was_held) {
            let limit = self.labels[request.timed_by].timing.late_limit();
            for &label in request.labels.iter() {
                self.labels[label].unlimited_until = self.now + limit.max(2.0 * time);
            }
        }
    }

    /// The label that was held back for its sake, unless it was caught in a hang. Either others like
    /// it were answered meanwhile, or it started after such an answer.
    fn slow_cause(&self, id: RequestId) -> Option<LabelId> {
        let request = &self.requests[id];
        let case = self.cases.iter().find(|it| Some(it.label) == request.cause)?;
        let record = &self.labels[case.label];
        let was_passed = matches!(record.label.kind, LabelKind::Route | LabelKind::Operation)
            && self.now - request.started_at <= LONGEST_POLL
            && request.passed_at.is_some_and(|at| self.now - at >= CURE);
        let is_slow = was_passed || case.is_after_late_answer(request.started_at);
        let was_held = record.label.kind <= LabelKind::Route && record.held_at > request.started_at;
        (is_slow && was_held).then_some(case.label)
    }

    /// Makes the request's time a usual one for the label, on its route.
    fn allow_time(&mut self, id: RequestId, label: LabelId) {
        let (route, started_at) = (self.requests[id].labels[0], self.requests[id].started_at);
        self.labels[label].timed_route = self.labels[route].label.number;
        self.labels[label].timing.allow(self.now - started_at, self.now);
        let running = self.in_order.iter().map(|it| it.id);
        for id in running.chain(self.requests.waiters()).chain(self.ended_late.iter().copied()) {
            let labels = self.requests[id].labels;
            if labels.first() == Some(&route) && labels.contains(&label) {
                let timed_by = self.label_to_time_by(&labels);
                let request = &mut self.requests[id];
                (request.timed_by, request.has_stale_deadline) = (timed_by, true);
                request.is_settled |= request.stage == Stage::Ended;
            }
        }
    }

    fn leave_mixed_route(&mut self, own_route: u64) {
        let running = self.in_order.iter().map(|it| it.id);
        let mut alike: Vec<_> = running.chain(self.requests.waiters()).collect();
        alike.retain(|&id| self.requests[id].own_route == Some(own_route));
        for id in alike {
            let route = self.labels.refer_to(Label::new(LabelKind::Route, own_route), self.now);
            self.change_route(id, route);
        }
    }

    fn change_route(&mut self, id: RequestId, route: LabelId) {
        let risk = self.requests[id].risk;
        self.set_risk(id, Risk::None);
        let request = &mut self.requests[id];
        let mixed = request.labels.replace_route(route);
        (request.own_route, request.timed_by) = (None, route);
        let running = u32::from(request.stage == Stage::Running);
        self.labels[mixed].references -= 1;
        self.labels[mixed].running -= running;
        self.labels[mixed].waiting -= 1 - running;
        self.labels[route].running += running;
        self.labels[route].waiting += 1 - running;
        self.labels[route].held_at = self.labels[mixed].held_at;
        self.set_risk(id, risk);
        self.requests[id].marks[0] = self.labels[route].unanswered.mark();
        if running == 0 {
            self.queue.remove(id, &mut self.requests);
            self.queue.push(id, LineId::Ready, &mut self.requests);
        }
    }
}
