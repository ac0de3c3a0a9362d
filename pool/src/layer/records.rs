//! What a monitored layer writes down about its requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::task::Waker;
use std::time::{Duration, Instant};

use http::{Method, Uri};

use crate::Recorder;
use crate::admission::{FenceEvent, Label};
use crate::sync::Mutex;

#[derive(Default)]
pub(super) struct Records {
    pub(super) monitors: AtomicUsize,
    /// By the class of the status, from 1xx to 5xx.
    pub(super) answers: [AtomicU64; 5],
    /// Only of the requests that queued. The others would all count in the first bucket.
    pub(super) queue_wait: Recorder,
    pub(super) service_time: Recorder,
    pub(super) losses: Mutex<Losses>,
    /// The requests that have a place and have had to wait for something, by their ids.
    pub(super) running: Mutex<BTreeMap<u64, Arc<RunningRequest>>>,
    pub(super) fence_events: Mutex<Vec<(Arc<str>, FenceEvent)>>,
    last_id: AtomicU64,
}

impl Records {
    pub(super) fn is_monitored(&self) -> bool {
        self.monitors.load(Relaxed) > 0
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }
}

#[derive(Default)]
pub(super) struct Losses {
    pub(super) totals: LossTotals,
    pub(super) recent: RecentLosses,
}

/// The requests that got no good answer, since the layer was first monitored.
#[derive(Clone, Copy, Debug, Default)]
pub struct LossTotals {
    /// Refused because the queue was full.
    pub full: u64,
    /// Refused after the longest wait.
    pub waited_too_long: u64,
    /// Refused because one of their labels was fenced.
    pub fenced: u64,
    /// Answered with a 5xx or an error, or interrupted. It includes the panics.
    pub failed: u64,
    /// Ended by a panic.
    pub panicked: u64,
    /// Dropped before they had an answer.
    pub abandoned: u64,
}

/// Details of the losses since they were last taken.
#[derive(Debug, Default)]
pub struct RecentLosses {
    /// The refusals of each fenced label.
    pub fenced_by_label: HashMap<Label, u64>,
    /// The first few lost requests, each with its id and its status. 499 means it was dropped.
    pub samples: Vec<(u64, RequestLine, u16)>,
}

/// What identifies a request to an operator.
#[derive(Clone, Debug)]
pub struct RequestLine {
    /// Its method.
    pub method: Method,
    /// Its target.
    pub uri: Uri,
    /// The number of its route.
    pub route: u64,
}

/// A request that holds a place.
pub struct RunningRequest {
    /// A number that no other request of this layer has.
    pub id: u64,
    /// Its method, target and route.
    pub line: RequestLine,
    /// When it got its place.
    pub started: Instant,
    pub(super) state: Mutex<RunningState>,
}

pub(super) struct RunningState {
    pub(super) busy_since: Option<Instant>,
    pub(super) is_interrupted: bool,
    pub(super) waker: Waker,
}

impl RunningRequest {
    /// How long it has been at work on its head or on the next part of its body. Time that it
    /// spends waiting for a slow client does not count.
    pub fn busy_for(&self, now: Instant) -> Duration {
        self.state.lock().busy_since.map_or(Duration::ZERO, |since| now.duration_since(since))
    }

    /// Whether it has been asked to stop.
    pub fn is_interrupted(&self) -> bool {
        self.state.lock().is_interrupted
    }

    /// Makes the layer drop the handler's future and answer 503, or break off a streamed body.
    pub fn interrupt(&self) {
        let mut state = self.state.lock();
        state.is_interrupted = true;
        let waker = state.waker.clone();
        drop(state);
        waker.wake();
    }
}
