//! Turns a condition that is tested many times a second into a few alerts.
//!
//! ```text
//! From       When                         To         Alert
//! Quiet      the condition holds          Gathering
//! Gathering  the window closes            Open       Raised
//! Open       the condition still holds    Open       Reminder
//! Open       it has been false a while    Quiet      Recovered
//! ```

use std::mem;
use std::time::{Duration, Instant};

use super::Blocked;
use crate::report::KernelProbe;
use crate::{Phase, Policy, Report};

const MAX_REPORTS: usize = 100;
/// How long a condition must stay false before its episode is over. The wait doubles each time
/// that it comes back soon after, or a pool that flaps would send two mails for every flap.
const FIRST_RECOVERY_DELAY: Duration = Duration::from_secs(1);
const LONGEST_RECOVERY_DELAY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WorkerCounts {
    pub(super) blocked: usize,
    pub(super) workers: usize,
}

/// What was seen since the last alert.
#[derive(Debug, Default)]
pub(super) struct Observations {
    pub(super) worst: WorkerCounts,
    pub(super) reports: Vec<Report>,
    pub(super) unlisted: usize,
}

/// An alert that is due.
pub(super) struct DueAlert {
    pub(super) phase: Phase,
    pub(super) observed: Observations,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Quiet { recovered: Option<Instant> },
    Gathering { since: Instant },
    Open { alerted: Instant, reminders: u32 },
}

#[derive(Debug)]
pub(super) struct Episode {
    probe: KernelProbe,
    state: State,
    observed: Observations,
    /// Since when the condition has been false, if it is.
    clear_since: Option<Instant>,
    recovery_delay: Duration,
}

impl Episode {
    pub(super) fn new(probe: KernelProbe) -> Self {
        Self {
            probe,
            state: State::Quiet { recovered: None },
            observed: Observations::default(),
            clear_since: None,
            recovery_delay: FIRST_RECOVERY_DELAY,
        }
    }

    /// Records one check, in which the condition `holds` or not. Returns the alert that is due.
    pub(super) fn advance(
        &mut self,
        policy: &Policy,
        holds: bool,
        counts: WorkerCounts,
        blocked: &[Blocked],
        now: Instant,
    ) -> Option<DueAlert> {
        if holds {
            self.begin(now);
            self.gather(counts, blocked);
        }
        self.clear_since = (!holds).then(|| self.clear_since.unwrap_or(now));
        let has_recovered =
            self.clear_since.is_some_and(|since| now - since >= self.recovery_delay);

        let (phase, next) = match self.state {
            State::Gathering { since } if now - since >= policy.window => {
                (Phase::Raised, State::Open { alerted: now, reminders: 0 })
            }
            State::Open { .. } if has_recovered => {
                self.observed = Observations { worst: counts, ..Observations::default() };
                (Phase::Recovered, State::Quiet { recovered: Some(now) })
            }
            State::Open { alerted, reminders }
                if holds
                    && reminders < policy.max_reminders
                    && now - alerted >= policy.reminder_interval =>
            {
                (Phase::Reminder, State::Open { alerted: now, reminders: reminders + 1 })
            }
            _ => return None,
        };
        self.state = next;
        self.refresh(blocked);
        Some(DueAlert { phase, observed: mem::take(&mut self.observed) })
    }

    /// The first alert, if it is still waiting for its window to close.
    pub(super) fn flush(&mut self) -> Option<DueAlert> {
        matches!(self.state, State::Gathering { .. })
            .then(|| DueAlert { phase: Phase::Raised, observed: mem::take(&mut self.observed) })
    }

    fn begin(&mut self, now: Instant) {
        let State::Quiet { recovered } = self.state else { return };
        self.state = State::Gathering { since: now };
        self.recovery_delay = match recovered {
            Some(then) if now - then < LONGEST_RECOVERY_DELAY => {
                LONGEST_RECOVERY_DELAY.min(2 * self.recovery_delay)
            }
            _ => FIRST_RECOVERY_DELAY,
        };
    }

    /// Reports on workers as soon as they block, because an interrupt may free them before the
    /// alert is due.
    fn gather(&mut self, counts: WorkerCounts, blocked: &[Blocked]) {
        let observed = &mut self.observed;
        let is_first_check = observed.reports.is_empty();
        for worker in blocked.iter().filter(|worker| is_first_check || worker.is_new) {
            if observed.reports.len() == MAX_REPORTS {
                observed.unlisted += 1;
            } else if observed.reports.iter().all(|report| report.task_id() != worker.task.id) {
                observed.reports.push(worker.report(self.probe));
            }
        }
        if counts.blocked > observed.worst.blocked {
            observed.worst = counts;
        }
    }

    /// Brings the reports on workers that are still blocked up to date.
    fn refresh(&mut self, blocked: &[Blocked]) {
        for report in &mut self.observed.reports {
            if let Some(worker) = blocked.iter().find(|worker| worker.task.id == report.task_id()) {
                *report = worker.report(self.probe);
            }
        }
    }
}
