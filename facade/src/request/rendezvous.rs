//! Where a worker leaves the reply for the selector, and learns that nobody waits for it.

use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use cofferdam_connector::Body;
use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::Connection;
use cofferdam_pool::task::{self, Interrupter};
use parking_lot::{Mutex, MutexGuard};

const DEFAULT_SUSPENSION_LIMIT: Duration = Duration::from_secs(30);

pub(crate) type Takeover = Box<dyn FnOnce(Connection) -> LocalFuture<()> + Send>;

pub(crate) struct Reply {
    pub(crate) response: http::Response<Body>,
    /// Whether a handler is still writing the body.
    pub(crate) streamed: bool,
    /// Gets the connection, on its selector, after a 101.
    pub(crate) takeover: Option<Takeover>,
}

impl Reply {
    pub(crate) fn new(response: http::Response<Body>) -> Self {
        Self { response, streamed: false, takeover: None }
    }

    pub(crate) fn streamed(response: http::Response<Body>) -> Self {
        Self { streamed: true, ..Self::new(response) }
    }
}

/// When the selector is woken for a reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WakeSelector {
    Now,
    /// Once the handler has returned and its place in the pool is free, so that the client's next
    /// request cannot find the pool full of its last one.
    AfterHandler,
}

#[derive(Default)]
pub(crate) struct Rendezvous(Mutex<State>);

#[derive(Default)]
struct State {
    reply: Option<Reply>,
    answered: bool,
    selector: Option<Waker>,
    started: Option<Instant>,
    returned: Option<Instant>,
    suspension_limit: Option<Duration>,
    abandoned: bool,
    interrupter: Option<Interrupter>,
}

/// How far a request has come, as its selector sees it.
pub(crate) enum Stage {
    Queued,
    Running,
    Suspended { since: Instant, limit: Duration },
    Replied(Reply),
}

fn wake_selector(mut state: MutexGuard<'_, State>) {
    let selector = state.selector.take();
    drop(state);
    selector.into_iter().for_each(Waker::wake);
}

impl Rendezvous {
    pub(crate) fn handler_starts(&self) {
        self.0.lock().started = Some(Instant::now());
    }

    pub(crate) fn handler_returned(&self) {
        let mut state = self.0.lock();
        state.returned = Some(Instant::now());
        state.interrupter = None;
        wake_selector(state);
    }

    pub(crate) fn publish(&self, reply: Reply, wake: WakeSelector) {
        let mut state = self.0.lock();
        // Once the selector has stopped waiting, the reply is dropped, which fails a stream's writer.
        if state.answered {
            return drop(state);
        }
        state.reply = Some(reply);
        if wake == WakeSelector::Now || state.returned.is_some() {
            wake_selector(state);
        }
    }

    pub(crate) fn stage(&self, cx: &Context<'_>) -> Stage {
        let mut state = self.0.lock();
        if let Some(reply) = state.reply.take() {
            state.answered = true;
            return Stage::Replied(reply);
        }
        state.selector = Some(cx.waker().clone());
        match (state.started, state.returned) {
            (None, _) => Stage::Queued,
            (_, None) => Stage::Running,
            (_, Some(since)) => Stage::Suspended {
                since,
                limit: state.suspension_limit.unwrap_or(DEFAULT_SUSPENSION_LIMIT),
            },
        }
    }

    /// The selector waits no longer.
    pub(crate) fn close(&self) {
        let mut state = self.0.lock();
        state.answered = true;
        let _unsent = state.reply.take();
        drop(state);
    }

    /// Returns the task to interrupt, if it asked for that.
    pub(crate) fn abandon(&self) -> Option<Interrupter> {
        let mut state = self.0.lock();
        state.abandoned = true;
        state.interrupter.take()
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.0.lock().abandoned
    }

    pub(crate) fn interrupt_when_abandoned(&self) {
        let mut state = self.0.lock();
        if !state.abandoned {
            state.interrupter = task::interrupter();
        } else if let Some(this_task) = task::interrupter() {
            drop(state);
            this_task.interrupt();
        }
    }

    pub(crate) fn set_suspension_limit(&self, limit: Duration) {
        let mut state = self.0.lock();
        state.suspension_limit = Some(limit);
        wake_selector(state);
    }

    /// Returns when the handler started and when it returned, as far as it has.
    pub(crate) fn times(&self) -> (Option<Instant>, Option<Instant>) {
        let state = self.0.lock();
        (state.started, state.returned)
    }
}
