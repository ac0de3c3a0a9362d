//! Pairs idle links with waiting requests, the longest waiting of each first.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::lease::LinkLease;
use crate::reactor::{after, now, timeout};

/// A link that closes is dialled again at once, so the last one counts as lost only after this.
const REDIAL_TIME: Duration = Duration::from_secs(1);

/// Why a request gets no link.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("no engine is registered")]
    NoEngine,
    #[error("every link to an engine is busy, and the queue is full")]
    QueueFull,
    #[error("no link to an engine came free in time")]
    WaitedTooLong,
}

/// A request's place in the queue, which it keeps if a link closes under it.
#[derive(Clone, Copy)]
pub(super) struct QueuePosition {
    number: u64,
    deadline: Instant,
}

pub(super) struct LinkPool {
    max_queue: usize,
    max_queue_wait: Duration,
    state: Mutex<State>,
}

/// One of `idle` and `waiting` is always empty. Their keys are in order of arrival.
#[derive(Default)]
struct State {
    idle: BTreeMap<u64, LinkLease>,
    waiting: BTreeMap<u64, oneshot::Sender<LinkLease>>,
    arrivals: u64,
    links: usize,
    last_closed: Option<Instant>,
}

impl State {
    fn next_number(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    fn expects_links(&self) -> Result<(), Refusal> {
        let redialling = self.last_closed.is_some_and(|at| now() < at + REDIAL_TIME);
        (self.links > 0 || redialling).then_some(()).ok_or(Refusal::NoEngine)
    }
}

impl LinkPool {
    pub(super) fn new(max_queue: usize, max_queue_wait: Duration) -> Self {
        Self { max_queue, max_queue_wait, state: Mutex::default() }
    }

    pub(super) fn links(&self) -> usize {
        self.state.lock().links
    }

    pub(super) fn queued(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// Counts a link for as long as the result lives.
    pub(super) fn join(&self) -> LinkRegistration<'_> {
        self.state.lock().links += 1;
        LinkRegistration { state: &self.state, number: 0 }
    }

    pub(super) fn next_position(&self) -> QueuePosition {
        let number = self.state.lock().next_number();
        QueuePosition { number, deadline: after(now(), self.max_queue_wait) }
    }

    pub(super) async fn lease(&self, position: QueuePosition) -> Result<LinkLease, Refusal> {
        let mut granted = {
            let mut state = self.state.lock();
            if let Some((_, lease)) = state.idle.pop_first() {
                return Ok(lease);
            }
            state.expects_links()?;
            if state.waiting.len() >= self.max_queue {
                return Err(Refusal::QueueFull);
            }
            let (grant, granted) = oneshot::channel();
            state.waiting.insert(position.number, grant);
            granted
        };
        let _queued = QueueGuard { state: &self.state, number: position.number };
        while now() < position.deadline {
            let wait = (position.deadline - now()).min(REDIAL_TIME);
            if let Some(lease) = timeout(wait, &mut granted).await {
                return lease.map_err(|_| Refusal::NoEngine);
            }
            self.state.lock().expects_links()?;
        }
        Err(Refusal::WaitedTooLong)
    }
}

/// Takes a request that gives up out of the queue.
struct QueueGuard<'a> {
    state: &'a Mutex<State>,
    number: u64,
}

impl Drop for QueueGuard<'_> {
    fn drop(&mut self) {
        self.state.lock().waiting.remove(&self.number);
    }
}

/// One link's entry in the pool.
pub(super) struct LinkRegistration<'a> {
    state: &'a Mutex<State>,
    /// The key of its latest offer.
    number: u64,
}

impl LinkRegistration<'_> {
    pub(super) fn offer(&mut self, lease: LinkLease) {
        let mut state = self.state.lock();
        if let Some((_, grant)) = state.waiting.pop_first() {
            // A lease that nobody takes is dropped, and its link offers another.
            drop(grant.send(lease));
        } else {
            self.number = state.next_number();
            state.idle.insert(self.number, lease);
        }
    }
}

impl Drop for LinkRegistration<'_> {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.idle.remove(&self.number);
        state.links -= 1;
        state.last_closed = Some(now());
    }
}
