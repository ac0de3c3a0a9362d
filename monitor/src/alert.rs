//! What the watchdog tells the log and the sinks.

use std::fmt;
use std::time::{Duration, Instant};

use crate::Report;
use crate::journal::Incident;
use crate::report::{distinct_stacks, one_line};

/// What an alert is about. In each pool, each kind has episodes of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AlertKind {
    /// Workers are past the time limit. Prints as `timeout`.
    Timeout,
    /// The share of blocked workers exceeds the notify threshold. Prints as `notify`.
    Notify,
    /// The share of blocked workers exceeds the restart threshold. Prints as `restart`.
    Restart,
    /// An [`Incident`] begins or ends. Prints as `incident`.
    Incident,
}

impl fmt::Display for AlertKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            AlertKind::Timeout => "timeout",
            AlertKind::Notify => "notify",
            AlertKind::Restart => "restart",
            AlertKind::Incident => "incident",
        })
    }
}

/// Where an alert stands in its episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// The episode's first alert. Prints as `raised`.
    Raised,
    /// The episode goes on. Prints as `reminder`.
    Reminder,
    /// The episode is over. Prints as `recovered`.
    Recovered,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Phase::Raised => "raised",
            Phase::Reminder => "reminder",
            Phase::Recovered => "recovered",
        })
    }
}

/// Which copy of a program an alert comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) host: Option<String>,
    pub(crate) server: Option<String>,
}

/// A message about one episode in one pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alert {
    pub(crate) kind: AlertKind,
    pub(crate) phase: Phase,
    pub(crate) pool: String,
    pub(crate) incident: Option<Box<Incident>>,
    pub(crate) is_covered: bool,
    pub(crate) origin: Origin,
    /// When it was queued for the sinks.
    pub(crate) posted: Option<Instant>,
    pub(crate) custom_subject: Option<String>,
    pub(crate) wants_mail: bool,
    /// The watchdog's time limit.
    pub(crate) limit: Duration,
    pub(crate) blocked: usize,
    pub(crate) workers: usize,
    pub(crate) reports: Vec<Report>,
    /// How many more workers blocked than `reports` has room for.
    pub(crate) unlisted: usize,
}

impl Alert {
    /// The alert for the start of an incident or, if it has ended, for its end.
    pub fn of_incident(incident: Incident) -> Self {
        Self {
            kind: AlertKind::Incident,
            phase: if incident.ended.is_some() { Phase::Recovered } else { Phase::Raised },
            pool: one_line(&incident.pool),
            is_covered: false,
            origin: Origin::default(),
            posted: None,
            custom_subject: Some(incident.headline()),
            wants_mail: true,
            limit: Duration::ZERO,
            blocked: incident.peak.blocked,
            workers: incident.peak.running,
            reports: Vec::new(),
            unlisted: 0,
            incident: Some(Box::new(incident)),
        }
    }

    /// The incident, if the alert is about one.
    pub fn incident(&self) -> Option<&Incident> {
        self.incident.as_deref()
    }

    /// Whether this is a timeout or notify episode that began in an incident about the same hang.
    /// A sink that wakes people can leave it out.
    pub fn is_covered_by_incident(&self) -> bool {
        self.is_covered
    }

    /// What the alert is about.
    pub fn kind(&self) -> AlertKind {
        self.kind
    }

    /// Whether the episode begins, goes on or is over.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The id under which the pool is watched.
    pub fn pool(&self) -> &str {
        &self.pool
    }

    /// The route of an incident's cause, if it has one.
    pub fn route(&self) -> Option<&str> {
        self.incident()?.route()
    }

    /// The machine's name, as [`set_origin`](crate::Watchdog::set_origin) gave it.
    pub fn host(&self) -> Option<&str> {
        self.origin.host.as_deref()
    }

    /// The server's name, as [`set_origin`](crate::Watchdog::set_origin) gave it.
    pub fn server(&self) -> Option<&str> {
        self.origin.server.as_deref()
    }

    /// Whether the policy asks for mail. Only timeout alerts may not.
    pub fn wants_mail(&self) -> bool {
        self.wants_mail
    }

    /// How many workers were blocked at the worst moment since the episode's last alert.
    /// For a recovery, how many are now. For an incident, the most at once.
    pub fn blocked(&self) -> usize {
        self.blocked
    }

    /// How many workers were live at that moment, replacements left out; at least the pool's min.
    /// For an incident, the most requests that ran at once.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// The first 100 workers seen blocked since the episode's last alert. Some may have returned.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// One line: the threshold's subject, or else one that names the pool. A later alert of the
    /// episode has `Reminder: ` or `Recovered: ` before it.
    pub fn subject(&self) -> String {
        let pool = &self.pool;
        let subject = self.custom_subject.clone().unwrap_or_else(|| match self.kind {
            AlertKind::Timeout => format!("Blocked workers in pool {pool}"),
            AlertKind::Notify => format!("Too many blocked workers in pool {pool}"),
            AlertKind::Restart => format!("Restart recommended for pool {pool}"),
            AlertKind::Incident => format!("Incident in pool {pool}"),
        });
        match self.phase {
            Phase::Raised => subject,
            Phase::Reminder => format!("Reminder: {subject}"),
            Phase::Recovered => format!("Recovered: {subject}"),
        }
    }

    /// Plain text: what happened and on which server, a line for each report, and each
    /// different stack once.
    pub fn body(&self) -> String {
        let mut body = self.summary() + "\n";
        for (label, name) in [("Host", self.host()), ("Server", self.server())] {
            if let Some(name) = name {
                body += &format!("{label}: {name}\n");
            }
        }
        body.extend(self.reports.iter().map(|report| format!("\n- {report}\n")));
        if self.unlisted > 0 {
            body += &format!("\nThe log has {} more.\n", self.unlisted);
        }
        for (heading, stack) in distinct_stacks(&self.reports) {
            body += &format!("\n{heading}:\n{stack}");
        }
        body
    }

    pub(crate) fn summary(&self) -> String {
        let Self { pool, blocked, workers, .. } = self;
        let meaning = match (self.kind, self.phase) {
            (AlertKind::Incident, _) => {
                return self.incident().map(Incident::sentence).unwrap_or_default();
            }
            (AlertKind::Timeout, Phase::Recovered) => "All have returned.",
            (AlertKind::Notify, Phase::Recovered) => "That is within the notify threshold again.",
            (AlertKind::Restart, Phase::Recovered) => "That is within the restart threshold again.",
            (AlertKind::Timeout, _) => "",
            (AlertKind::Notify, _) => "That exceeds the notify threshold.",
            (AlertKind::Restart, _) => {
                "That exceeds the restart threshold: a restart of the server is recommended."
            }
        };
        let limit = self.limit.as_millis();
        let count = format!("Pool {pool} has {blocked} of {workers} workers blocked");
        format!("{count} (busy for over {limit} ms). {meaning}").trim_end().to_owned()
    }
}
