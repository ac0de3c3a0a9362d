//! What the watchdog tells the log and the sinks.

use std::fmt;
use std::time::{Duration, Instant};

use crate::Report;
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
    /// A route hangs, and gets no more of its pool's places. Prints as `fence`.
    Fence,
}

impl fmt::Display for AlertKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            AlertKind::Timeout => "timeout",
            AlertKind::Notify => "notify",
            AlertKind::Restart => "restart",
            AlertKind::Fence => "fence",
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
    pub(crate) route: Option<String>,
    /// Whether `route` holds another label, such as a client.
    pub(crate) is_label: bool,
    pub(crate) origin: Origin,
    /// When it was queued for the sinks.
    pub(crate) posted: Option<Instant>,
    pub(crate) custom_subject: Option<String>,
    pub(crate) wants_mail: bool,
    /// The time limit. For a fence, the route's usual time, or zero if that is not known.
    pub(crate) limit: Duration,
    pub(crate) blocked: usize,
    pub(crate) workers: usize,
    pub(crate) reports: Vec<Report>,
    /// How many more workers blocked than `reports` has room for.
    pub(crate) unlisted: usize,
}

impl Alert {
    /// An alert that `route`, which holds `held` of its pool's `places`, is fenced
    /// ([`Phase::Raised`]) or no longer is ([`Phase::Recovered`]).
    pub fn fence(
        phase: Phase,
        pool: &str,
        route: &str,
        held: usize,
        places: usize,
        usual_time: Option<Duration>,
    ) -> Self {
        Self {
            kind: AlertKind::Fence,
            phase,
            pool: one_line(pool),
            route: Some(one_line(route)),
            is_label: false,
            origin: Origin::default(),
            posted: None,
            custom_subject: None,
            wants_mail: true,
            limit: usual_time.unwrap_or_default(),
            blocked: held,
            workers: places,
            reports: Vec::new(),
            unlisted: 0,
        }
    }

    /// Says that the fence is around another label than a route, such as a client or a URL.
    #[must_use]
    pub fn of_label(self, is_label: bool) -> Self {
        Self { is_label, ..self }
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

    /// The route or other label, if the alert is about a fence.
    pub fn route(&self) -> Option<&str> {
        self.route.as_deref()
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
    /// For a recovery, how many are now. For a fence, how many places the route holds.
    pub fn blocked(&self) -> usize {
        self.blocked
    }

    /// How many workers were live at that moment, replacements left out; at least the pool's min.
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
            AlertKind::Fence if self.is_label => format!("Some requests are fenced in pool {pool}"),
            AlertKind::Fence => format!("A route is fenced in pool {pool}"),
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
            (AlertKind::Fence, _) => return self.fence_summary(),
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

    fn fence_summary(&self) -> String {
        let Self { pool, blocked: held, workers: places, .. } = self;
        let route = self.route().unwrap_or_default();
        let usual = match self.limit {
            Duration::ZERO => "its usual time is not known yet".to_owned(),
            usual => format!("it usually takes {} ms", usual.as_millis().max(1)),
        };
        let meaning = match self.phase {
            Phase::Recovered => "The fence has lifted.",
            _ if self.is_label => "It is fenced, so that other requests keep their places.",
            _ => "It is fenced, so that the other routes keep their places.",
        };
        let what = if self.is_label { "Label" } else { "Route" };
        format!("{what} {route} holds {held} of {places} places in pool {pool}; {usual}. {meaning}")
    }
}
