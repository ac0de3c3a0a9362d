//! The steps that visit every running request, a few times a second. All times are in seconds.

use super::State;
use crate::admission::record::NEVER;
use crate::admission::request::{RequestId, Risk};
use crate::admission::rule::DESERTED_AFTER;
use crate::admission::streams::Load;
use crate::admission::usage::{SLOW, fading};
use crate::admission::{FenceChange, FenceEvent};

/// Reviews are this far apart, since each moment of an unnoticed hang costs workers in `dependency`.
/// Each request that they visit adds a little, so that their share of the processor is bounded.
const INTERVAL: f64 = 0.025;
const INTERVAL_PER_REQUEST: f64 = 0.000_02;
/// When a label in doubt is answered, the next review comes this soon.
const SHORTEST_INTERVAL: f64 = 0.005;
const TICK_INTERVAL: f64 = 0.25;

/// The application counts as stalled when it has answered nothing for this long.
pub(super) const STALLED_AFTER: f64 = 1.0;
/// Half of the time that a request may usually wait, which `long_jobs` needs.
const LONGEST_WAIT_FOR_PROOF: f64 = 15.0;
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
    pub(super) witnessed: [f64; 2],
    witnessed_at: f64,
    pub(super) evidence: Vec<RequestId>,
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

    fn review_capacity(&mut self) {
        let unanswered = self.in_order.iter().map(|it| &self.requests[it.id]);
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
        if self.waits_for_proof_in_vain() {
            self.capacity.assume(2 * (self.running + self.queue.len()));
        }
        self.capacity.review(self.now);
        let hung_before = self.now - self.congestion.longest_slowed();
        self.review.hung = self.in_order.partition_point(|it| it.at < hung_before);
        self.congestion.review(self.running - self.review.hung, self.queue.len() > 0, self.now);
        self.review_streams();
    }

    fn review_streams(&mut self) {
        let has_waiters = self.queue.len() > 0;
        // Late requests may keep out the very one that would show the stall.
        let newest = self.in_order.back().filter(|_| has_waiters && self.exposure.late > 0);
        let standstill = newest.map_or(0.0, |it| self.now - self.answers.any_at.max(it.at));
        let load = Load {
            running: self.running,
            has_waiters,
            usual: self.usage.at(self.now).timely * self.review.scale,
            stall: self.review.stall.max(standstill),
        };
        self.streams.review(self.settings.places, &load, self.now);
        self.evict_streams();
    }

    /// Whether requests wait for places that no answer will prove in time. They may be slow by
    /// nature, and there are no quick ones that would gain from their waiting.
    fn waits_for_proof_in_vain(&self) -> bool {
        let Some(oldest) = self.in_order.front().map(|it| &self.requests[it.id]) else {
            return false;
        };
        self.queue.len() > 0
            && self.now - self.answers.quick_at > DESERTED_AFTER
            && self.now - self.answers.any_at.max(oldest.started_at) >= LONGEST_WAIT_FOR_PROOF
            && !(oldest.is_predictable && oldest.risk == Risk::Late)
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
                let (route, timely) = (&self.labels[case.route], self.answers.timely_at);
                case.change(record, route, &self.settings, timely, self.now)
            } else {
                record.is_fenced.then_some(FenceChange::Lifted)
            };
            let Some(change) = change else { continue };
            if change == FenceChange::Raised {
                case.note_fence(record);
            }
            self.labels[label].is_fenced = change == FenceChange::Raised;
            events.push(self.event(&self.cases[position], change));
            self.refuse_fenced(label);
        }
        events
    }
}
