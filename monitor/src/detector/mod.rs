//! Every decision, as a function of the policy, the samples so far and `now`.
//!
//! Nothing here reads a clock, touches a pool or sends an alert.

mod episode;
mod replacements;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Instant;

use self::episode::{DueAlert, Episode, WorkerCounts};
use self::replacements::ReplacementPlanner;
use crate::alert::Origin;
use crate::report::{KernelProbe, one_line};
use crate::{Alert, AlertKind, Policy, PoolSample, Report, TaskSample, WorkerSample};

/// A watched pool, as the latest check found it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    blocked_tasks: Vec<u64>,
    replacements: usize,
    restart_recommended: bool,
}

impl Status {
    /// The ids of the tasks that are past the limit.
    pub fn blocked_tasks(&self) -> &[u64] {
        &self.blocked_tasks
    }

    /// How many workers the pool is asked to add in place of blocked ones.
    pub fn replacements(&self) -> usize {
        self.replacements
    }

    /// Whether the share of blocked workers exceeds the restart threshold.
    pub fn restart_recommended(&self) -> bool {
        self.restart_recommended
    }
}

/// What one check calls for.
#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) status: Status,
    pub(crate) interrupts: Vec<u64>,
    pub(crate) newly_blocked: Vec<Report>,
    pub(crate) alerts: Vec<Alert>,
}

/// What must be remembered of one pool between checks.
#[derive(Debug)]
pub(crate) struct Detector {
    pool: String,
    probe: KernelProbe,
    blocked: HashSet<u64>,
    /// Whether the tasks in `blocked` were interrupted. The policy may have changed since.
    interrupted: bool,
    planner: ReplacementPlanner,
    episodes: [(AlertKind, Episode); 3],
}

/// A worker past the limit.
struct Blocked<'a> {
    worker: &'a WorkerSample,
    task: &'a TaskSample,
    is_new: bool,
}

impl Detector {
    pub(crate) fn new(pool: &str, probe: KernelProbe) -> Self {
        let kinds = [AlertKind::Timeout, AlertKind::Notify, AlertKind::Restart];
        Self {
            pool: one_line(pool),
            probe,
            blocked: HashSet::new(),
            interrupted: false,
            planner: ReplacementPlanner::default(),
            episodes: kinds.map(|kind| (kind, Episode::new(probe))),
        }
    }

    pub(crate) fn check(&mut self, policy: &Policy, sample: &PoolSample, now: Instant) -> Decision {
        let blocked = self.find_blocked(policy, sample);
        let interrupts = blocked
            .iter()
            .filter(|blocked| policy.interrupt && (blocked.is_new || !self.interrupted))
            .map(|blocked| blocked.task.id)
            .collect();
        self.interrupted = policy.interrupt;

        let plan = self.planner.plan(policy, sample, &blocked);
        let counts = WorkerCounts { blocked: blocked.len(), workers: plan.ordinary };
        let mut alerts = Vec::new();
        for (kind, episode) in &mut self.episodes {
            let holds = condition_holds(*kind, policy, counts);
            let due = episode.advance(policy, holds, counts, &blocked, now);
            alerts.extend(due.map(|due| alert(&self.pool, *kind, policy, due)));
        }

        let status = Status {
            blocked_tasks: blocked.iter().map(|blocked| blocked.task.id).collect(),
            replacements: plan.replacements,
            restart_recommended: condition_holds(AlertKind::Restart, policy, counts),
        };
        let newly_blocked = blocked.iter().filter(|blocked| blocked.is_new);
        let newly_blocked = newly_blocked.map(|blocked| blocked.report(self.probe)).collect();
        Decision { status, interrupts, newly_blocked, alerts }
    }

    /// The alerts that were waiting for their window to close when watching ended.
    pub(crate) fn finish(mut self, policy: &Policy) -> Vec<Alert> {
        let episodes = self.episodes.iter_mut();
        episodes
            .filter_map(|(kind, episode)| Some(alert(&self.pool, *kind, policy, episode.flush()?)))
            .collect()
    }

    fn find_blocked<'a>(&mut self, policy: &Policy, sample: &'a PoolSample) -> Vec<Blocked<'a>> {
        let blocked: Vec<_> = (sample.workers.iter())
            .filter_map(|worker| Some((worker, worker.task.as_ref()?)))
            .filter(|(_, task)| task.is_past(policy.limit))
            .map(|(worker, task)| Blocked {
                worker,
                task,
                is_new: !self.blocked.contains(&task.id),
            })
            .collect();
        self.blocked = blocked.iter().map(|blocked| blocked.task.id).collect();
        blocked
    }
}

impl Blocked<'_> {
    fn report(&self, probe: KernelProbe) -> Report {
        Report::new(self.worker, self.task, probe)
    }
}

fn condition_holds(kind: AlertKind, policy: &Policy, counts: WorkerCounts) -> bool {
    match kind {
        AlertKind::Timeout => counts.blocked > 0,
        AlertKind::Notify => policy.notify.is_exceeded(counts.blocked, counts.workers),
        AlertKind::Restart => policy.restart.is_exceeded(counts.blocked, counts.workers),
        AlertKind::Incident => false,
    }
}

fn alert(pool: &str, kind: AlertKind, policy: &Policy, due: DueAlert) -> Alert {
    let (subject, wants_mail) = match kind {
        AlertKind::Timeout | AlertKind::Incident => (None, policy.mail_timeouts),
        AlertKind::Notify => (policy.notify.subject.as_deref(), true),
        AlertKind::Restart => (policy.restart.subject.as_deref(), true),
    };
    Alert {
        kind,
        phase: due.phase,
        pool: pool.to_owned(),
        incident: None,
        is_covered: false,
        posted: None,
        origin: Origin::default(),
        custom_subject: subject.map(one_line),
        wants_mail,
        limit: policy.limit,
        blocked: due.observed.worst.blocked,
        workers: due.observed.worst.workers,
        reports: due.observed.reports,
        unlisted: due.observed.unlisted,
    }
}
