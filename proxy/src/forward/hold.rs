//! Keeps a request's places after nobody waits for it, because its upstream still works on it.

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, spawn_local};
use cofferdam_connector::server::Answer;
use cofferdam_engine::bulkhead::Interrupt;
use cofferdam_pool::admission::Ending;
use http::StatusCode;

use super::failure;
use super::transfer::{Stop, Transfer};
use crate::balance::Failure;

/// A shorter gap may lie between bytes that an upstream wrote before it hung.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// An upstream that sends this much, or for this long, without a pause is writing, and not hung.
const LARGEST_BURST: usize = 8 << 20;
const LONGEST_BURST: Duration = Duration::from_secs(1);

/// Owns a transfer. However it is dropped, the places stay taken until the upstream is done.
pub(crate) struct TransferGuard(Option<Box<Transfer>>);

impl TransferGuard {
    pub(crate) fn new(transfer: Transfer) -> Self {
        Self(Some(Box::new(transfer)))
    }

    /// For a request that the upstream is done with.
    pub(crate) fn into_inner(mut self) -> Transfer {
        *self.0.take().expect("only dropping the guard takes the transfer")
    }

    /// Stops waiting, and returns the answer for a client that has had none.
    pub(crate) fn give_up(mut self, stop: Stop) -> Answer {
        let (state, member) = (&self.lease.state, self.lease.member());
        let before_head = self.response.is_none().then_some(Failure::Silent);
        let broke_off = if self.response.is_some() { "the response broke off: " } else { "" };
        match stop {
            Stop::Upstream(error) => {
                failure::record(state, member, before_head, &format_args!("{broke_off}{error}"));
                self.release(Ending::Failed);
                return failure::answer(StatusCode::BAD_GATEWAY);
            }
            Stop::RequestBody(error) => return state.refuse_body(&error),
            Stop::Timeout(kind) => {
                failure::record(state, member, before_head, &format_args!("{broke_off}{kind}"));
                if self.response.is_none() {
                    // The whole connection may be dead, and nothing else would show it.
                    self.call.retire_connection();
                }
            }
            Stop::Interrupt(interrupt) => {
                failure::record(state, member, None, &"it was interrupted");
                if interrupt == Interrupt::Release {
                    self.release(Ending::Expired);
                }
            }
            Stop::ClientGone => {}
        }
        failure::answer(StatusCode::GATEWAY_TIMEOUT)
    }
}

impl Deref for TransferGuard {
    type Target = Transfer;

    fn deref(&self) -> &Transfer {
        self.0.as_ref().expect("only dropping the guard takes the transfer")
    }
}

impl DerefMut for TransferGuard {
    fn deref_mut(&mut self) -> &mut Transfer {
        self.0.as_mut().expect("only dropping the guard takes the transfer")
    }
}

impl Drop for TransferGuard {
    fn drop(&mut self) {
        if let Some(transfer) = self.0.take().filter(|transfer| transfer.places.is_some()) {
            spawn_local(
                Hold { transfer, burst_size: 0, burst_start: None, silent_since: None }.run(),
            );
        }
    }
}

/// Waits until the upstream's response has ended, it has closed, or it shows that it is writing.
/// A writer notices that its connection has been closed. A silent upstream would not.
struct Hold {
    transfer: Box<Transfer>,
    /// The bytes of the body that the hold has read. The upstream may have hung after writing them.
    burst_size: usize,
    burst_start: Option<Instant>,
    /// When the last bytes of the body came, if there have been none to read since.
    silent_since: Option<Instant>,
}

impl Hold {
    async fn run(mut self) {
        if self.transfer.abandoned_at.is_none() {
            self.transfer.abandoned_at = Some(now());
            self.transfer
                .activity("holding the place of a request that its upstream has not finished");
        }
        self.transfer.set_waiting_on_client(false);
        if poll_fn(|cx| self.poll_expired(cx)).await {
            self.transfer.release(Ending::Expired);
        } else {
            self.transfer.complete();
        }
    }

    /// Ready with false if the upstream is done, and with true if the hold ends before that.
    fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        if self.poll_done(cx).is_ready() {
            return Poll::Ready(false);
        }
        if self.transfer.has_body_begun {
            self.silent_since = Some(self.transfer.last_moved);
        }
        // The watchdog's interrupt would not free the upstream's thread. An operator may know better.
        if self.transfer.poll_interrupt(cx) == Poll::Ready(Interrupt::Release) {
            return Poll::Ready(true);
        }
        self.transfer.poll_hold_over(cx).map(|()| true)
    }

    fn poll_done(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.transfer.response.is_none() {
            let head = ready!(self.transfer.poll_head(cx, drop));
            if head.is_err() || !(self.transfer.is_short() || self.transfer.holds_stream()) {
                return Poll::Ready(());
            }
        }
        while let Ok(Some(chunk)) = ready!(self.transfer.poll_chunk(cx)) {
            if self.shows_writing(chunk.len()) {
                break;
            }
        }
        Poll::Ready(())
    }

    /// Counts `count` more bytes, and returns whether they are too late or too many to be old ones.
    fn shows_writing(&mut self, count: usize) -> bool {
        self.burst_size += count;
        let burst_start = *self.burst_start.get_or_insert(now());
        let has_paused =
            self.silent_since.take().is_some_and(|since| now() - since >= SHORTEST_PAUSE);
        has_paused || self.burst_size > LARGEST_BURST || now() - burst_start > LONGEST_BURST
    }
}
