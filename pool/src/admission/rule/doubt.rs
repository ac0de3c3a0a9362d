//! What may be risked on a label that late requests have cast doubt on. All times are in seconds.

use super::unanswered::first_share;
use super::{ALONE_AFTER, Rule, reserve};
use crate::admission::blame::Trouble;
use crate::admission::record::{Record, Standing};
use crate::admission::request::Request;
use crate::admission::{Label, LabelKind};

/// Shares of the places outside the reserve. While less than the first is late, a blamed label is
/// served. Up to the second it gets regular probes, and then ever rarer ones. What is left is for
/// the routes that must prove themselves in `dependency`.
const BLAMED_SHARE: f64 = 0.5;
const PROBE_SHARE: f64 = 0.75;
/// The pause between probes, which lets a culprit be served within 5 s of its cure.
const PROBE_PAUSE: f64 = 3.0;
/// The same while several routes hang, and late requests still run that would show their cure.
const SPARED_PAUSE: f64 = 30.0;
/// The last probe leaves the others this many times their usual places. Without the margin, a lull
/// in `holds expire` would cost them a place that they need.
const NEEDED_FACTOR: f64 = 1.15;

/// When several routes hang, about this share of the usual work is left to keep a reserve for. The
/// places that this frees let `dependency` try more routes.
const SERVED_IN_TROUBLE: f64 = 0.65;

/// With no more places than this left to risk, they are spent with care. The next two numbers then
/// apply, and each keeps about two points of the bystanders in `dependency`.
const SCARCE: usize = 4;
/// A route with one late request is tried again after this long. By then it shows whether other
/// routes hang too, and the place is better spent on those that may not.
const RETRY_PAUSE: f64 = 0.5;
/// Busy routes are tried first: each once the trouble has lasted for this share of the usual gap
/// between its requests.
const TURN: f64 = 0.3;
/// With more than one place in this many late, routes that have not answered since leave a quarter
/// of the places to those that have. Otherwise a `dependency` that begins with the busiest route
/// takes the whole reserve before a second route is late.
const MANY_LATE: usize = 3;

impl Rule<'_> {
    /// If the label is in doubt, says whether one more of its requests may be risked.
    pub(super) fn doubt(&self, record: &Record, request: &Request, route: &Record) -> Option<bool> {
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
            // Its abandoned requests may fill the budget, and only further answers can clear them.
            (Standing::Unreliable, _) if record.running == 0 && record.late > 0 => {
                Some(self.may_risk(record, route, usize::MAX) || self.may_probe(record))
            }
            (Standing::Blamed | Standing::Unreliable, _) => {
                Some(self.may_risk(record, route, usize::MAX))
            }
            _ if request.is_important => None,
            (Standing::Suspected, Some(_)) => Some(self.may_probe(record)),
            (Standing::Suspected, None) if !route.is_predictable() => {
                Some(self.may_risk(record, route, usize::MAX))
            }
            (Standing::Suspected, None) if self.must_wait_for_retry(record) => Some(false),
            // One more, since a client may have left the request that is under way.
            (Standing::Suspected, None) => {
                Some(self.may_risk(record, route, self.trials(record) + 1))
            }
            (Standing::Clear, Some(trouble))
                if record.proved < trouble.start || record.is_mixed =>
            {
                Some(self.may_try(record, trouble))
            }
            (Standing::Clear, None) if self.may_hang_next(record) => {
                Some(self.may_use_reserve(record))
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

    fn must_wait_for_retry(&self, record: &Record) -> bool {
        record.label.kind == LabelKind::Route
            && record.late > 0
            && self.now - record.started_at < RETRY_PAUSE
            && self.budget(record, self.capacity.trusted(self.now)) <= self.at_risk(record) + SCARCE
    }

    fn may_hang_next(&self, record: &Record) -> bool {
        record.label.kind == LabelKind::Route
            && self.findings.first_late.is_some_and(|start| record.proved < start)
            && MANY_LATE * self.exposure.late > self.capacity.trusted(self.now)
    }

    fn may_use_reserve(&self, route: &Record) -> bool {
        let places = self.capacity.trusted(self.now);
        let has_room = self.exposure.doubted == 0 || self.at_risk(route) + places / 4 < places;
        has_room && self.under_way(route) <= self.trials(route)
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
        // A label that was inherited from an earlier process is left alone at first.
        if record.started_at > self.now {
            return false;
        }
        let places = self.cautious_places(record);
        let budget = match record.running {
            // Only a probe can show the cure, so that is worth all but what the others must have.
            0 if record.late > 0 => {
                let needed = ((NEEDED_FACTOR * self.usage(record).1.timely).ceil() as usize).max(1);
                places - needed.min(places / 2)
            }
            0 | 1 => self.budget(record, places),
            // Its running requests will show it, so a probe is not worth the last place but one.
            _ => self.budget(record, places).min(places.saturating_sub(2)),
        } as f64;
        let at_risk = (self.at_risk(record) + record.undoubted()) as f64;
        let late = self.exposure.late + self.exposure.abandoned + self.under_way(record);
        // In trouble, a place is better spent on a route that has not been tried.
        let is_spared =
            self.findings.route_trouble.is_some() && record.late > 0 && self.exposure.late > 0;
        let pause = if is_spared && at_risk >= BLAMED_SHARE * budget {
            SPARED_PAUSE.max(record.started_at - record.answered_at.max(0.0))
        } else if at_risk < PROBE_SHARE * budget || record.late == 0 {
            PROBE_PAUSE
        } else {
            PROBE_PAUSE.max(record.started_at - record.answered_at.max(0.0))
        };
        let is_due = record.timely_in_a_row > 0 || self.now - record.started_at >= pause;
        let is_served = (late as f64) < BLAMED_SHARE * budget && !is_spared
            || self.is_alone(record, ALONE_AFTER);
        at_risk < budget && (is_served || is_due)
    }

    /// Whether to find out if a route that has not answered since the trouble began is well.
    fn may_try(&self, record: &Record, trouble: Trouble) -> bool {
        let places = self.capacity.trusted(self.now);
        let ((own, others), at_risk) = (self.usage(record), self.at_risk(record));
        let budget = places - reserve(others.timely * SERVED_IN_TROUBLE, places);
        let has_turn = record.label.kind != LabelKind::Route
            || budget > at_risk + SCARCE
            || own.answers * (self.now - trouble.found_at) >= TURN;
        has_turn && at_risk < budget && self.under_way(record) < self.trials(record)
    }
}
