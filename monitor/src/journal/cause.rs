//! What an incident is put down to.

use std::time::Duration;

use super::Loss;

/// What sort of thing is at fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum CauseKind {
    /// One route.
    #[default]
    Route,
    /// Several routes at once, which points to something that they all depend on.
    Routes,
    /// The routes below one path.
    Prefix,
    /// One URL.
    Url,
    /// One value of a path parameter.
    Parameter,
    /// A query parameter, or the name of a remote call.
    Operation,
    /// One client, or a group of them.
    Client,
    /// One virtual host.
    Host,
    /// One upstream.
    Upstream,
    /// The pool as a whole.
    Pool,
}

/// What is wrong with it, from the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Symptom {
    /// Requests arrive faster than they are answered.
    Overload,
    /// Requests get 5xx.
    Fail,
    /// Requests get no answer.
    Hang,
    /// The upstream cannot be reached, or fails its health check.
    Down,
}

/// One thing that is at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Culprit {
    pub(super) kind: CauseKind,
    pub(super) value: String,
    pub(super) label: Option<u64>,
    pub(super) route: Option<String>,
    /// When it was last found in trouble.
    pub(super) seen: Duration,
}

impl Culprit {
    pub(super) fn new(kind: CauseKind, value: &str, now: Duration) -> Self {
        let route = (kind == CauseKind::Route).then(|| value.to_owned());
        Self { kind, value: value.to_owned(), label: None, route, seen: now }
    }

    /// A label's words can change, and its number may not outlast the process.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.value == other.value
            || self.label.is_some() && self.label == other.label
    }

    pub(super) fn shares_route(&self, other: &Self) -> bool {
        self.route.is_some() && self.route == other.route
    }

    /// Requests that are lost before their label is blamed can be told only by their route.
    pub(super) fn explains(&self, loss: &Loss) -> bool {
        match (self.kind, self.label.zip(loss.label)) {
            (CauseKind::Pool, _) => true,
            (CauseKind::Upstream, _) => loss.upstream.as_ref() == Some(&self.value),
            (_, Some((own, theirs))) => own == theirs,
            (_, None) => self.route.is_some() && self.route == loss.route,
        }
    }
}

/// How well the evidence singles a culprit out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Certainty {
    /// The trouble is real, but any other incident of the pool would explain it better.
    Guess,
    /// An upstream may be the real cause, so this continues an incident and begins none.
    Doubtful,
    /// It is too little for an incident of its own, but may belong to one about hung routes.
    Supporting,
    Known,
}

impl Certainty {
    /// Whether it is enough to begin an incident, or to open one again.
    pub(super) fn may_begin(self) -> bool {
        matches!(self, Self::Guess | Self::Known)
    }
}

/// Something that one reading shows to be wrong.
#[derive(Clone, Debug)]
pub(super) struct Trouble {
    pub(super) culprit: Culprit,
    pub(super) symptom: Symptom,
    pub(super) certainty: Certainty,
    /// When its first late or lost request started.
    pub(super) since: Duration,
}
