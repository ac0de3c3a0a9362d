//! Tells a client that has left from one that has only half-closed, as far as that can be done.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep_until};
use cofferdam_connector::server::Hangup;
use futures_lite::FutureExt;

/// Many upstreams drop a request when they are told, so a half-closed client gets this long first.
const HALF_CLOSE_WAIT: Duration = Duration::from_millis(250);

/// It watches for an orderly close. A reset drops the request's future or its response's body.
pub(crate) struct Leaving {
    hangup: Hangup,
    closed_at: Option<Instant>,
}

impl Leaving {
    pub(crate) fn new(hangup: Hangup) -> Self {
        Self { hangup, closed_at: None }
    }

    /// Ready once the client counts as gone.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.hangup.poll(cx));
        sleep_until(*self.closed_at.get_or_insert(now()) + HALF_CLOSE_WAIT).poll(cx)
    }

    /// A client that has gone answers any bytes with a reset, so from then on its close says nothing.
    pub(crate) fn record_write(&mut self) {
        if self.closed_at.is_some() {
            self.hangup = Hangup::never();
        }
    }
}
