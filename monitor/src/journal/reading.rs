//! What a server tells the journal about one pool.

use std::time::Duration;

use super::CauseKind;

/// A pool's state now, and what it has done since its last reading.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// How many requests may run at once.
    pub places: usize,
    /// How many are running, blocked ones included.
    pub running: usize,
    /// How many the watchdog has found past their limit.
    pub blocked: usize,
    /// How many wait for a place.
    pub queued: usize,
    /// Whether its fences only report what they would do.
    pub is_observed: bool,
    /// The labels that explain late requests.
    pub blamed: Vec<BlamedLabel>,
    /// The running requests that are past their route's usual time, oldest first.
    pub late_requests: Vec<LateRequest>,
    /// How many known routes have no late request. It matters only while some request is late or lost.
    pub timely_routes: usize,
    /// The upstreams that it can send requests to.
    pub upstreams: Vec<UpstreamReading>,
    /// The one client among several that has most of the waiting requests.
    pub heaviest_client: Option<String>,
    /// The route with the most streams, if streams have been found to hold the workers.
    pub streaming_route: Option<String>,
    /// A few of the longest running requests, if the pool is full or has blocked workers.
    pub oldest_requests: Vec<RequestSample>,

    /// How many requests gave up their place, whether or not the client had waited.
    pub finished: u64,
    /// How many answers came from a handler or an upstream. A refusal is not one.
    pub answered: u64,
    /// How many of those answers were 5xx.
    pub failed: u64,
    /// How many requests the server turned away.
    pub refused: u64,
    /// How many clients left before they had an answer.
    pub abandoned: u64,
    /// The sum of the times from arrival to answer.
    pub answer_time: Duration,
    /// What is known about the lost requests. It may cover only some of them.
    pub losses: Vec<Loss>,
    /// For each route that has failed lately, its answers that were not 5xx.
    pub successes: Vec<(String, u64)>,
    /// A few of the requests that failed, were refused or were abandoned.
    pub lost_requests: Vec<RequestSample>,
}

impl Reading {
    pub(super) fn is_fenced(&self) -> bool {
        !self.is_observed && self.blamed.iter().any(|label| label.is_fenced)
    }

    /// Returns `losses`, and what the counts have beyond them.
    pub(super) fn all_losses(&self) -> impl Iterator<Item = Loss> {
        let totals = [
            (Fate::Refused, self.refused),
            (Fate::Failed, self.failed),
            (Fate::GivenUp, self.abandoned),
        ];
        let rest = totals.map(|(fate, total)| {
            let described = self.losses.iter().filter(|it| it.fate == fate).map(|it| it.count);
            Loss { fate, count: total.saturating_sub(described.sum()), ..Loss::default() }
        });
        self.losses.iter().cloned().chain(rest).filter(|loss| loss.count > 0)
    }
}

/// What late requests have in common.
#[derive(Clone, Debug, Default)]
pub struct BlamedLabel {
    /// A number that stays the same for the label.
    pub label: u64,
    /// What sort of thing it is.
    pub kind: CauseKind,
    /// The label in words.
    pub value: String,
    /// The route of its first late request.
    pub route: String,
    /// The time since that request started.
    pub age: Duration,
    /// How many places it holds.
    pub running: usize,
    /// How many of its requests were refused since it was blamed.
    pub refused: u64,
    /// Whether it is fenced off, or would be.
    pub is_fenced: bool,
}

/// A running request that is past its route's usual time.
#[derive(Clone, Debug, Default)]
pub struct LateRequest {
    /// Which request it is.
    pub sample: RequestSample,
    /// The time since it started.
    pub age: Duration,
    /// Whether its route is known to be quicker. Otherwise it may be a long poll.
    pub is_unusual: bool,
    /// Whether its route usually takes under a second.
    pub is_quick: bool,
    /// The blamed label that it has.
    pub label: Option<u64>,
}

/// The state of one upstream.
#[derive(Clone, Debug, Default)]
pub struct UpstreamReading {
    /// Its name.
    pub address: String,
    /// Whether it cannot be reached, or fails its health check.
    pub is_down: bool,
    /// For how long it has owed an answer and said nothing.
    pub silence: Duration,
}

/// How a request was lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Fate {
    /// The server turned it away.
    #[default]
    Refused,
    /// It got a 5xx of the handler or upstream.
    Failed,
    /// Its client left before there was an answer.
    GivenUp,
}

/// Requests that were lost in the same way.
#[derive(Clone, Debug, Default)]
pub struct Loss {
    /// How.
    pub fate: Fate,
    /// How many.
    pub count: u64,
    /// The time since the first of them arrived.
    pub age: Duration,
    /// Their route, if it is learned.
    pub route: Option<String>,
    /// The blamed label that they had.
    pub label: Option<u64>,
    /// The upstream that they were sent to.
    pub upstream: Option<String>,
}

/// One request, as an example of what an incident affected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RequestSample {
    /// The id that the logs give it.
    pub id: String,
    /// Its method and URL.
    pub request: String,
    /// Its route, if the pool learns routes.
    pub route: Option<String>,
    /// The upstream that it was sent to.
    pub upstream: Option<String>,
    /// The status of its answer, or `None` if it was still running.
    pub status: Option<u16>,
}
