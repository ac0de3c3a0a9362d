//! Tells a client that has left from one that has only half-closed, as far as that can be done.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep_until};
use cofferdam_connector::server::{Hangup, grpc};
use cofferdam_pool::admission::Ending;
use futures_lite::FutureExt;
use http::request;

/// Many upstreams drop a request when they are told, so a half-closed client gets this long first.
const HALF_CLOSE_WAIT: Duration = Duration::from_millis(250);

/// It watches for an orderly close. A reset drops the request's future or its response's body.
pub(crate) struct Leaving {
    hangup: Hangup,
    closed_at: Option<Instant>,
    /// When its request had arrived whole, if that is known.
    asked_at: Option<Instant>,
    /// From when on a client that leaves has given up. Before that it has merely had enough.
    patience: Duration,
}

impl Leaving {
    pub(crate) fn new(hangup: Hangup, head: &request::Parts, asked_at: Option<Instant>) -> Self {
        // Only a gRPC call says how long it would wait. Its clock started before ours.
        let of_call = || grpc::timeout(&head.headers).map_or(Duration::MAX, |it| it / 4 * 3);
        let patience = if grpc::is_call(head) { of_call() } else { Duration::ZERO };
        Self { hangup, closed_at: None, asked_at, patience }
    }

    /// Judges a request that was reset unanswered, because its client left after it had `waited`.
    pub(crate) fn ending(&self, waited: Duration) -> Ending {
        if waited < self.patience { Ending::Cancelled } else { Ending::Expired }
    }

    /// Ready once the client counts as gone.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.hangup.poll(cx));
        sleep_until(*self.closed_at.get_or_insert(now()) + HALF_CLOSE_WAIT).poll(cx)
    }

    /// Whether it closed too long after its request for that to be a half-close.
    pub(crate) fn has_given_up(&self) -> bool {
        self.closed_at
            .zip(self.asked_at)
            .is_some_and(|(closed, asked)| closed >= asked + HALF_CLOSE_WAIT)
    }

    /// A client that has gone answers any bytes with a reset, so from then on its close says nothing.
    pub(crate) fn record_write(&mut self) {
        if self.closed_at.is_some() {
            self.hangup = Hangup::never();
        }
    }
}
