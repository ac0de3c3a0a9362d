//! The steps that visit every running request, a few times a second. All times are in seconds.

use std::mem;

use super::State;
use crate::admission::blame::{CLEARED_AFTER, Inquiry};
use crate::admission::fence::Case;
use crate::admission::record::{NEVER, Standing};
use crate::admission::request::{RequestId, Risk, Stage};
use crate::admission::table::LabelId;
use crate::admission::usage::{SLOW, fading};
use crate::admission::{FenceChange, FenceEvent};

/// Reviews are this far apart, since each moment of an unnoticed hang costs workers in `dependency`.
/// Each request that they visit adds a little, so that their share of the processor is bounded.
const INTERVAL: f64 = 0.025;
const INTERVAL_PER_REQUEST: f64 = 0.000_02;
/// When a label in doubt is answered, the next review comes this soon.
const SHORTEST_INTERVAL: f64 = 0.005;
const TICK_INTERVAL: f64 = 0.25;

/// A request that ended late is evidence for this long, which outlasts gunicorn's timeout.
const EVIDENCE_LIFE: f64 = 60.0;
const MOST_EVIDENCE: usize = 256;
/// A label that answers after being blamed for this long has recovered. Sooner, it was chance.
const RECOVERED_AFTER: f64 = 1.0;
/// The application counts as stalled when it has answered nothing for this long.
pub(super) const STALLED_AFTER: f64 = 1.0;
/// The averages of a new admission are scaled up as if it were at least this old.
const YOUNGEST: f64 = 1.0;

pub(super) struct Review {
    pub(super) due_at: f64,
    done_at: f64,
    ticked_at: f64,
    first_answer_at: Option<f64>,
    pub(super) scale: f64,
    /// How long nothing has been answered, although a request is late.
    pub(super) stall: f64,
    pub(super) stalled_at: f64,
    /// The requests that have run for too long to be merely slowed. They do not use the processor.
    pub(super) hung: usize,
    /// The start of the latest timely request, as of one and two tick intervals ago.
    witnessed: [f64; 2],
    witnessed_at: f64,
    evidence: Vec<RequestId>,
}

impl Review {
    pub(super) fn new() -> Self {
        Self {
            due_at: 0.0,
            done_at: NEVER,
            ticked_at: NEVER,
            first_answer_at: None,
            scale: 1.0,
            stall: 0.0,
            stalled_at: NEVER,
            hung: 0,
            witnessed: [NEVER; 2],
            witnessed_at: NEVER,
            evidence: Vec::new(),
        }
    }

    /// The averages were handed over, so they need no scaling.
    pub(super) fn skip_youth(&mut self) {
        (self.first_answer_at, self.scale) = (Some(NEVER), 1.0);
    }

    pub(super) fn hasten(&mut self, now: f64) {
        let soonest = SHORTEST_INTERVAL + INTERVAL_PER_REQUEST * self.evidence.len() as f64;
        self.due_at = self.due_at.min(now.max(self.done_at + soonest));
    }
}

impl State {
    pub(super) fn review(&mut self) {
        let (review, now) = (&mut self.review, self.now);
        let visited = self.in_order.len() + self.abandoned.len() + self.ended_late.len();
        review.done_at = now;
        review.due_at = now + INTERVAL + INTERVAL_PER_REQUEST * visited as f64;
        if self.answers.any_at > NEVER {
            let age = now - *review.first_answer_at.get_or_insert(now);
            review.scale = 1.0 / (1.0 - fading(age.max(YOUNGEST)));
        }
        if now - review.witnessed_at >= TICK_INTERVAL {
            review.witnessed = [self.answers.timely_started_at, review.witnessed[0]];
            review.witnessed_at = now;
        }
        self.find_late_requests();
        self.drop_old_evidence();
        self.find_causes();
        self.review_capacity();
        self.queue.review();
        if self.settings.enforces() {
            self.queue.weigh(self.latest_arrival.number, self.latest_start, now);
        }
    }

    fn find_late_requests(&mut self) {
        for position in 0..self.in_order.len() + self.abandoned.len() {
            let id = match position.checked_sub(self.in_order.len()) {
                None => self.in_order[position].1,
                Some(position) => self.abandoned[position],
            };
            let request = &mut self.requests[id];
            request.is_singled_out |= self.review.witnessed[1] > request.late_at;
            if request.risk != Risk::Late && self.now > request.late_at {
                for &label in request.labels.iter() {
                    self.labels[label].timely_in_a_row = 0;
                }
                self.set_risk(id, Risk::Late);
            }
        }
    }

    fn drop_old_evidence(&mut self) {
        let mut dropped = mem::take(&mut self.review.evidence);
        dropped.clear();
        let running = self.in_order.iter().map(|it| &it.1);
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

    fn find_causes(&mut self) {
        let evidence = &mut self.review.evidence;
        let held = self.in_order.iter().map(|it| &it.1).chain(&self.abandoned);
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
        if record.standing == Standing::Blamed {
            case.latest_late_start =
                explained.clone().next_back().map_or(0, |request| request.start);
        }
        // With nothing held back, a hang takes every worker and leaves no answer to compare with.
        let oldest = self.in_order.iter().take(self.capacity.trusted(self.now));
        let has_label = |it: &&(u64, RequestId)| self.requests[it.1].labels.contains(&label);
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

    fn review_capacity(&mut self) {
        let unanswered = self.in_order.iter().map(|it| &self.requests[it.1]);
        let mut stalled =
            unanswered.filter(|it| it.risk == Risk::Late && it.started_at >= self.answers.any_at);
        self.review.stall =
            stalled.clone().next().map_or(0.0, |request| self.now - request.started_at);
        if stalled.any(|it| it.is_predictable && self.now - it.started_at >= SLOW) {
            self.capacity.note_stall(self.running, self.now);
        }
        if self.review.stall >= STALLED_AFTER {
            self.review.stalled_at = self.now;
        }
        self.capacity.review(self.now);
        let hung_before = self.now - self.congestion.longest_slowed();
        self.review.hung =
            self.in_order.partition_point(|it| self.requests[it.1].started_at < hung_before);
        self.congestion.review(self.running - self.review.hung, self.queue.len() > 0, self.now);
        self.streams.review(self.settings.places, self.running, self.review.stall, self.now);
        self.evict_streams();
    }

    pub(in crate::admission) fn tick_if_due(&mut self) -> Vec<FenceEvent> {
        if self.now - self.review.ticked_at < TICK_INTERVAL { Vec::new() } else { self.tick() }
    }

    pub(in crate::admission) fn tick(&mut self) -> Vec<FenceEvent> {
        self.review.ticked_at = self.now;
        if self.settings.auto_fence && self.review.done_at < self.now {
            self.review();
        }
        // This notes which labels are held back, even if none of their requests has just arrived.
        self.serve_lines();
        let mut events = Vec::new();
        for position in 0..self.cases.len() {
            let case = &mut self.cases[position];
            let (label, record) = (case.label, &self.labels[case.label]);
            let change = if self.settings.auto_fence {
                let (route, timely) = (&self.labels[case.route], self.answers.timely_started_at);
                case.change(record, route, self.settings.observe, timely, self.now)
            } else {
                record.is_fenced.then_some(FenceChange::Lifted)
            };
            let Some(change) = change else { continue };
            if change == FenceChange::Raised {
                case.refused_before_fence = record.refused;
            }
            self.labels[label].is_fenced = change == FenceChange::Raised;
            events.push(self.event(&self.cases[position], change));
            self.refuse_fenced(label);
        }
        events
    }
}
