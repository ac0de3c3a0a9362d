//! How a worker leaves its reply for the selector, and learns that nobody waits for it.

use std::task::Context;
use std::time::{Duration, Instant};

use cofferdam_connector::Body;
use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::{Answer, ConnectionScope, Hangup};
use cofferdam_pool::task;
use parking_lot::MutexGuard;

use super::RequestState;
use super::state::Progress;

const DEFAULT_SUSPENSION_LIMIT: Duration = Duration::from_secs(30);

type Continuation = Box<dyn FnOnce(Hangup, ConnectionScope) -> LocalFuture<Answer> + Send>;

pub(crate) struct Reply {
    pub(super) response: http::Response<Body>,
    /// Whether a handler is still writing the body.
    pub(super) streamed: bool,
    /// Runs on the request's selector, and gives the answer in place of `response`.
    pub(super) continuation: Option<Continuation>,
}

impl Reply {
    pub(crate) fn new(response: http::Response<Body>) -> Self {
        Self { response, streamed: false, continuation: None }
    }

    pub(crate) fn continued(
        rest: impl FnOnce(Hangup, ConnectionScope) -> LocalFuture<Answer> + Send + 'static,
    ) -> Self {
        Self { continuation: Some(Box::new(rest)), ..Self::new(http::Response::default()) }
    }

    /// Returns `None` if a continuation has yet to decide it.
    pub(crate) fn status(&self) -> Option<http::StatusCode> {
        self.continuation.is_none().then(|| self.response.status())
    }

    pub(crate) fn streamed(response: http::Response<Body>) -> Self {
        Self { streamed: true, ..Self::new(response) }
    }
}

/// When the selector is woken for a reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WakeSelector {
    Now,
    /// Once the handler has returned and its place is free. The client's next request then cannot
    /// find the pool full with its last one.
    AfterHandler,
}

/// How far a submitted request has come, as its selector sees it.
pub(super) enum Stage {
    Queued,
    /// The pool stopped, and dropped it from the queue.
    Dropped,
    Running,
    Suspended {
        deadline: Option<Instant>,
    },
    Replied(Reply),
}

/// Wakes outside the lock, so that the selector does not have to wait for it.
pub(super) fn wake_selector(mut progress: MutexGuard<'_, Progress>) {
    let selector = progress.selector.take();
    drop(progress);
    if let Some(selector) = selector {
        selector.wake();
    }
}

impl RequestState {
    pub(crate) fn publish(&self, reply: Reply, wake: WakeSelector) {
        let mut progress = self.progress.lock();
        // Once the selector has stopped waiting, the reply is dropped, which fails a stream's writer.
        if progress.answered {
            return drop(progress);
        }
        progress.status = Some(reply.response.status());
        progress.reply = Some(reply);
        if wake == WakeSelector::Now || progress.returned.is_some() {
            wake_selector(progress);
        }
    }

    /// Returns the stage, and has the selector woken when it changes.
    pub(super) fn stage(&self, cx: &Context<'_>) -> Stage {
        let mut progress = self.progress.lock();
        if let Some(reply) = progress.reply.take() {
            progress.answered = true;
            return Stage::Replied(reply);
        }
        progress.selector = Some(cx.waker().clone());
        let limit = progress.suspension_limit.unwrap_or(DEFAULT_SUSPENSION_LIMIT);
        match (progress.started, progress.returned) {
            (None, None) => Stage::Queued,
            (None, Some(_)) => Stage::Dropped,
            (Some(_), None) => Stage::Running,
            (Some(_), Some(returned)) => Stage::Suspended { deadline: returned.checked_add(limit) },
        }
    }

    /// Returns true if the request had not started, and now never will.
    pub(super) fn withdraw(&self) -> bool {
        let mut progress = self.progress.lock();
        progress.answered |= progress.started.is_none();
        progress.started.is_none()
    }

    /// Notes that the handler starts now, unless the selector has stopped waiting for it.
    pub(super) fn start(&self) -> Option<Instant> {
        let mut progress = self.progress.lock();
        progress.started = (!progress.answered).then(Instant::now);
        progress.started
    }

    pub(super) fn stop_waiting(&self) {
        let mut progress = self.progress.lock();
        progress.answered = true;
        let _unsent = progress.reply.take();
        drop(progress);
    }

    pub(crate) fn set_suspension_limit(&self, limit: Duration) {
        let mut progress = self.progress.lock();
        progress.suspension_limit = Some(limit);
        wake_selector(progress);
    }

    /// Notes that nobody waits for the answer, and interrupts the handler if it asked for that.
    pub(super) fn abandon(&self) {
        let mut progress = self.progress.lock();
        progress.abandoned = true;
        let task = progress.interrupter.take();
        drop(progress);
        if let Some(task) = task {
            self.route.bulkhead.interrupt_in_background(move || _ = task.interrupt());
        }
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.progress.lock().abandoned
    }

    pub(crate) fn interrupt_when_abandoned(&self) {
        let mut progress = self.progress.lock();
        if !progress.abandoned {
            progress.interrupter = task::interrupter();
        } else if let Some(this_task) = task::interrupter() {
            drop(progress);
            this_task.interrupt();
        }
    }
}
