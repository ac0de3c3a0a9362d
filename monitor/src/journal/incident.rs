//! The record of one incident.

use std::fmt;
use std::time::Duration;

use super::{Health, RequestSample};
use crate::report::one_line;

/// How many running requests an incident keeps as samples, and how many lost ones.
const SAMPLES_OF_EACH_SORT: usize = 3;
const MOST_ACTIONS: usize = 20;

/// A period of trouble in a pool, in one of its routes, or at one of its upstreams.
///
/// It prints as the line for the log that tells of its start or, if it has ended, of its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Incident {
    /// Its number, counted from 1.
    pub id: u64,
    /// The pool's id.
    pub pool: String,
    /// The route that is fenced, or that all the suspect requests share.
    pub route: Option<String>,
    /// Whether `route` holds another label that is fenced, such as a client.
    pub is_label: bool,
    /// The upstream that is down, or that all the suspect requests share.
    pub upstream: Option<String>,
    /// The worst that it has been.
    pub kind: Health,
    /// When it began, since the Unix epoch.
    pub began: Duration,
    /// When it ended, unless it goes on.
    pub ended: Option<Duration>,
    /// Whether it had ended, and then came back.
    pub has_recurred: bool,
    /// Its highest figures.
    pub peak: Peak,
    /// How many requests failed, were refused, or were given up by their clients.
    pub lost: u64,
    /// A few requests that were running, failed or were refused.
    pub samples: Vec<RequestSample>,
    /// The last 20 things that operators did meanwhile.
    pub actions: Vec<Action>,
}

/// The highest value that each figure reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peak {
    /// Requests running at once.
    pub running: usize,
    /// Workers blocked at once.
    pub blocked: usize,
    /// Requests waiting at once.
    pub queued: usize,
}

/// Something that an operator did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    /// When, since the Unix epoch.
    pub at: Duration,
    /// What, as one line.
    pub description: String,
}

impl Incident {
    pub(super) fn raise_peak(&mut self, now: Peak) {
        self.peak.running = self.peak.running.max(now.running);
        self.peak.blocked = self.peak.blocked.max(now.blocked);
        self.peak.queued = self.peak.queued.max(now.queued);
    }

    pub(super) fn add_sample(&mut self, sample: &RequestSample) {
        let alike =
            || self.samples.iter().filter(|it| it.status.is_some() == sample.status.is_some());
        if alike().count() < SAMPLES_OF_EACH_SORT && alike().all(|it| it.id != sample.id) {
            self.samples.push(sample.clone());
        }
    }

    pub(super) fn add_action(&mut self, action: &Action) {
        if self.actions.len() == MOST_ACTIONS {
            self.actions.remove(0);
        }
        self.actions.push(action.clone());
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, kind, lost, .. } = self;
        let pool = one_line(&self.pool);
        let event = match self.ended {
            Some(_) => "ended",
            None if self.has_recurred => "began again",
            None => "began",
        };
        write!(f, "Incident {id} {event}: {kind} in pool {pool}")?;
        let fenced = if self.is_label { "label" } else { "route" };
        for (label, name) in [(fenced, &self.route), ("upstream", &self.upstream)] {
            if let Some(name) = name {
                write!(f, ", {label} {}", one_line(name))?;
            }
        }
        if let Some(ended) = self.ended {
            let seconds = ended.saturating_sub(self.began).as_secs();
            let requests = if *lost == 1 { "request" } else { "requests" };
            write!(f, "; it lasted {seconds} s and cost {lost} {requests}")?;
        }
        Ok(())
    }
}
