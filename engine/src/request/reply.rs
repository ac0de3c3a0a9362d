//! How a worker leaves its reply for the selector, and learns that nobody waits for it.

use std::future::poll_fn;
use std::mem;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::{Answer, ConnectionScope, Hangup};
use cofferdam_pool::task;
use parking_lot::MutexGuard;

use super::RequestState;
use super::progress::{Interest, Progress, ReplySlot, Stage};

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

/// Wakes outside the lock, so that the selector does not have to wait for it.
pub(super) fn wake_selector(mut progress: MutexGuard<'_, Progress>) {
    if let ReplySlot::Awaited { selector, .. } = &mut progress.reply
        && let Some(selector) = selector.take()
    {
        drop(progress);
        selector.wake();
    }
}

impl RequestState {
    pub(crate) fn publish(&self, new: Reply, wake: WakeSelector) {
        let mut progress = self.progress.lock();
        let status = new.response.status();
        // Once the selector has stopped waiting, the reply is dropped, which fails a stream's writer.
        let ReplySlot::Awaited { reply, .. } = &mut progress.reply else { return drop(progress) };
        *reply = Some(new);
        progress.status = Some(status);
        if wake == WakeSelector::Now || matches!(progress.stage, Stage::Returned { .. }) {
            wake_selector(progress);
        }
    }

    /// Takes the reply. If there is none yet, it returns the stage, and has the selector woken when
    /// either changes.
    pub(super) fn take_reply(&self, cx: &Context<'_>) -> Result<Reply, Stage> {
        let mut progress = self.progress.lock();
        if let ReplySlot::Awaited { reply, selector } = &mut progress.reply {
            if let Some(reply) = reply.take() {
                progress.reply = ReplySlot::Closed;
                return Ok(reply);
            }
            *selector = Some(cx.waker().clone());
        }
        Err(progress.stage)
    }

    pub(super) fn stop_waiting(&self) {
        let _unsent = mem::replace(&mut self.progress.lock().reply, ReplySlot::Closed);
    }

    pub(crate) fn set_suspension_limit(&self, limit: Duration) {
        let mut progress = self.progress.lock();
        progress.suspension_limit = limit;
        wake_selector(progress);
    }

    /// Notes that nobody waits for the answer, and interrupts the handler if it asked for that.
    pub(super) fn abandon(&self) {
        let interest = mem::replace(&mut self.progress.lock().interest, Interest::Abandoned);
        let Interest::Wanted { task, streams } = interest else { return };
        streams.into_iter().for_each(Waker::wake);
        if let Some(task) = task {
            self.route.bulkhead.interrupt_in_background(move || _ = task.interrupt());
        }
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        matches!(self.progress.lock().interest, Interest::Abandoned)
    }

    pub(crate) fn abandoned(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            let interest = &mut self.progress.lock().interest;
            let Interest::Wanted { streams, .. } = interest else { return Poll::Ready(()) };
            if !streams.iter().any(|known| known.will_wake(cx.waker())) {
                streams.push(cx.waker().clone());
            }
            Poll::Pending
        })
    }

    pub(crate) fn interrupt_when_abandoned(&self) {
        let mut progress = self.progress.lock();
        if let Interest::Wanted { task, .. } = &mut progress.interest {
            *task = task::interrupter();
        } else if let Some(this_task) = task::interrupter() {
            drop(progress);
            this_task.interrupt();
        }
    }
}
