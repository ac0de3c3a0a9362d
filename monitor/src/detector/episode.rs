//! Turns a condition that is tested many times a second into a few alerts.
//!
//! ```text
//! Quiet --it holds--> Gathering --the window closes: Raised--> Open --calm: Recovered--> Quiet
//!                                                              Open --it holds: Reminder--> Open
//! ```

use std::mem;
use std::time::{Duration, Instant};

use super::Blocked;
use crate::report::KernelProbe;
use crate::{Phase, Policy, Report};

const MOST_REPORTS: usize = 100;
/// How long a condition must stay false before its episode is over. The wait doubles each time
/// that it comes back soon after, or a pool that flaps would send two mails for every flap.
const FIRST_CALM: Duration = Duration::from_secs(1);
const LONGEST_CALM: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Census {
    pub(super) blocked: usize,
    pub(super) workers: usize,
}

/// What was seen since the last alert.
#[derive(Debug, Default)]
pub(super) struct Evidence {
    pub(super) worst: Census,
    pub(super) reports: Vec<Report>,
    pub(super) unlisted: usize,
}

/// An alert that is due.
pub(super) struct News {
    pub(super) phase: Phase,
    pub(super) evidence: Evidence,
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
    evidence: Evidence,
    /// Since when the condition has been false, if it is.
    calm_since: Option<Instant>,
    calm_needed: Duration,
}

impl Episode {
    pub(super) fn new(probe: KernelProbe) -> Self {
        Self {
            probe,
            state: State::Quiet { recovered: None },
            evidence: Evidence::default(),
            calm_since: None,
            calm_needed: FIRST_CALM,
        }
    }

    /// Takes in one check, in which the condition `holds` or not.
    pub(super) fn advance(
        &mut self,
        policy: &Policy,
        holds: bool,
        census: Census,
        blocked: &[Blocked],
        now: Instant,
    ) -> Option<News> {
        if holds {
            self.begin(now);
            self.gather(census, blocked);
        }
        self.calm_since = (!holds).then(|| self.calm_since.unwrap_or(now));
        let is_calm = self.calm_since.is_some_and(|since| now - since >= self.calm_needed);

        let (phase, next) = match self.state {
            State::Gathering { since } if now - since >= policy.window => {
                (Phase::Raised, State::Open { alerted: now, reminders: 0 })
            }
            State::Open { .. } if is_calm => {
                self.evidence = Evidence { worst: census, ..Evidence::default() };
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
        Some(News { phase, evidence: mem::take(&mut self.evidence) })
    }

    /// The first alert, if it is still waiting for its window to close.
    pub(super) fn flush(&mut self) -> Option<News> {
        matches!(self.state, State::Gathering { .. })
            .then(|| News { phase: Phase::Raised, evidence: mem::take(&mut self.evidence) })
    }

    fn begin(&mut self, now: Instant) {
        let State::Quiet { recovered } = self.state else { return };
        self.state = State::Gathering { since: now };
        self.calm_needed = match recovered {
            Some(then) if now - then < LONGEST_CALM => LONGEST_CALM.min(2 * self.calm_needed),
            _ => FIRST_CALM,
        };
    }

    /// Reports on workers as soon as they block, because an interrupt may free them before the
    /// alert is due.
    fn gather(&mut self, census: Census, blocked: &[Blocked]) {
        let evidence = &mut self.evidence;
        let is_first_look = evidence.reports.is_empty();
        for worker in blocked.iter().filter(|worker| is_first_look || worker.is_new) {
            if evidence.reports.len() == MOST_REPORTS {
                evidence.unlisted += 1;
            } else if evidence.reports.iter().all(|report| report.task_id() != worker.task.id) {
                evidence.reports.push(worker.report(self.probe));
            }
        }
        if census.blocked > evidence.worst.blocked {
            evidence.worst = census;
        }
    }

    /// Brings the reports on workers that are still blocked up to date.
    fn refresh(&mut self, blocked: &[Blocked]) {
        for report in &mut self.evidence.reports {
            if let Some(worker) = blocked.iter().find(|worker| worker.task.id == report.task_id()) {
                *report = worker.report(self.probe);
            }
        }
    }
}
