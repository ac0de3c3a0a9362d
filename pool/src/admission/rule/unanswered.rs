//! How many requests a label may start before it answers. This is all that protects the others in
//! the moments before a hung request is late.

use super::{ALONE_AFTER, FLOWING, Rule, reserve};
use crate::admission::record::Record;
use crate::admission::request::Request;
use crate::admission::{Label, LabelKind};

/// A label may always have this many times its usual places unanswered, up to half of all. So the
/// bystanders can use the reserve, as `a single busy route` does.
const USUAL_PEAK: f64 = 3.0;
/// A browser opens this many connections, which `browser` must be able to use at once.
const BROWSER_CONNECTIONS: usize = 6;

impl Rule<'_> {
    /// Returns `None` if the label has too many unanswered, and else whether this is its last.
    pub(super) fn judge_unanswered(
        &self,
        record: &Record,
        request: &Request,
        is_slow: bool,
    ) -> Option<bool> {
        let kind = record.label.kind;
        let is_route = kind == LabelKind::Route;
        // With late requests, one lucky answer says little about those that started before it.
        let unanswered = if is_route && record.late > 0 {
            record.undoubted()
        } else {
            record.unanswered.count()
        };
        // A client that waits for its reports can still open pages.
        let unanswered = unanswered.saturating_sub(if is_slow { 0 } else { record.slow as usize });
        let has_limit = match kind {
            _ if self.is_alone(record, ALONE_AFTER) => is_route && record.proved == 0,
            LabelKind::Route => true,
            // Slow routes have a limit in common already.
            LabelKind::Prefix if is_slow => false,
            // One request is never too many, which spares most labels the sums.
            _ => unanswered > 0 && !request.is_important,
        };
        if !has_limit {
            return Some(false);
        }
        let (first, earned) = self.unanswered_limits(record, is_slow);
        let must_wait = is_route
            && (self.is_silent(record)
                || self.takes_last_place(record)
                || self.has_too_many_unfinished(record));
        (unanswered < first.max(earned) && !must_wait).then_some(unanswered + 1 >= first)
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
        let usual = usual_peak(record.label, own.timely, places);
        // Slow requests give their places back, so a modest peak need not leave room for them.
        let slow = if is_slow { 0 } else { self.exposure.slow };
        let spare = room(places, slow).max(room(places, 0).min(2 * usual + 1));
        let first = spare.min(first_share(record.label, places)).max(usual);
        let (window, until) = record.window;
        let window = match () {
            () if is_slow && self.now <= record.unlimited_until => usize::MAX,
            () if self.now <= until => window as usize,
            () => 0,
        };
        (first, if window > first { window.min(room(self.capacity.hoped(self.now), 0)) } else { 0 })
    }

    /// Whether a busy pool should wait for an answer from this route before it sends more. When most
    /// routes hang at once, as in `12 of 16 hang`, the pool is full before any request is late.
    fn is_silent(&self, route: &Record) -> bool {
        route.unanswered.count() > 1 + route.slow as usize
            && !route.is_mixed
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

    /// An answer that has begun clears its route, but may still hang, as in `after_first_bytes`. So
    /// a route with such answers stays out of the reserve. Only a slow route whose answers keep
    /// coming, as downloads do, may try places that are not proved.
    fn has_too_many_unfinished(&self, route: &Record) -> bool {
        if route.answering == 0 {
            return false;
        }
        let is_flowing = route.is_slow()
            && self.now - route.long_answer_at < route.timing.late_limit().max(FLOWING);
        let places =
            if is_flowing { self.capacity.hoped(self.now) } else { self.cautious_places(route) };
        let (own, others) = self.usage(route);
        let unfinished = route.answering as usize + route.undoubted();
        let own_slow = if route.is_slow() { unfinished } else { route.answering as usize };
        let taken = self.at_risk(route) + self.exposure.slow.saturating_sub(own_slow);
        unfinished >= usual_peak(route.label, own.timely, places)
            && unfinished + taken + reserve(others.quick, places) >= places
    }
}

/// What a label that uses `usual` places on average may always have.
fn usual_peak(label: Label, usual: f64, places: usize) -> usize {
    let most = if label.kind.is_about_sender() { places - places / 4 } else { places / 2 };
    ((USUAL_PEAK * usual).ceil() as usize).min(most).max(1)
}

/// The most places that a label gets before it answers, however little the others use. They may
/// be about to start, as in `all start cold`.
pub(super) fn first_share(label: Label, places: usize) -> usize {
    let share = if label.kind.is_about_sender() { places - places / 4 } else { places.div_ceil(2) };
    share.max(BROWSER_CONNECTIONS.min(places.saturating_sub(2)))
}
