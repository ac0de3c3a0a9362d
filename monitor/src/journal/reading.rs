//! What a server tells the journal about one pool.

use std::time::Duration;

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
    /// The routes that are fenced.
    pub fences: Vec<Fence>,
    /// The pool's upstreams that are marked as down.
    pub down_upstreams: Vec<String>,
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
    /// A few of the requests that failed, were refused or were abandoned.
    pub lost_requests: Vec<RequestSample>,
}

impl Reading {
    pub(super) fn lost(&self) -> u64 {
        self.failed + self.refused + self.abandoned
    }
}

/// A fenced route, or another label.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    /// Its method and path template, or the label in words.
    pub route: String,
    /// Whether it is another label than a route.
    pub is_label: bool,
    /// How many places it holds.
    pub running: usize,
    /// How many of its requests were refused since the last reading.
    pub refused: u64,
}

/// One request, as an example of what an incident affected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
