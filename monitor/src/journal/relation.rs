//! Decides whether a trouble belongs to an incident, or is another one.

use std::time::Duration;

use super::Incident;
use super::cause::{CauseKind, Certainty, Symptom, Trouble};

/// Troubles of one pool that begin this close together have one cause.
pub(super) const TOGETHER: Duration = Duration::from_secs(10);
/// An upstream that falls silent this soon after a hang was filled by it.
const FILLED_WITHIN: Duration = Duration::from_secs(5);

/// What a trouble is to an incident. The closest relation comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    /// The incident goes on, with this among its culprits.
    Continues,
    /// The same, and its other culprits were a worse explanation.
    Corrects,
    /// It is only an effect of the incident.
    Follows,
}

impl Incident {
    pub(super) fn relation(&self, trouble: &Trouble, is_in_pool: bool) -> Option<Relation> {
        let is_upstream = trouble.culprit.kind == CauseKind::Upstream;
        let is_same = self.culprits.iter().any(|it| it.is_same(&trouble.culprit));
        if is_same && self.symptom == trouble.symptom && (is_in_pool || is_upstream) {
            return Some(Relation::Continues);
        }
        if self.ended.is_some() || !(is_in_pool || is_same && is_upstream) {
            return None;
        }
        match trouble.certainty {
            Certainty::Doubtful => None,
            Certainty::Supporting => {
                let is_about_routes = matches!(self.cause(), CauseKind::Route | CauseKind::Routes);
                self.relation_to_known(trouble)
                    .filter(|it| is_about_routes && *it == Relation::Continues)
            }
            Certainty::Guess => self.relation_to_guess(trouble),
            // The restart that cures a frozen upstream is not what the incident is about.
            Certainty::Known if is_same && is_upstream => {
                Some(if self.is_guess { Relation::Corrects } else { Relation::Continues })
            }
            Certainty::Known => self.relation_to_known(trouble),
        }
    }

    fn relation_to_guess(&self, trouble: &Trouble) -> Option<Relation> {
        match self.symptom {
            own if self.is_guess && trouble.symptom > own => Some(Relation::Corrects),
            _ if self.is_guess => Some(Relation::Continues),
            // Quick failures fill no pool.
            Symptom::Fail if trouble.symptom != Symptom::Fail => None,
            _ => Some(Relation::Follows),
        }
    }

    fn relation_to_known(&self, trouble: &Trouble) -> Option<Relation> {
        let gap = trouble.since.abs_diff(self.began);
        let shares_route = self.culprits.iter().any(|it| it.shares_route(&trouble.culprit));
        if self.is_guess {
            let may_explain = trouble.symptom != Symptom::Fail || self.symptom == Symptom::Fail;
            let is_older = trouble.since <= self.began + TOGETHER;
            return (may_explain && (is_older || shares_route)).then_some(Relation::Corrects);
        }
        let are_both_hangs = (self.symptom, trouble.symptom) == (Symptom::Hang, Symptom::Hang);
        match (self.upstream().is_some(), trouble.culprit.kind == CauseKind::Upstream) {
            (true, true) => None,
            // The upstream answers again, and the requests that filled it are still there.
            (true, false) => {
                let has_recovered = self.last_seen < trouble.culprit.seen;
                let filled_it = self.symptom == Symptom::Hang && trouble.symptom != Symptom::Fail;
                (filled_it && has_recovered && gap <= FILLED_WITHIN).then_some(Relation::Corrects)
            }
            (false, true) if gap > FILLED_WITHIN => None,
            (false, true) if are_both_hangs => Some(Relation::Follows),
            (false, true) => Some(Relation::Corrects),
            (false, false) if self.symptom == trouble.symptom => {
                // Each route that needs a hung dependency is found only when it is asked.
                let is_spreading = self.cause() == CauseKind::Routes && trouble.since >= self.began;
                (shares_route || is_spreading || gap <= TOGETHER).then_some(Relation::Continues)
            }
            (false, false) if trouble.symptom == Symptom::Hang => {
                shares_route.then_some(Relation::Corrects)
            }
            (false, false) => shares_route.then_some(Relation::Follows),
        }
    }
}
