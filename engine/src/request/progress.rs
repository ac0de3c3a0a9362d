//! All that changes as a request is served. One lock guards it.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use cofferdam_pool::admission::{Lease, Place};
use cofferdam_pool::task::Interrupter;
use http::StatusCode;

use super::Reply;
use super::streams::Leases;
use crate::bulkhead::Refusal;
use crate::operator_rules::Permit;

const DEFAULT_SUSPENSION_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Progress {
    pub(super) stage: Stage,
    /// When it was routed, plus the time that its upload and its middleware have taken.
    pub(super) waiting_since: Instant,
    pub(super) suspension_limit: Duration,
    pub(super) reply: ReplySlot,
    pub(super) interest: Interest,
    /// What it holds until its handler returns.
    pub(super) on_worker: Option<Admitted>,
    /// What it holds until its last byte is out. `None` after that.
    pub(super) in_flight: Option<InFlight>,
    pub(super) status: Option<StatusCode>,
    pub(super) refusal: Option<Refusal>,
    pub(super) upstream: Option<Arc<str>>,
    /// Whether it was counted as given up before its end.
    pub(super) is_given_up: bool,
}

/// How far the work on a request has come.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Queued,
    /// Its task left the queue without running.
    Dropped,
    /// It has a worker, or a place with no thread.
    Running {
        started: Instant,
    },
    /// Its handler has returned. It is suspended if it has no reply yet.
    Returned {
        started: Instant,
        returned: Instant,
    },
}

/// Where a worker leaves its reply.
pub(super) enum ReplySlot {
    Awaited {
        reply: Option<Reply>,
        selector: Option<Waker>,
    },
    /// The selector has taken the reply, or has stopped waiting for it.
    Closed,
}

/// Whether anybody waits for the answer.
pub(super) enum Interest {
    /// With whom to tell when that ends.
    Wanted {
        task: Option<Interrupter>,
        streams: Vec<Waker>,
    },
    Abandoned,
}

pub(super) struct Admitted {
    pub(super) place: Place,
    /// Kept as long as the place, so that a client cannot fill a pool by leaving requests that run on.
    pub(super) counted: Counted,
}

/// Counts a request against `max-per-client` and the operator's limits, until it is dropped.
#[derive(Default)]
pub(crate) struct Counted {
    pub(super) _client: Option<Lease>,
    pub(super) _limits: Vec<Permit>,
}

#[derive(Default)]
pub(super) struct InFlight {
    pub(super) connection: Leases,
    /// The place that its worker has left for its selector to take over.
    pub(super) kept: Option<Admitted>,
}

impl Progress {
    pub(super) fn new(routed: Instant) -> Self {
        Self {
            stage: Stage::Queued,
            waiting_since: routed,
            suspension_limit: DEFAULT_SUSPENSION_LIMIT,
            reply: ReplySlot::Awaited { reply: None, selector: None },
            interest: Interest::Wanted { task: None, streams: Vec::new() },
            on_worker: None,
            in_flight: Some(InFlight::default()),
            status: None,
            refusal: None,
            upstream: None,
            is_given_up: false,
        }
    }
}

impl Stage {
    /// Returns when the work started, and when its handler returned.
    pub(super) fn times(self) -> (Option<Instant>, Option<Instant>) {
        match self {
            Self::Queued | Self::Dropped => (None, None),
            Self::Running { started } => (Some(started), None),
            Self::Returned { started, returned } => (Some(started), Some(returned)),
        }
    }
}
