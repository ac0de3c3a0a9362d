//! Opens, extends and ends incidents, and keeps the last 1,000.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::time::Duration;

use super::health::Verdict;
use super::{Action, Health, Incident, Peak, Reading, RequestSample};
use crate::report::one_line;

const KEPT: usize = 1000;
/// How long trouble must be absent before its incident ends. Each return doubles it.
const FIRST_RECOVERY_DELAY: Duration = Duration::from_secs(5);
const LONGEST_RECOVERY_DELAY: Duration = Duration::from_secs(60);
/// The same trouble within this time of an incident's end belongs to that incident.
const REOPEN_WITHIN: Duration = Duration::from_secs(60);
/// An incident is recognised late, so the actions before that are kept for it.
const RECENT_ACTIONS: usize = 20;

/// What in a pool an incident is about. Each has at most one open incident.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Scope {
    Pool,
    Route(String),
    Upstream(String),
}

#[derive(Debug)]
struct LiveIncident {
    id: u64,
    last_seen: Duration,
    /// The time of the first round without the trouble.
    clear_since: Option<Duration>,
    recovery_delay: Duration,
}

#[derive(Debug, Default)]
pub(super) struct IncidentLog {
    incidents: BTreeMap<u64, Incident>,
    last_id: u64,
    /// The incidents that are open or may open again, by pool and scope.
    live: HashMap<(String, Scope), LiveIncident>,
    recent_actions: VecDeque<(Option<String>, Action)>,
    /// The ids of those that began or ended in this round.
    changed: Vec<u64>,
}

impl IncidentLog {
    pub(super) fn record(
        &mut self,
        now: Duration,
        pool: &str,
        reading: &Reading,
        verdict: Verdict,
    ) {
        let peak =
            Peak { running: reading.running, blocked: reading.blocked, queued: reading.queued };
        let samples = || reading.oldest_requests.iter().chain(&reading.lost_requests);

        if let Some(incident) = self.pool_incident(now, pool, reading, verdict) {
            incident.raise_peak(peak);
            for sample in samples() {
                incident.add_sample(sample);
            }
        }
        for fence in &reading.fences {
            let scope = Scope::Route(fence.route.clone());
            let incident = self.open(now, pool, scope, Health::Fenced, now);
            (incident.route, incident.is_label) = (Some(fence.route.clone()), fence.is_label);
            incident.lost += fence.refused;
            incident.raise_peak(Peak { running: fence.running, ..peak });
            for sample in
                samples().filter(|it| fence.is_label || it.route.as_ref() == Some(&fence.route))
            {
                incident.add_sample(sample);
            }
        }
        for upstream in &reading.down_upstreams {
            let scope = Scope::Upstream(upstream.clone());
            let incident = self.open(now, pool, scope, Health::Failing, now);
            incident.upstream = Some(upstream.clone());
            incident.lost += reading.failed;
            incident.raise_peak(peak);
            for sample in samples().filter(|it| it.upstream.as_ref() == Some(upstream)) {
                incident.add_sample(sample);
            }
        }
    }

    /// Returns the incident of the pool as a whole, brought up to date, if there is one.
    fn pool_incident(
        &mut self,
        now: Duration,
        pool: &str,
        reading: &Reading,
        verdict: Verdict,
    ) -> Option<&mut Incident> {
        let suspects = match verdict.health {
            Health::Failing => &reading.lost_requests,
            Health::Stuck | Health::Refusing => &reading.oldest_requests,
            Health::Well | Health::Queueing | Health::Fenced => return None,
        };
        let last_id = self.last_id;
        let incident = self.open(now, pool, Scope::Pool, verdict.health, verdict.since);
        let is_new = incident.id > last_id;
        incident.lost += if is_new { verdict.lost } else { reading.lost() };
        if is_new || verdict.health > incident.kind {
            incident.kind = verdict.health;
            incident.route = shared(suspects, |sample| &sample.route);
            incident.upstream = shared(suspects, |sample| &sample.upstream);
        }
        Some(incident)
    }

    /// Returns the open incident of `scope`. It may be a new one, or a recent one opened again.
    fn open(
        &mut self,
        now: Duration,
        pool: &str,
        scope: Scope,
        kind: Health,
        since: Duration,
    ) -> &mut Incident {
        let key = (pool.to_owned(), scope);
        let earlier = self.live.remove(&key).filter(|live| {
            self.incidents.get(&live.id).is_some_and(|it| it.ended.is_none() || it.kind == kind)
        });
        let (id, mut recovery_delay) = match earlier {
            Some(live) => (live.id, live.recovery_delay),
            None => (self.begin(pool, kind, since), FIRST_RECOVERY_DELAY),
        };
        let incident = self.incidents.entry(id).or_default();
        if incident.ended.take().is_some() {
            incident.has_recurred = true;
            recovery_delay = LONGEST_RECOVERY_DELAY.min(2 * recovery_delay);
            self.changed.push(id);
        }
        self.live
            .insert(key, LiveIncident { id, last_seen: now, clear_since: None, recovery_delay });
        incident
    }

    fn begin(&mut self, pool: &str, kind: Health, began: Duration) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let mut incident =
            Incident { id, pool: pool.to_owned(), kind, began, ..Default::default() };
        for (target, action) in &self.recent_actions {
            if action.at >= began && target.as_deref().is_none_or(|target| target == pool) {
                incident.add_action(action);
            }
        }
        self.incidents.insert(id, incident);
        self.changed.push(id);
        id
    }

    pub(super) fn finish_round(&mut self, now: Duration) -> Vec<Incident> {
        self.live.retain(|_, live| {
            let Some(incident) = self.incidents.get_mut(&live.id) else { return false };
            if live.last_seen == now {
                return true;
            }
            let clear_since = *live.clear_since.get_or_insert(now);
            let clear_for = now.saturating_sub(clear_since);
            if incident.ended.is_none() && clear_for >= live.recovery_delay {
                incident.ended = Some(clear_since);
                self.changed.push(incident.id);
            }
            incident.ended.is_none() || clear_for < REOPEN_WITHIN
        });
        let changed = mem::take(&mut self.changed);
        let changed = changed.iter().filter_map(|id| self.incidents.get(id).cloned()).collect();
        self.forget_oldest();
        changed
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

/// Returns the value of `field` if every sample has the same one.
fn shared(
    samples: &[RequestSample],
    field: fn(&RequestSample) -> &Option<String>,
) -> Option<String> {
    let first = field(samples.first()?);
    first.clone().filter(|_| samples.iter().all(|sample| field(sample) == first))
}
