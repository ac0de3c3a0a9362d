//! The record of one incident.

use std::time::Duration;

use super::cause::{CauseKind, Certainty, Culprit, Symptom, Trouble};
use super::relation::TOGETHER;
use super::{Fate, Health, Loss, Reading, RequestSample};

/// How many running requests an incident keeps as samples, and how many lost ones.
const SAMPLES_OF_EACH_SORT: usize = 3;
const MOST_ACTIONS: usize = 20;
const MOST_CULPRITS: usize = 32;

/// A period of trouble that has one cause.
///
/// It prints as the line for the log that tells of its start or, if it has ended, of its end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Incident {
    /// Its number, counted from 1.
    pub id: u64,
    /// The id of the pool in which it was first seen.
    pub pool: String,
    /// What is wrong with its cause.
    pub symptom: Symptom,
    /// When its first late or lost request started, since the Unix epoch.
    pub began: Duration,
    /// When it ended, unless it goes on.
    pub ended: Option<Duration>,
    /// Whether it had ended, and then came back.
    pub has_recurred: bool,
    /// Whether a fence went up, or would have.
    pub is_fenced: bool,
    /// Whether the fences only observed.
    pub is_observed: bool,
    /// Its highest figures.
    pub peak: Peak,
    /// The requests that it cost. No other incident counts them.
    pub losses: Losses,
    /// The requests that were answered while, with no fence, hung ones would have held every place.
    pub saved: Option<u64>,
    /// A few requests that were running, failed or were refused.
    pub samples: Vec<RequestSample>,
    /// The last 20 things that operators did meanwhile.
    pub actions: Vec<Action>,
    /// There is at least one.
    pub(super) culprits: Vec<Culprit>,
    pub(super) is_guess: bool,
    /// False while the watchdog, which sends its own alerts, is the only witness.
    pub(crate) is_announced: bool,
    pub(super) well_routes: usize,
    pub(super) last_seen: Duration,
}

/// The requests that an incident cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Losses {
    /// Those that the server turned away.
    pub refused: u64,
    /// Those that got a 5xx of the handler or upstream.
    pub failed: u64,
    /// Those whose clients left before there was an answer.
    pub given_up: u64,
    /// How many of all these did not have the cause themselves.
    pub bystanders: u64,
}

/// The highest value that each figure reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Action {
    /// When, since the Unix epoch.
    pub at: Duration,
    /// What, as one line.
    pub description: String,
}

impl Incident {
    pub(super) fn new(id: u64, pool: &str, trouble: &Trouble) -> Self {
        Self {
            id,
            pool: pool.to_owned(),
            symptom: trouble.symptom,
            began: trouble.since,
            ended: None,
            has_recurred: false,
            is_fenced: false,
            is_observed: false,
            peak: Peak::default(),
            losses: Losses::default(),
            saved: None,
            samples: Vec::new(),
            actions: Vec::new(),
            culprits: vec![trouble.culprit.clone()],
            is_guess: trouble.certainty == Certainty::Guess,
            is_announced: false,
            well_routes: 0,
            last_seen: trouble.culprit.seen,
        }
    }

    /// What sort of thing is at fault.
    pub fn cause(&self) -> CauseKind {
        let is_routes = |it: &&Culprit| matches!(it.kind, CauseKind::Route | CauseKind::Prefix);
        let is_several = self.culprits.iter().filter(is_routes).count() > 1;
        if is_several { CauseKind::Routes } else { self.culprits[0].kind }
    }

    /// The names of what is at fault, in the order in which they were found.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &str> {
        self.culprits.iter().map(|culprit| culprit.value.as_str())
    }

    /// The route of the requests that are at fault, if they have one.
    pub fn route(&self) -> Option<&str> {
        let first = &self.culprits[0];
        // A client's or a host's route is only that of its first late request.
        let has_one = !matches!(first.kind, CauseKind::Client | CauseKind::Host)
            && self.culprits.iter().all(|it| it.shares_route(first));
        first.route.as_deref().filter(|_| has_one)
    }

    /// The upstream, if one is at fault.
    pub fn upstream(&self) -> Option<&str> {
        self.values().next().filter(|_| self.cause() == CauseKind::Upstream)
    }

    /// The word for it among those for a pool's health.
    pub fn kind(&self) -> Health {
        match self.symptom {
            Symptom::Hang if self.is_fenced && !self.is_observed => Health::Fenced,
            Symptom::Hang => Health::Stuck,
            Symptom::Fail | Symptom::Down => Health::Failing,
            Symptom::Overload if self.losses.refused > 0 => Health::Refusing,
            Symptom::Overload => Health::Queueing,
        }
    }

    /// How many requests failed, were refused, or were given up by their clients.
    pub fn lost(&self) -> u64 {
        self.losses.refused + self.losses.failed + self.losses.given_up
    }

    pub(super) fn add_trouble(&mut self, trouble: &Trouble) {
        let culprit = &trouble.culprit;
        self.last_seen = culprit.seen;
        if trouble.certainty == Certainty::Guess {
            return;
        }
        self.is_guess &= trouble.certainty != Certainty::Known;
        let has_room = self.culprits.len() < MOST_CULPRITS;
        match self.culprits.iter_mut().find(|it| it.is_same(culprit)) {
            Some(known) => known.clone_from(culprit),
            None if has_room => self.culprits.push(culprit.clone()),
            None => {}
        }
    }

    pub(super) fn correct(&mut self, trouble: &Trouble) {
        self.culprits = vec![trouble.culprit.clone()];
        self.symptom = trouble.symptom;
        self.is_guess = trouble.certainty == Certainty::Guess;
        self.began = self.began.min(trouble.since);
        self.last_seen = trouble.culprit.seen;
    }

    /// Blame moves as the evidence grows: at first anywhere, and later within a route.
    pub(super) fn drop_cleared_culprits(&mut self, now: Duration) {
        let current: Vec<_> = self.culprits.iter().filter(|it| it.seen == now).cloned().collect();
        let is_young = now < self.began + TOGETHER;
        let is_replaced = |old: &Culprit| current.iter().any(|it| is_young || it.shares_route(old));
        self.culprits.retain(|culprit| culprit.seen == now || !is_replaced(culprit));
    }

    pub(super) fn take_figures(&mut self, now: Duration, reading: &Reading) {
        self.peak.running = self.peak.running.max(reading.running);
        self.peak.blocked = self.peak.blocked.max(reading.blocked);
        self.peak.queued = self.peak.queued.max(reading.queued);
        let served = reading.answered.saturating_sub(reading.failed);
        let own_routes = if self.symptom == Symptom::Fail { self.culprits.len() } else { 0 };
        if served > 0 {
            self.well_routes = reading.timely_routes.saturating_sub(own_routes);
        } else if reading.is_observed || reading.finished > 0 {
            self.well_routes = 0;
        }

        let is_own = |label| self.culprits.iter().any(|it| it.label == Some(label));
        let blamed = || reading.blamed.iter().filter(|it| is_own(it.label));
        let is_fenced = blamed().any(|it| it.is_fenced);
        let would_hang: u64 = blamed().map(|it| it.running as u64 + it.refused).sum();
        let oldest = reading.late_requests.iter().find(|it| it.label.is_some_and(is_own));
        // While the first still runs, it is known that hung requests do not give their places back.
        let first_still_runs = oldest
            .is_some_and(|it| now.saturating_sub(it.age) <= self.began + Duration::from_secs(1));
        self.is_fenced |= is_fenced;
        self.is_observed = reading.is_observed;
        if is_fenced && first_still_runs && would_hang >= reading.places as u64 && !self.is_observed
        {
            *self.saved.get_or_insert(0) += served;
        }

        let late = reading.late_requests.iter().map(|it| &it.sample);
        for sample in late.chain(&reading.oldest_requests) {
            self.add_sample(sample);
        }
    }

    pub(super) fn add_loss(&mut self, loss: &Loss, is_bystander: bool) {
        *match loss.fate {
            Fate::Refused => &mut self.losses.refused,
            Fate::Failed => &mut self.losses.failed,
            Fate::GivenUp => &mut self.losses.given_up,
        } += loss.count;
        self.losses.bystanders += if is_bystander { loss.count } else { 0 };
    }

    pub(super) fn add_sample(&mut self, sample: &RequestSample) {
        let is_typical = |culprit: &Culprit| match (culprit.kind, &sample.route) {
            (CauseKind::Upstream, _) => {
                sample.upstream.as_ref().is_none_or(|it| *it == culprit.value)
            }
            (CauseKind::Route | CauseKind::Url, Some(_)) => culprit.route == sample.route,
            _ => true,
        };
        let alike =
            || self.samples.iter().filter(|it| it.status.is_some() == sample.status.is_some());
        if alike().count() < SAMPLES_OF_EACH_SORT
            && alike().all(|it| it.id != sample.id)
            && self.culprits.iter().any(is_typical)
        {
            self.samples.push(sample.clone());
        }
    }

    pub(super) fn add_action(&mut self, action: &Action) {
        if self.actions.len() >= MOST_ACTIONS {
            self.actions.remove(0);
        }
        self.actions.push(action.clone());
    }
}
