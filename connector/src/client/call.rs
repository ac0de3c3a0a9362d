//! The caller's end of a call.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::Response;

use super::flag::Flag;
use super::{Error, ErrorKind};
use crate::Body;
use crate::blocking::{self, WaitingOn};

/// How a call ended.
#[derive(Debug)]
pub enum Outcome {
    /// The server answered, with any status.
    Completed(Response<Body>),
    /// There is no response.
    Failed(Error),
    /// [`CallHandle::cancel`] came first.
    Cancelled,
}

impl Outcome {
    /// Turns a cancellation into [`ErrorKind::Cancelled`].
    pub fn into_result(self) -> Result<Response<Body>, Error> {
        match self {
            Self::Completed(response) => Ok(response),
            Self::Failed(error) => Err(error),
            Self::Cancelled => Err(Error::new(ErrorKind::Cancelled).sent(true)),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Signals {
    pub(super) cancelled: Flag,
    pub(super) aborted: Flag,
    pub(super) settled: Flag,
}

/// Cancels a call from any thread. Dropping it does nothing.
#[derive(Clone, Debug)]
pub struct CallHandle(pub(super) Arc<Signals>);

impl CallHandle {
    /// Ends the call wherever it is. A body that is still arriving ends in an error.
    pub fn cancel(&self) {
        self.0.cancelled.set();
    }

    /// Like [`cancel`](Self::cancel), and also ends an
    /// [`abandon_hold`](super::ClientBuilder::abandon_hold).
    pub fn abort(&self) {
        self.0.aborted.set();
        self.cancel();
    }

    /// Waits until the call has its outcome and any
    /// [`abandon_hold`](super::ClientBuilder::abandon_hold) is over. Only one task may wait at a time.
    pub async fn settled(&self) {
        poll_fn(|cx| self.0.settled.poll(cx)).await;
    }
}

/// A call in flight: a future for any runtime, or a blocking [`wait`](Self::wait).
///
/// Dropping it before its response cancels the call.
#[derive(Debug)]
#[must_use = "dropping a call cancels it"]
pub struct Call {
    outcome: Option<oneshot::Receiver<Outcome>>,
    handle: CallHandle,
}

impl Call {
    pub(super) fn start(send: impl FnOnce(Box<dyn FnOnce(Outcome) + Send>) -> CallHandle) -> Self {
        let (sender, receiver) = oneshot::channel();
        let handle = send(Box::new(move |outcome| drop(sender.send(outcome))));
        Self { outcome: Some(receiver), handle }
    }

    pub(super) fn failed(error: Error) -> Self {
        Self::start(|reply| {
            reply(Outcome::Failed(error));
            let signals = Signals::default();
            signals.settled.set();
            CallHandle(signals.into())
        })
    }

    /// Blocks until the response's head. An interrupt of the calling task cancels the call.
    /// Never call it on a selector.
    pub fn wait(self) -> Result<Response<Body>, Error> {
        blocking::wait(WaitingOn::Upstream, self)
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Interrupted).sent(true)))
    }

    /// Returns a handle that cancels this call.
    pub fn handle(&self) -> CallHandle {
        self.handle.clone()
    }
}

impl Future for Call {
    type Output = Result<Response<Body>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let receiver = self.outcome.as_mut().expect("a call was polled after it ended");
        let outcome = ready!(Pin::new(receiver).poll(cx)).expect("every job replies");
        self.outcome = None;
        Poll::Ready(outcome.into_result())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.outcome.is_some() {
            self.handle.cancel();
        }
    }
}
