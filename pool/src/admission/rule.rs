//! Decides whether a request may take a free place. All times are in seconds.
//!
//! A place cannot be taken back, and a hang looks like a burst until it is too late. So a reserve,
//! which is what the other requests usually need, is never risked. The rule reads the request's own
//! labels and a few totals, so its cost does not depend on how many others there are.

use super::blame::Findings;
use super::capacity::Capacity;
use super::queue::LineId;
use super::record::{Arrival, Record, Standing};
use super::request::{Request, Risk};
use super::table::LabelTable;
use super::usage::Rates;
use super::{Label, LabelKind};

/// The reserve is the places that the others use on average, times this factor, plus this margin.
/// With less, the bystanders of `one_route` queue for over a second on 4 workers.
const RESERVE_FACTOR: f64 = 1.35;
const RESERVE_MARGIN: f64 = 0.3;
/// A label may always have this many times its usual places unanswered, up to half of all. So the
/// bystanders can use the reserve, as `a single busy route` does.
const USUAL_PEAK: f64 = 3.0;
/// A slow route with no more waiters than this is not flooded, as in `a route of 2 s at 70%`.
const FEW_WAITERS: u32 = 1;
/// A browser opens this many connections, which `browser` must be able to use at once.
const BROWSER_CONNECTIONS: usize = 6;

/// Shares of the places outside the reserve. While less than the first is late, a blamed label is
/// served. Up to the second it gets regular probes, and then ever rarer ones. What is left is for
/// the routes that must prove themselves in `dependency`.
const BLAMED_SHARE: f64 = 0.5;
const PROBE_SHARE: f64 = 0.75;
/// The pause between probes, which lets a culprit be served within 5 s of its cure.
const PROBE_PAUSE: f64 = 3.0;
/// The same while several routes hang. Their cure usually shows in the requests that are running.
const SPARED_PAUSE: f64 = 30.0;

/// When several routes hang, about this share of the usual work is left to keep a reserve for. The
/// places that this frees let `dependency` try more routes.
const SERVED_IN_TROUBLE: f64 = 0.65;

/// With no request from anyone else for this long, no place is kept for others. Abandoned work is
/// ignored only after the second time, since a quiet site must not lose its last worker to a probe.
const ALONE_AFTER: f64 = 60.0;
const DESERTED_AFTER: f64 = 900.0;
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
    pub(super) exposure: Exposure,
    pub(super) total: Rates,
    /// What averages are multiplied by, to make up for the time before the first request.
    pub(super) scale: f64,
    pub(super) latest_arrival: Arrival,
    pub(super) timely_answer_at: f64,
    pub(super) quick_answer_at: f64,
    pub(super) running: usize,

    pub(super) now: f64,
}

impl Rule<'_> {
    /// Permits the request, or names the line in which it must wait.
    pub(super) fn judge(&self, request: &Request) -> Result<Permit, LineId> {
        let route = &self.labels[request.labels[0]];
        let is_slow = route.is_slow();
        let mut permit =
            Permit { risk: if is_slow { Risk::Slow } else { Risk::Safe }, at_limit: 0 };
        if request.is_exempt {
            return Ok(permit);
        }
        for (position, &id) in request.labels.iter().enumerate() {
            let record = &self.labels[id];
            let is_route = position == 0;
            if let Some(may_try) = self.doubt(record, request, route) {
                if !may_try {
                    return Err(LineId::Held(id));
                }
                permit.risk = Risk::Doubted;
            }
            // With late requests, one lucky answer says little about those that started before it.
            let unanswered = if record.late > 0 && is_route {
                record.undoubted()
            } else {
                record.unanswered.count()
            };
            let has_limit = if self.is_alone(record, ALONE_AFTER) {
                is_route && record.proved == 0
            } else {
                // Slow routes have a limit in common, below.
                is_route
                    || !request.is_important && !(is_slow && record.label.kind == LabelKind::Prefix)
            };
            // One request is never too many, which spares most labels the sums.
            if has_limit && (unanswered > 0 || is_route) {
                let (first, earned) = self.unanswered_limits(record, is_slow);
                if unanswered >= first.max(earned)
                    || is_route && (self.is_silent(record) || self.takes_last_place(record))
                {
                    return Err(LineId::Held(id));
                }
                permit.at_limit |= u16::from(unanswered + 1 >= first) << position;
            }
        }
        if is_slow && !request.is_important && !self.is_alone(route, ALONE_AFTER) {
            let places = self.capacity.hoped(self.now);
            let taken = self.at_risk(route) + self.exposure.slow;
            // One at a time may use the reserve, or a hang would shut out every slow route.
            let is_only = self.exposure.slow == 0 && taken + 1 < places;
            let has_quick = self.now - self.quick_answer_at < ALONE_AFTER;
            let kept = if has_quick { reserve(self.total.quick * self.scale, places) } else { 0 };
            // A few may borrow one more, since a slow request loses much by waiting for another.
            let lent = usize::from(kept > 1 && route.waiting <= FEW_WAITERS);
            if taken + kept - lent >= places && !is_only {
                return Err(LineId::Slow);
            }
        }
        Ok(permit)
    }

    fn is_alone(&self, record: &Record, period: f64) -> bool {
        self.now - record.others_seen_at(self.latest_arrival) > period
    }

    /// Whether a busy pool should wait for an answer from this route before it sends more. When most
    /// routes hang at once, as in `12 of 16 hang`, the pool is full before any request is late.
    fn is_silent(&self, route: &Record) -> bool {
        route.unanswered.count() > 1
            && route.is_predictable()
            && !route.is_slow()
            && self.now - route.silent_since > route.timing.silence_limit()
            && 2 * self.running >= self.cautious_places(route)
    }

    /// A lucky answer clears the requests that started before it, although they may hang too. So in
    /// `a route slows to 5 s` a route would come to hold every place.
    fn takes_last_place(&self, route: &Record) -> bool {
        let in_time = route.undoubted() + route.doubted as usize;
        in_time > 1 && route.running as usize + 1 == self.capacity.hoped(self.now)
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

    /// How many unanswered requests a label may have: at first, and by answering at that limit. If
    /// all of them hung, the others would have enough left.
    fn unanswered_limits(&self, record: &Record, is_slow: bool) -> (usize, usize) {
        let ((own, others), at_risk) = (self.usage(record), self.at_risk(record));
        let room = |places: usize, slow: usize| {
            let kept = reserve(others.timely, places).max(reserve(others.quick, places) + slow);
            places.saturating_sub(at_risk + kept)
        };
        let places = self.cautious_places(record);
        let most_usual =
            if record.label.kind.is_about_sender() { places - places / 4 } else { places / 2 };
        let usual = ((USUAL_PEAK * own.timely).ceil() as usize).min(most_usual).max(1);
        // Slow requests give their places back, so a modest peak need not leave room for them.
        let slow = if is_slow { 0 } else { self.exposure.slow };
        let spare = room(places, slow).max(room(places, 0).min(2 * usual + 1));
        let first = spare.min(first_share(record.label, places)).max(usual);
        let (window, until) = record.window;
        let window = if self.now <= until { window as usize } else { 0 };
        (first, if window > first { window.min(room(self.capacity.hoped(self.now), 0)) } else { 0 })
    }

    /// If the label is in doubt, says whether one more of its requests may be risked.
    fn doubt(&self, record: &Record, request: &Request, route: &Record) -> Option<bool> {
        let trouble = match record.label {
            Label { kind: LabelKind::Route, .. } => self.findings.route_trouble,
            // Newcomers are told apart by their routes.
            Label::NEWCOMERS => return None,
            Label { kind: LabelKind::Newcomers, .. } => self.findings.newcomer_trouble,
            _ => None,
        };
        match (record.standing, trouble) {
            (Standing::Blamed, _) if route.is_predictable() || trouble.is_some() => {
                Some(self.may_probe(record))
            }
            (Standing::Blamed | Standing::Unreliable, _) => {
                Some(self.may_risk(record, route, usize::MAX))
            }
            _ if request.is_important => None,
            (Standing::Suspected, Some(_)) => Some(self.may_probe(record)),
            (Standing::Suspected, None) if !route.is_predictable() => {
                Some(self.may_risk(record, route, usize::MAX))
            }
            // One more, since a client may have left the request that is under way.
            (Standing::Suspected, None) => {
                Some(self.may_risk(record, route, self.trials(record) + 1))
            }
            (Standing::Clear, Some(trouble))
                if record.proved < trouble.start || record.is_mixed =>
            {
                Some(self.may_try(record))
            }
            (Standing::Clear, _) => None,
        }
    }

    /// The places outside the reserve.
    fn budget(&self, record: &Record, places: usize) -> usize {
        places - reserve(self.usage(record).1.timely, places)
    }

    /// How many requests may be under way to find out whether a label is well.
    fn trials(&self, record: &Record) -> usize {
        (self.usage(record).0.timely.ceil() as usize).max(1)
    }

    fn under_way(&self, record: &Record) -> usize {
        record.doubted as usize + record.unanswered.count()
    }

    fn may_risk(&self, record: &Record, route: &Record, most_under_way: usize) -> bool {
        let places = if route.is_predictable() {
            self.cautious_places(record)
        } else {
            self.capacity.trusted(self.now)
        };
        let under_way = self.under_way(record);
        let at_risk = self.at_risk(record) + record.undoubted();
        // With nobody else, one more may be the call that the late ones are waiting for.
        let extra = usize::from(record.late > 1 && self.is_alone(record, ALONE_AFTER));
        let is_within_share = record.standing == Standing::Unreliable
            || under_way + (record.late as usize) < first_share(record.label, places) + extra;
        at_risk < self.budget(record, places) && under_way < most_under_way && is_within_share
    }

    /// A label that is likely to hang again leaves part of the budget to those that are not.
    fn may_probe(&self, record: &Record) -> bool {
        let places = self.cautious_places(record);
        let budget = match record.running {
            // Only a probe can show the cure, so that is worth all but what the others must have.
            0 if record.late > 0 => {
                let needed = (self.usage(record).1.timely.ceil() as usize).max(1);
                places - needed.min(places / 2)
            }
            0 | 1 => self.budget(record, places),
            // Its running requests will show it, so a probe is not worth the last place but one.
            _ => self.budget(record, places).min(places.saturating_sub(2)),
        } as f64;
        let at_risk = (self.at_risk(record) + record.undoubted()) as f64;
        let late = self.exposure.late + self.exposure.abandoned + self.under_way(record);
        // In trouble, a place is better spent on a route that has not been tried.
        let is_spared = self.findings.route_trouble.is_some() && record.late > 0;
        let pause = if is_spared && at_risk >= BLAMED_SHARE * budget {
            SPARED_PAUSE.max(record.started_at - record.answered_at.max(0.0))
        } else if at_risk < PROBE_SHARE * budget || record.late == 0 {
            PROBE_PAUSE
        } else {
            PROBE_PAUSE.max(record.started_at - record.answered_at.max(0.0))
        };
        let is_due = self.now - record.started_at >= pause;
        let is_served = (late as f64) < BLAMED_SHARE * budget && !is_spared
            || self.is_alone(record, ALONE_AFTER);
        at_risk < budget && (is_served || is_due)
    }

    /// Whether to find out if a route that has not answered since the trouble began is well.
    fn may_try(&self, record: &Record) -> bool {
        let places = self.capacity.trusted(self.now);
        let budget = places - reserve(self.usage(record).1.timely * SERVED_IN_TROUBLE, places);
        self.at_risk(record) < budget && self.under_way(record) < self.trials(record)
    }
}

/// The places that are kept for requests which use `usual` on average: at least one, and at most
/// half of all.
fn reserve(usual: f64, places: usize) -> usize {
    let usual = usual.max(0.0);
    let needed = (RESERVE_FACTOR * usual + RESERVE_MARGIN).min(usual + usual.sqrt());
    (needed.ceil() as usize).max(1).min(places / 2)
}

/// The most places that a label gets before it answers, however little the others use. They may
/// be about to start, as in `all start cold`.
fn first_share(label: Label, places: usize) -> usize {
    let share = if label.kind.is_about_sender() { places - places / 4 } else { places.div_ceil(2) };
    share.max(BROWSER_CONNECTIONS.min(places.saturating_sub(2)))
}
