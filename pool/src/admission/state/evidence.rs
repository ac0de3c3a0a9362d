//! The part of a review that finds the late requests, and keeps the cases against their labels.

use std::mem;

use super::{Start, State};
use crate::admission::blame::{CLEARED_AFTER, Inquiry};
use crate::admission::fence::Case;
use crate::admission::record::Standing;
use crate::admission::request::{RequestId, Risk, Stage};
use crate::admission::table::LabelId;

/// A request that ended late is evidence for this many seconds, which outlasts gunicorn's timeout.
const EVIDENCE_LIFE: f64 = 60.0;
/// Only the oldest late requests are looked at, which bounds the cost of a review.
const MOST_EVIDENCE: usize = 256;
/// A label that answers after being blamed for this many seconds has recovered. Sooner, it was chance.
const RECOVERED_AFTER: f64 = 1.0;

impl State {
    pub(super) fn find_late_requests(&mut self) {
        for position in 0..self.in_order.len() + self.abandoned.len() {
            let id = match position.checked_sub(self.in_order.len()) {
                None => self.in_order[position].id,
                Some(position) => self.abandoned[position],
            };
            self.apply_new_usual_time(id);
            let request = &mut self.requests[id];
            request.is_singled_out |= self.review.witnessed[1] > request.late_at;
            if let Some(cause) = request.cause.map(|it| &self.labels[it]) {
                let is_passed =
                    cause.proved > request.start && cause.answered_at > request.started_at;
                request.passed_at = is_passed.then(|| request.passed_at.unwrap_or(self.now));
            }
            if request.risk != Risk::Late && self.now > request.late_at {
                for &label in request.labels.iter() {
                    self.labels[label].timely_in_a_row = 0;
                }
                self.set_risk(id, Risk::Late);
            }
        }
    }

    /// A request that started before its route was known to be slow may not be late after all.
    fn apply_new_usual_time(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        let route = &self.labels[request.timed_by];
        if request.stage != Stage::Running || !request.has_stale_deadline || !route.is_predictable()
        {
            return;
        }
        request.has_stale_deadline = false;
        request.late_at = request.late_at.max(request.started_at + route.timing.late_limit());
        if request.risk == Risk::Late && self.now <= request.late_at {
            (request.cause, request.is_singled_out) = (None, false);
            self.set_risk(id, Risk::Slow);
        }
    }

    pub(in crate::admission) fn excuse(&mut self, id: RequestId) {
        (self.requests[id].is_settled, self.requests[id].cause) = (true, None);
    }

    pub(super) fn drop_old_evidence(&mut self) {
        let mut dropped = mem::take(&mut self.review.evidence);
        dropped.clear();
        let running = self.in_order.iter().map(|it| &it.id);
        for &id in running.chain(&self.abandoned).chain(&self.ended_late) {
            let request = &mut self.requests[id];
            let has_answered = |label| self.labels[label].proved > request.start;
            let has_recovered = |case: &Case| {
                request.cause == Some(case.label)
                    && self.now - case.opened_at >= RECOVERED_AFTER
                    && request.start <= case.latest_late_start
                    && self.labels[case.label].timely_in_a_row >= CLEARED_AFTER
                    && self.labels[case.label].proved > case.latest_late_start
            };
            let is_old = self.now - request.ended_at > EVIDENCE_LIFE;
            let is_over = match request.stage {
                Stage::Ended => is_old,
                // A client that leaves a request in good time says nothing about a route that answers.
                Stage::Abandoned if request.ended_at <= request.late_at => {
                    has_answered(request.labels[0])
                }
                Stage::Abandoned => {
                    is_old && request.cause.is_none() && has_answered(request.labels[0])
                }
                _ => false,
            };
            request.is_settled |= request.cause.is_some() && self.cases.iter().any(has_recovered);
            if request.stage != Stage::Running && (is_over || request.is_settled) {
                request.is_settled = true;
                dropped.push(id);
            }
        }
        if !dropped.is_empty() {
            self.abandoned.retain(|&id| !self.requests[id].is_settled);
            self.ended_late.retain(|&id| !self.requests[id].is_settled);
            dropped.iter().for_each(|&id| self.forget_request(id));
        }
        self.review.evidence = dropped;
    }

    pub(super) fn find_causes(&mut self) {
        let evidence = &mut self.review.evidence;
        let held = self.in_order.iter().map(|it| &it.id).chain(&self.abandoned);
        let late = held
            .filter(|&&id| self.requests[id].risk == Risk::Late && !self.requests[id].is_settled);
        evidence.clear();
        evidence.extend(late.take(MOST_EVIDENCE).chain(&self.ended_late));
        evidence.sort_unstable_by_key(|&id| self.requests[id].start);
        let inquiry = Inquiry {
            evidence,
            requests: &mut self.requests,
            labels: &mut self.labels,
            total: self.usage.at(self.now),
            places: self.capacity.trusted(self.now),
            now: self.now,
        };
        inquiry.update(&mut self.findings);
        for position in 0..self.findings.causes.len() {
            let (label, first) = self.findings.causes[position];
            self.update_case(label, first);
        }
        self.cases.retain(|case| {
            let is_closed = case.is_over(self.now) && !self.labels[case.label].is_fenced;
            for label in [case.label, case.route] {
                self.labels[label].references -= u32::from(is_closed);
            }
            !is_closed
        });
    }

    fn update_case(&mut self, label: LabelId, first: RequestId) {
        let position =
            self.cases.iter().position(|case| case.label == label).unwrap_or_else(|| {
                let (route, since) =
                    (self.requests[first].labels[0], self.requests[first].started_at);
                self.cases.push(Case::open(label, &self.labels[label], route, since, self.now));
                self.labels[label].references += 1;
                self.labels[route].references += 1;
                self.cases.len() - 1
            });
        let (case, record) = (&mut self.cases[position], &self.labels[label]);
        let evidence = self.review.evidence.iter().map(|&id| &self.requests[id]);
        let explained = evidence.filter(|request| request.cause == Some(label));
        case.blamed_at = self.now;
        let passed = explained.clone().filter(|request| request.passed_at.is_some()).count();
        case.is_partial = passed > 1 && 2 * passed >= explained.clone().count();
        if record.standing == Standing::Blamed {
            case.latest_late_start =
                explained.clone().next_back().map_or(0, |request| request.start);
        }
        // With nothing held back, a hang takes every worker and leaves no answer to compare with.
        let oldest = self.in_order.iter().take(self.capacity.trusted(self.now));
        let has_label = |it: &&Start| self.requests[it.id].labels.contains(&label);
        let fills_the_pool = || {
            let share = record.usage.at(self.now).answers / self.usage.at(self.now).answers;
            share < 0.5
                && 4 * oldest.filter(has_label).count() >= 3 * self.capacity.trusted(self.now)
        };
        if explained.filter(|request| request.is_singled_out).count() >= 2
            || self.settings.observe && fills_the_pool()
        {
            case.singled_out_at.get_or_insert(self.now);
        }
    }
}
