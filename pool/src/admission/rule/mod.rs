//! Decides whether a request may take a free place. All times are in seconds.
//!
//! A place cannot be taken back, and a hang looks like a burst until it is too late. So a reserve,
//! which is what the other requests usually need, is never risked. The rule reads the request's own
//! labels and a few totals, so its cost does not depend on how many others there are.

mod doubt;
mod unanswered;

use super::blame::Findings;
use super::capacity::Capacity;
use super::queue::LineId;
use super::record::{Arrival, Record};
use super::request::{Request, Risk};
use super::settings::Places;
use super::slow_limit::SlowLimit;
use super::table::LabelTable;
use super::usage::Rates;

/// The reserve is the places that the others use on average, times this factor, plus this margin.
/// With less, the bystanders of `one_route` queue for over a second on 4 workers.
const RESERVE_FACTOR: f64 = 1.35;
const RESERVE_MARGIN: f64 = 0.3;
/// A slow route with no more waiters than this is not flooded, as in `a route of 2 s at 70%`.
const FEW_WAITERS: u32 = 1;
/// With no request from anyone else for this long, no place is kept for others. Abandoned work is
/// ignored only after the second time, since a quiet site must not lose its last worker to a probe.
const ALONE_AFTER: f64 = 60.0;
pub(super) const DESERTED_AFTER: f64 = 900.0;
/// With no number, long jobs may pass what is proved by one place in this many. With more, the pages
/// of `too_many_long_jobs` wait for several rounds of them.
const STEP: usize = 4;
/// A quick route that has not been slowed for this long has no part in a congestion, as in
/// `one_route_slows_in_a_large_pool`.
const UNAFFECTED_AFTER: f64 = 10.0;
/// Other answers keep proving the number of places, while they are no further apart than this.
const FLOWING: f64 = 1.0;

/// The places that are taken, by their risk.
#[derive(Clone, Copy, Default)]
pub(super) struct Exposure {
    pub(super) slow: usize,
    pub(super) doubted: usize,
    pub(super) late: usize,
    /// Late requests that were closed, and may still hold a worker.
    pub(super) abandoned: usize,
}

/// Leave to start.
#[derive(Clone, Copy)]
pub(super) struct Permit {
    pub(super) risk: Risk,
    /// One bit for each label that reaches the limit of its unanswered requests.
    pub(super) at_limit: u16,
}

impl Permit {
    pub(super) const SAFE: Self = Self { risk: Risk::Safe, at_limit: 0 };
}

pub(super) struct Rule<'a> {
    pub(super) labels: &'a LabelTable,
    pub(super) findings: &'a Findings,
    pub(super) capacity: &'a Capacity,
    pub(super) slow_limit: &'a SlowLimit,
    pub(super) exposure: Exposure,
    pub(super) total: Rates,
    /// What averages are multiplied by, to make up for the time before the first request.
    pub(super) scale: f64,
    pub(super) latest_arrival: Arrival,
    pub(super) timely_answer_at: f64,
    pub(super) quick_answer_at: f64,
    pub(super) running: usize,
    pub(super) is_congested: bool,
    pub(super) now: f64,
}

impl Rule<'_> {
    /// Permits the request, or names the line in which it must wait.
    pub(super) fn judge(&self, request: &Request) -> Result<Permit, LineId> {
        let route = &self.labels[request.labels[0]];
        let timed = &self.labels[request.timed_by];
        let is_slow = timed.is_slow();
        let mut permit =
            Permit { risk: if is_slow { Risk::Slow } else { Risk::Safe }, at_limit: 0 };
        if request.is_exempt {
            return Ok(permit);
        }
        for (position, &id) in request.labels.iter().enumerate() {
            let record = &self.labels[id];
            if let Some(may_try) = self.doubt(record, request, route) {
                if !may_try {
                    return Err(LineId::Held(id));
                }
                permit.risk = Risk::Doubted;
            }
            let is_at_limit =
                self.judge_unanswered(record, request, is_slow).ok_or(LineId::Held(id))?;
            permit.at_limit |= u16::from(is_at_limit) << position;
        }
        if is_slow && !request.is_important && !self.has_room_for_slow(timed) {
            return Err(LineId::Slow);
        }
        let is_unaffected =
            timed.timing.is_quick() && self.now - timed.slowed_at > UNAFFECTED_AFTER;
        if self.is_congested && (route.is_mixed || !is_unaffected) {
            return Err(LineId::Congested);
        }
        Ok(permit)
    }

    /// Slow requests share what quick ones can spare.
    fn has_room_for_slow(&self, route: &Record) -> bool {
        let places = self.capacity.hoped(self.now);
        let taken = self.at_risk(route) + self.exposure.slow;
        // One at a time may use the reserve, or a hang would shut out every slow route.
        let is_only = self.exposure.slow == 0 && taken + 1 < places;
        let has_quick = self.now - self.quick_answer_at < ALONE_AFTER;
        let kept = if has_quick { reserve(self.total.quick * self.scale, places) } else { 0 };
        // A few may borrow one more, since a slow request loses much by waiting for another.
        let lent = usize::from(kept > 1 && route.waiting <= FEW_WAITERS);
        let most = self.slow_limit.places(kept, self.now).min(self.next_step(route, kept));
        let has_worker = !has_quick || taken < most;
        taken + kept - lent < places && has_worker || is_only || self.is_alone(route, ALONE_AFTER)
    }

    /// The places for long jobs. Each step is proved by the next quick answer, and none is taken
    /// while a request is late.
    fn next_step(&self, route: &Record, kept: usize) -> usize {
        let sure = self.capacity.sure();
        match self.capacity.places {
            Places::Unknown(_) if route.timing.has_long_jobs() => {
                if self.exposure.late > 0 {
                    sure.saturating_sub(kept)
                } else {
                    sure + sure / STEP
                }
            }
            _ => usize::MAX,
        }
    }

    /// Whether only requests with this label have arrived in the last `period`.
    fn is_alone(&self, record: &Record, period: f64) -> bool {
        self.now - record.others_seen_at(self.latest_arrival) > period
    }

    /// The places that may never come back.
    fn at_risk(&self, record: &Record) -> usize {
        let Exposure { doubted, late, abandoned, .. } = self.exposure;
        doubted + late + if self.is_alone(record, DESERTED_AFTER) { 0 } else { abandoned }
    }

    /// What requests with the label usually use, and what the others do.
    fn usage(&self, record: &Record) -> (Rates, Rates) {
        let own = record.usage.at(self.now);
        (own.times(self.scale), self.total.plus(own.times(-1.0)).times(self.scale))
    }

    /// The places to reckon with before a label's answers have shown anything. A given number may
    /// be too high, so a hang gets only what is proved, as long as other answers can prove more.
    fn cautious_places(&self, record: &Record) -> usize {
        let is_flowing = self.now - self.timely_answer_at < FLOWING;
        if is_flowing && !record.label.kind.is_about_sender() && !record.timing.is_slow() {
            self.capacity.sure()
        } else {
            self.capacity.trusted(self.now)
        }
    }
}

/// The places that are kept for requests which use `usual` on average: at least one, and at most
/// half of all.
pub(super) fn reserve(usual: f64, places: usize) -> usize {
    let usual = usual.max(0.0);
    let needed = (RESERVE_FACTOR * usual + RESERVE_MARGIN).min(usual + usual.sqrt());
    (needed.ceil() as usize).max(1).min(places / 2)
}
