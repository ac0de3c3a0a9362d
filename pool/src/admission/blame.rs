//! Finds what the late requests have in common. It runs at each review, and never for a request.
//!
//! A late request casts doubt on each of its labels, until a later request with that label is
//! answered in time. The label that explains the most late requests is blamed, which clears their
//! other labels. That is repeated for the requests that are left.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::record::Standing;
use super::request::{Request, RequestId, Requests, Stage};
use super::table::{LabelId, LabelTable};
use super::usage::Rates;
use super::{Label, LabelKind};

/// A label other than a route is blamed only if it is this unlikely that so many late requests have
/// it by chance. Otherwise the busiest client would be blamed in `dependency`.
const CHANCE: f64 = 0.05;
/// This is enough for a label that all the late requests have, if they are this many. Otherwise
/// every route of `large_tenant` is suspected, and nothing is sent that could clear it.
const SOLE_CHANCE: f64 = 0.5;
const SOLE_AFTER: usize = 3;
/// A label that is also answered in time needs stronger evidence: this chance, and this many times
/// the late requests that any other label explains. `crawler` needs it to be no stronger.
const UNRELIABLE_CHANCE: f64 = 0.02;
const UNRELIABLE_LEAD: usize = 2;
/// A request that ended late says for this many seconds that the trouble goes on. It bridges the
/// moments in `slow_dependency` at which all the late requests have just ended.
const RECENT: f64 = 3.0;
/// One that ended within this many seconds says nothing about other routes. Otherwise a single stray
/// request would hold back the bystanders in `the_busiest_route_hangs`.
const STRAY: f64 = 1.5;
/// Several routes are in trouble once one place in this many is late outside the worst route. A
/// large pool always has a stray late request, as in `one_route`.
const TROUBLE_SHARE: usize = 16;
/// In trouble, a label with a late request needs this many timely answers in a row to be clear. In
/// `crawler`, real visitors are answered between the crawler's requests.
pub(super) const CLEARED_AFTER: u32 = 3;
/// Lateness is scattered once this many harmless late requests have ended within this many seconds.
/// Without that, `cache_misses` holds back requests that a plain queue serves in time.
const SCATTERED_AFTER: usize = 2;
const SCATTERED_WITHIN: f64 = 5.0;
const MOST_CAUSES: usize = 32;

/// Late requests on several routes, so that any route which has not answered since may be next.
#[derive(Clone, Copy)]
pub(super) struct Trouble {
    /// The start number from which an answer shows that a route is well.
    pub(super) start: u64,
    pub(super) found_at: f64,
}

#[derive(Default)]
pub(super) struct Findings {
    /// The labels that explain late requests, with the first of those requests.
    pub(super) causes: Vec<(LabelId, RequestId)>,
    pub(super) route_trouble: Option<Trouble>,
    /// The same for the requests of newcomers only.
    pub(super) newcomer_trouble: Option<Trouble>,
    /// The start number of the oldest request that is late now, if only its route can explain that.
    pub(super) first_late: Option<u64>,
    /// The labels whose standing is not clear.
    marked: Vec<LabelId>,
    unexplained: Vec<RequestId>,
    tallies: HashMap<LabelId, Tally>,
}

/// The unexplained late requests that have one label.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// Those after which the label has not been answered in time.
    in_doubt: usize,
    /// Those that are running or have just ended.
    recent: usize,
    /// Those that are running or abandoned.
    holding: usize,
}

pub(super) struct Inquiry<'a> {
    /// The late requests, in the order of their start.
    pub(super) evidence: &'a [RequestId],
    pub(super) requests: &'a mut Requests,
    pub(super) labels: &'a mut LabelTable,
    pub(super) total: Rates,
    pub(super) places: usize,
    pub(super) now: f64,
}

impl Inquiry<'_> {
    pub(super) fn update(mut self, findings: &mut Findings) {
        for id in findings.marked.drain(..) {
            self.labels[id].standing = Standing::Clear;
            self.labels[id].references -= 1;
        }
        findings.causes.clear();
        findings.unexplained.clear();
        findings.unexplained.extend(self.evidence);
        for &id in self.evidence {
            self.requests[id].cause = None;
        }
        while findings.causes.len() < MOST_CAUSES
            && let Some((label, standing)) = self.best_explanation(findings)
        {
            self.mark(label, standing, findings);
            let mut explained = findings
                .unexplained
                .extract_if(.., |&mut id| self.requests[id].labels.contains(&label));
            let Some(first) = explained.next() else { break };
            let explained: Vec<_> = explained.chain([first]).collect();
            explained.into_iter().for_each(|id| self.requests[id].cause = Some(label));
            findings.causes.push((label, first));
        }
        findings.newcomer_trouble = self.newcomer_trouble(findings);
        if self.is_scattered() && findings.newcomer_trouble.is_none() {
            (findings.route_trouble, findings.first_late) = (None, None);
            return;
        }
        findings.route_trouble = self.route_trouble(findings);
        let late = self.evidence.iter().map(|&id| &self.requests[id]);
        let mut on_routes = late.filter(|it| it.cause.is_none_or(|cause| cause == it.labels[0]));
        findings.first_late =
            on_routes.find(|it| it.is_predictable && it.stage != Stage::Ended).map(|it| it.start);
        self.mark_suspects(findings);
    }

    /// Whether most late requests end by themselves, on routes that answer all the same. They are
    /// then like misses of a cache, and one of them is no reason to doubt its labels.
    fn is_scattered(&self) -> bool {
        let (mut harmless, mut open) = (0, 0);
        for request in self.evidence.iter().map(|&id| &self.requests[id]) {
            let is_in_doubt = self.is_in_doubt(request.labels[0], request);
            if request.stage != Stage::Ended {
                open += usize::from(is_in_doubt);
            } else if !is_in_doubt && request.cause.is_none() {
                harmless += usize::from(self.now - request.ended_at < SCATTERED_WITHIN);
            }
        }
        harmless >= SCATTERED_AFTER.max(open)
    }

    fn mark(&mut self, id: LabelId, standing: Standing, findings: &mut Findings) {
        let record = &mut self.labels[id];
        if record.standing == Standing::Clear {
            record.standing = standing;
            record.references += 1;
            findings.marked.push(id);
        }
    }

    fn is_recent(&self, request: &Request) -> bool {
        request.stage != Stage::Ended || self.now - request.ended_at < RECENT
    }

    /// A request that may be slow by nature, such as a stream, says nothing about its sender.
    fn may_explain(&self, label: LabelId, request: &Request) -> bool {
        let kind = self.labels[label].label.kind;
        let route = &self.labels[request.labels[0]];
        request.is_predictable
            || route.is_mixed && route.timing.is_known()
            || kind <= LabelKind::Route
            || kind == LabelKind::Prefix
    }

    fn is_in_doubt(&self, label: LabelId, request: &Request) -> bool {
        self.labels[label].proved < request.start
    }

    fn best_explanation(&self, findings: &mut Findings) -> Option<(LabelId, Standing)> {
        findings.tallies.clear();
        let mut recent = 0;
        for request in findings.unexplained.iter().map(|&id| &self.requests[id]) {
            recent += usize::from(self.is_recent(request));
            for &label in request.labels.iter().filter(|&&it| self.may_explain(it, request)) {
                let tally = findings.tallies.entry(label).or_default();
                tally.in_doubt += usize::from(self.is_in_doubt(label, request));
                tally.recent += usize::from(self.is_recent(request));
                tally.holding += usize::from(request.stage != Stage::Ended);
            }
        }
        let tallies =
            || findings.tallies.iter().map(|(&id, tally)| (id, self.labels[id].label, tally));
        let blamed = tallies()
            .filter(|&(id, label, tally)| {
                let is_sole = tally.in_doubt >= SOLE_AFTER.max(findings.unexplained.len());
                let most = if is_sole { SOLE_CHANCE } else { CHANCE };
                tally.in_doubt >= 2
                    && (label.kind == LabelKind::Route
                        || self.chance(id, tally.in_doubt, recent.max(tally.in_doubt)) <= most)
            })
            .map(|(id, label, tally)| (tally.in_doubt, Reverse(label.kind), id))
            .max_by_key(|&it| (!self.labels[it.2].is_mixed, it));
        let unreliable = tallies()
            .filter(|&(id, label, tally)| {
                let leaks =
                    label.kind == LabelKind::Route && tally.holding >= (self.places / 4).max(2);
                leaks
                    || tally.recent > 2
                        && self.chance(id, tally.recent, recent) <= UNRELIABLE_CHANCE
            })
            .map(|(id, label, tally)| (tally.recent, Reverse(label.kind), id))
            .max_by_key(|&it| (!self.labels[it.2].is_mixed, it));
        match (blamed, unreliable) {
            (Some(blamed), Some(other))
                if other.0 < UNRELIABLE_LEAD * blamed.0
                    || other.2 == blamed.2
                    || self.labels[other.2].is_mixed =>
            {
                Some((blamed.2, Standing::Blamed))
            }
            (_, Some((.., id))) => Some((id, Standing::Unreliable)),
            (blamed, None) => blamed.map(|(.., id)| (id, Standing::Blamed)),
        }
    }

    /// A bound on the chance that `count` of `among` requests have a label, given its usual share.
    fn chance(&self, label: LabelId, count: usize, among: usize) -> f64 {
        let record = &self.labels[label];
        let unknown = f64::from(record.label.kind.is_about_sender());
        let answers = record.usage.at(self.now).answers;
        let share = if self.total.answers > 0.0 { answers / self.total.answers } else { unknown };
        (0..count).map(|drawn| share * (among - drawn) as f64 / (count - drawn) as f64).product()
    }

    fn route_trouble(&self, findings: &mut Findings) -> Option<Trouble> {
        let on_silent_routes =
            self.evidence.iter().map(|&id| &self.requests[id]).filter(|request| {
                let route = request.labels[0];
                (request.is_predictable && self.is_in_doubt(route, request)
                    || self.labels[route].is_mixed)
                    && self.is_recent(request)
                    && (request.stage != Stage::Ended
                        || request.ended_at - request.started_at > STRAY)
                    && request.cause.is_none_or(|cause| cause == route)
            });
        findings.tallies.clear();
        let (mut count, mut worst, mut second, mut has_known) = (0, 0, None, false);
        for request in on_silent_routes {
            let tally = findings.tallies.entry(request.labels[0]).or_default();
            tally.recent += 1;
            has_known |= request.is_predictable;
            (count, worst) = (count + 1, tally.recent.max(worst));
            if findings.tallies.len() == 2 {
                second.get_or_insert(Trouble { start: request.start, found_at: self.now });
            }
        }
        // Unknown paths alone may be streams or long polls.
        let second = second.filter(|_| has_known)?;
        findings.route_trouble.or((count - worst >= self.places / TROUBLE_SHARE).then_some(second))
    }

    fn newcomer_trouble(&self, findings: &Findings) -> Option<Trouble> {
        let is_newcomers = |cause: &&(LabelId, _)| self.labels[cause.0].label == Label::NEWCOMERS;
        let first = &self.requests[findings.causes.iter().find(is_newcomers)?.1];
        findings.newcomer_trouble.or(Some(Trouble { start: first.start, found_at: self.now }))
    }

    fn mark_suspects(&mut self, findings: &mut Findings) {
        for &id in self.evidence {
            let (request, labels) = (&self.requests[id], self.requests[id].labels);
            let (cause, is_holding) = (request.cause, request.stage != Stage::Ended);
            let is_among_newcomers =
                cause.is_some_and(|it| self.labels[it].label == Label::NEWCOMERS);
            let in_trouble = findings.route_trouble.is_some();
            let route_explains = in_trouble && self.is_in_doubt(labels[0], request);
            for &label in labels.iter() {
                let (request, record) = (&self.requests[id], &self.labels[label]);
                let is_shaky = record.timely_in_a_row < CLEARED_AFTER;
                let is_suspect = match record.label.kind {
                    LabelKind::Newcomers => is_among_newcomers && is_shaky,
                    _ if cause.is_some() => false,
                    LabelKind::Route if in_trouble => is_shaky,
                    LabelKind::Route if record.is_mixed => false,
                    _ if route_explains || !is_holding => false,
                    kind => {
                        let is_narrow =
                            kind == LabelKind::Route || self.chance(label, 2, 2) <= CHANCE;
                        is_narrow
                            && self.may_explain(label, request)
                            && self.is_in_doubt(label, request)
                    }
                };
                if is_suspect {
                    self.mark(label, Standing::Suspected, findings);
                }
            }
        }
    }
}
