//! The case against a blamed label, and when it is fenced off. All times are in seconds.
//!
//! The rule holds a label back long before this. A fence adds only what needs more certainty: the
//! label's requests are refused soon, and the operator is told.

use super::record::{NEVER, Record};
use super::settings::Places;
use super::table::LabelId;
use super::{FenceChange, Settings};

/// A label is fenced off when it has had no answer for this long. Until then its requests wait as
/// in a plain queue, which `warm_up` needs.
const PATIENCE: f64 = 10.0;
/// If its route is known to be quick and this many wait, the patience is shorter.
const FLOOD: u32 = 8;
const FLOOD_PATIENCE: f64 = 3.0;
/// If few wait and its route may be slow, the patience is longer, as `long_polls` needs. So it is
/// if only some requests are late, as in `a_few_requests_of_a_route_take_long`.
const LONG_PATIENCE: f64 = 30.0;
/// Long polls usually end sooner. Until then, a route with no usual time is reported only if it is
/// flooded or fenced.
pub(super) const LONGEST_POLL: f64 = 65.0;
/// Other requests must have been answered for this long. At the end of a `pause`, some labels are
/// answered a moment before the others.
const SINGLED_OUT_FOR: f64 = 1.0;
/// A case is closed when its label has not been blamed for this long.
const CLOSE_AFTER: f64 = 2.0;
/// A fence is also lifted when nothing has run or been held back for this long, and at the first
/// answer to a late request.
const IDLE: f64 = 10.0;

pub(super) struct Case {
    pub(super) label: LabelId,
    /// The route of the first late request, and when that started.
    pub(super) route: LabelId,
    pub(super) since: f64,
    pub(super) opened_at: f64,
    pub(super) blamed_at: f64,
    /// The start number of its latest late request, when it last had no timely answer at all.
    pub(super) latest_late_start: u64,
    /// Since when it is known that the fault is the label's, and not the whole application's.
    pub(super) singled_out_at: Option<f64>,
    /// Whether later requests with the label were answered before most of its late ones.
    pub(super) is_partial: bool,
    /// The label's count of refusals when the case was opened, and when the fence went up.
    pub(super) refused_before: u64,
    pub(super) refused_before_fence: u64,
    /// When the first of its late requests was answered.
    first_late_answer: f64,
}

impl Case {
    pub(super) fn open(
        label: LabelId,
        record: &Record,
        route: LabelId,
        since: f64,
        now: f64,
    ) -> Self {
        Self {
            label,
            route,
            since,
            opened_at: now,
            blamed_at: now,
            latest_late_start: 0,
            singled_out_at: None,
            is_partial: false,
            refused_before: record.refused,
            refused_before_fence: record.refused,
            first_late_answer: NEVER,
        }
    }

    pub(super) fn is_over(&self, now: f64) -> bool {
        now - self.blamed_at >= CLOSE_AFTER
    }

    /// Whether the label has been silent for longer than its route's nature can explain.
    pub(super) fn is_unusual(&self, record: &Record, route: &Record, now: f64) -> bool {
        let silence = now - self.since.max(record.answered_at);
        let is_quick = route.is_predictable() && route.timing.is_quick();
        let is_known = route.is_predictable() && route.timing.is_known();
        let unknown_limit = if record.waiting > FLOOD { PATIENCE } else { LONGEST_POLL };
        is_quick || silence >= if is_known { route.timing.late_limit() } else { unknown_limit }
    }

    /// The requests that were caught in a hang say nothing of the usual time. If those that start
    /// after them are late too, the label has become slow. Returns whether this one did.
    pub(super) fn note_late_answer(&mut self, started_at: f64, now: f64) -> bool {
        if self.first_late_answer == NEVER {
            self.first_late_answer = now;
        }
        self.is_after_late_answer(started_at)
    }

    pub(super) fn is_after_late_answer(&self, started_at: f64) -> bool {
        self.first_late_answer > NEVER && started_at >= self.first_late_answer
    }

    /// It hangs, whatever it has answered before.
    pub(super) fn note_fence(&mut self, record: &Record) {
        (self.refused_before_fence, self.first_late_answer) = (record.refused, NEVER);
    }

    /// The change that is due. `timely_at` is when a request of any label was last answered in time.
    pub(super) fn change(
        &self,
        record: &Record,
        route: &Record,
        settings: &Settings,
        timely_at: f64,
        now: f64,
    ) -> Option<FenceChange> {
        if record.is_fenced {
            let is_idle = record.running == 0 && now - record.held_at.max(record.started_at) > IDLE;
            let has_answered = self.first_late_answer > NEVER && record.late > 0;
            return (self.is_over(now) || is_idle || has_answered).then_some(FenceChange::Lifted);
        }
        // If it is only observed, no request waits.
        let is_observed = settings.observe;
        let waiting = if is_observed { record.running } else { record.waiting };
        let is_quick = route.is_predictable() && route.timing.is_known() && !route.is_slow();
        // With no number, a new route has had only a few tries.
        let is_untried = matches!(settings.places, Places::Unknown(_)) && !route.is_predictable();
        let may_be_slow = is_untried || self.is_partial || self.first_late_answer > NEVER;
        let patience = match (may_be_slow, is_quick, waiting > FLOOD) {
            (true, _, _) | (_, false, false) => LONG_PATIENCE.max(route.timing.late_limit()),
            (_, true, true) => FLOOD_PATIENCE,
            _ => PATIENCE.max(route.timing.late_limit()),
        };
        let is_due = now - self.since.max(record.answered_at) >= patience
            && self.singled_out_at.is_some_and(|at| now - at >= SINGLED_OUT_FOR)
            && (is_observed || now - timely_at <= SINGLED_OUT_FOR)
            && self.blamed_at == now
            && record.late > 0
            && now - record.held_at < SINGLED_OUT_FOR;
        is_due.then_some(FenceChange::Raised)
    }
}
