//! Opens, extends and ends incidents, gives each lost request to one, and keeps the last 1,000.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::mem;
use std::time::Duration;

use super::cause::{CauseKind, Certainty, Symptom, Trouble};
use super::diagnosis::Diagnosis;
use super::relation::Relation;
use super::{Action, Fate, Incident, Loss, Reading, RequestSample};
use crate::report::one_line;

const KEPT: usize = 1000;
/// How long trouble must be absent before its incident ends. Each return doubles it.
const FIRST_RECOVERY_DELAY: Duration = Duration::from_secs(5);
const LONGEST_RECOVERY_DELAY: Duration = Duration::from_secs(60);
/// A new process needs longer to see a trouble again.
const RESTORED_RECOVERY_DELAY: Duration = Duration::from_secs(15);
/// The same trouble within this time of an incident's end belongs to that incident.
const REOPEN_WITHIN: Duration = Duration::from_secs(60);
/// An incident is recognised late, so the actions and losses before that are kept for it.
const RECENT_ACTIONS: usize = 20;
const UNCLAIMED_FOR: Duration = Duration::from_secs(60);
/// A loss that no incident explains waits this long for one, before it counts as a bystander's.
const BYSTANDER_AFTER: Duration = Duration::from_secs(3);

/// An incident that is open, or may open again.
#[derive(Debug)]
struct LiveIncident {
    /// The time of the first round without the trouble.
    clear_since: Option<Duration>,
    recovery_delay: Duration,
}

/// What one pool lost in one round, and no incident has counted yet.
#[derive(Debug)]
struct Unclaimed {
    at: Duration,
    losses: Vec<Loss>,
    samples: Vec<RequestSample>,
    had_no_upstream: bool,
}

#[derive(Debug, Default)]
pub(super) struct IncidentLog {
    incidents: BTreeMap<u64, Incident>,
    last_id: u64,
    live: BTreeMap<u64, LiveIncident>,
    /// The ids in `live`, by pool. Several pools can share an upstream, and so its incident.
    live_in_pool: HashMap<String, BTreeSet<u64>>,
    unclaimed: HashMap<String, Vec<Unclaimed>>,
    recent_actions: VecDeque<(Option<String>, Action)>,
    /// The ids of those that began or ended in this round.
    changed: BTreeSet<u64>,
}

impl IncidentLog {
    pub(super) fn record(
        &mut self,
        now: Duration,
        pool: &str,
        reading: &Reading,
        diagnosis: Diagnosis,
    ) {
        let mut present = BTreeSet::new();
        for trouble in &diagnosis.troubles {
            let Some(incident) = self.incident_for(pool, trouble) else { continue };
            let is_from_watchdog = trouble.certainty == Certainty::Guess && reading.blocked > 0;
            let is_news = !is_from_watchdog && !mem::replace(&mut incident.is_announced, true);
            let id = incident.id;
            present.insert(id);
            self.changed.extend(is_news.then_some(id));
        }
        for id in present {
            if let Some(incident) = self.incidents.get_mut(&id) {
                incident.drop_cleared_culprits(now);
                incident.take_figures(now, reading);
            }
        }
        let losses: Vec<_> = reading.all_losses().collect();
        if !losses.is_empty() {
            let (samples, had_no_upstream) =
                (reading.lost_requests.clone(), diagnosis.has_lost_every_upstream);
            let round = Unclaimed { at: now, losses, samples, had_no_upstream };
            self.unclaimed.entry(pool.to_owned()).or_default().push(round);
        }
    }

    /// Returns the incident that a trouble keeps open. It may be new, or a recent one opened again.
    fn incident_for(&mut self, pool: &str, trouble: &Trouble) -> Option<&mut Incident> {
        let in_pool = self.live_in_pool.get(pool);
        let is_shared = trouble.culprit.kind == CauseKind::Upstream;
        let others = is_shared.then(|| self.live.keys()).into_iter().flatten();
        let related = in_pool.into_iter().flatten().chain(others).filter_map(|id| {
            let incident = self.incidents.get(id)?;
            let relation = incident.relation(trouble, in_pool.is_some_and(|it| it.contains(id)))?;
            Some((incident.ended.is_some(), relation, *id))
        });
        let (relation, id) = match related.min() {
            Some((_, Relation::Follows, _)) => return None,
            None | Some((true, ..)) if !trouble.certainty.may_begin() => return None,
            Some((_, relation, id)) => (relation, id),
            None => (Relation::Continues, self.begin(pool, trouble)),
        };
        let (incident, live) = (self.incidents.get_mut(&id)?, self.live.get_mut(&id)?);
        if incident.ended.take().is_some() {
            incident.has_recurred = true;
            live.recovery_delay = LONGEST_RECOVERY_DELAY.min(2 * live.recovery_delay);
            self.changed.insert(id);
        }
        live.clear_since = None;
        self.live_in_pool.entry(pool.to_owned()).or_default().insert(id);
        match relation {
            Relation::Corrects => incident.correct(trouble),
            _ => incident.add_trouble(trouble),
        }
        Some(incident)
    }

    fn begin(&mut self, pool: &str, trouble: &Trouble) -> u64 {
        self.last_id += 1;
        let mut incident = Incident::new(self.last_id, pool, trouble);
        for (target, action) in &self.recent_actions {
            if action.at >= incident.began && target.as_deref().is_none_or(|it| it == pool) {
                incident.add_action(action);
            }
        }
        self.changed.insert(incident.id);
        self.add(incident, FIRST_RECOVERY_DELAY);
        self.last_id
    }

    fn add(&mut self, incident: Incident, recovery_delay: Duration) {
        if incident.ended.is_none() {
            self.live_in_pool.entry(incident.pool.clone()).or_default().insert(incident.id);
            self.live.insert(incident.id, LiveIncident { clear_since: None, recovery_delay });
        }
        self.incidents.insert(incident.id, incident);
    }

    pub(super) fn restore(&mut self, now: Duration, incidents: impl IntoIterator<Item = Incident>) {
        let is_whole = |it: &Incident| !it.culprits.is_empty() && it.id < u64::from(u32::MAX);
        for mut incident in incidents.into_iter().filter(is_whole) {
            self.last_id = self.last_id.max(incident.id);
            incident.last_seen = incident.last_seen.min(now);
            self.add(incident, RESTORED_RECOVERY_DELAY);
        }
        self.forget_oldest();
    }

    pub(super) fn finish_round(&mut self, now: Duration) -> Vec<Incident> {
        let mut ending = Vec::new();
        self.live.retain(|id, live| {
            let Some(incident) = self.incidents.get(id) else { return false };
            if incident.last_seen == now {
                return true;
            }
            let clear_for = now.saturating_sub(*live.clear_since.get_or_insert(now));
            if incident.ended.is_none() && clear_for >= live.recovery_delay {
                ending.push(*id);
            }
            incident.ended.is_none() || clear_for < REOPEN_WITHIN
        });
        self.live_in_pool.retain(|_, ids| {
            ids.retain(|id| self.live.contains_key(id));
            !ids.is_empty()
        });
        self.count_losses(now, &ending);
        for id in &ending {
            if let Some(incident) = self.incidents.get_mut(id) {
                incident.ended = Some(incident.last_seen + Duration::from_secs(1));
            }
        }
        self.changed.extend(ending);
        let changed = mem::take(&mut self.changed);
        let changed = changed.iter().filter_map(|id| self.incidents.get(id).cloned()).collect();
        self.forget_oldest();
        changed
    }

    fn count_losses(&mut self, now: Duration, ending: &[u64]) {
        let mut unclaimed = mem::take(&mut self.unclaimed);
        unclaimed.retain(|pool, rounds| {
            let live = self.live_in_pool.get(pool).into_iter().flatten().rev();
            let is_open = |id: &u64| self.incidents.get(id).is_some_and(|it| it.ended.is_none());
            let open: Vec<_> = live.copied().filter(is_open).collect();
            let is_last_chance = open.iter().all(|id| ending.contains(id));
            rounds.retain_mut(|round| {
                let age = now.saturating_sub(round.at);
                if !open.is_empty() {
                    self.claim(round, &open, is_last_chance || age >= BYSTANDER_AFTER);
                }
                !round.losses.is_empty() && age < UNCLAIMED_FOR
            });
            !rounds.is_empty()
        });
        self.unclaimed = unclaimed;
    }

    /// `open` has the ids of the pool's open incidents, newest first.
    fn claim(&mut self, round: &mut Unclaimed, open: &[u64], takes_bystanders: bool) {
        round.losses.retain(|loss| {
            let mut candidates =
                open.iter().map(|id| &self.incidents[id]).filter(|it| it.began <= round.at);
            let explains = |incident: &&Incident| {
                let is_unknown_failure = loss.fate == Fate::Failed && loss.route.is_none();
                incident.culprits.iter().any(|culprit| culprit.explains(loss))
                    || incident.symptom == Symptom::Overload
                    || incident.symptom == Symptom::Fail && is_unknown_failure
                    || incident.upstream().is_some() && round.had_no_upstream
            };
            let cause = candidates.clone().find(explains);
            let nearby = || candidates.find(|it| takes_bystanders && it.symptom != Symptom::Fail);
            let (is_bystander, id) = (cause.is_none(), cause.or_else(nearby).map(|it| it.id));
            let Some(incident) = id.and_then(|id| self.incidents.get_mut(&id)) else { return true };
            incident.add_loss(loss, is_bystander && incident.upstream().is_none());
            round.samples.iter().for_each(|sample| incident.add_sample(sample));
            false
        });
    }

    /// Open incidents are never forgotten. The pools and their routes bound their number.
    fn forget_oldest(&mut self) {
        let mut excess = self.incidents.len().saturating_sub(KEPT);
        self.incidents.retain(|_, incident| {
            let is_forgotten = excess > 0 && incident.ended.is_some();
            excess -= usize::from(is_forgotten);
            !is_forgotten
        });
    }

    pub(super) fn note_action(&mut self, now: Duration, pool: Option<&str>, description: &str) {
        let action = Action { at: now, description: one_line(description) };
        for incident in self.incidents.values_mut() {
            if incident.ended.is_none() && pool.is_none_or(|pool| pool == incident.pool) {
                incident.add_action(&action);
            }
        }
        self.recent_actions.push_back((pool.map(str::to_owned), action));
        if self.recent_actions.len() > RECENT_ACTIONS {
            self.recent_actions.pop_front();
        }
    }

    pub(super) fn newest_first(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.values().rev()
    }
}
