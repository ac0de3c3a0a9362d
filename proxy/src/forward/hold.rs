//! Keeps a request's places after nobody waits for it, because its upstream still works on it.

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, spawn_local, timeout};
use cofferdam_connector::server::Answer;
use cofferdam_connector::upstream::ErrorKind;
use cofferdam_engine::bulkhead::Interrupt;
use cofferdam_pool::admission::Ending;
use http::StatusCode;

use super::failure;
use super::places::Places;
use super::transfer::{Stop, Transfer};
use crate::balance::Failure;
use crate::balance::upstream::UpstreamState;

/// A shorter gap may lie between bytes that an upstream wrote before it hung.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// An upstream that sends this much, or for this long, without a pause is writing, and not hung.
const LARGEST_BURST: usize = 8 << 20;
const LONGEST_BURST: Duration = Duration::from_secs(1);
/// So is one that has sent this much of a body whose length it knows, and which is thus at hand.
const LARGEST_BEGINNING: usize = 128 << 10;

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
        let is_abandoned = self.abandoned_at.is_some();
        match stop {
            // It was told to stop, so that is no failure.
            Stop::Upstream(_) if is_abandoned => return failure::client_gone(),
            Stop::ClientGone => return failure::client_gone(),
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
        }
        self.is_overdue = self.response.is_none();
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

/// Tells the upstream that the client has gone. A threaded one does not notice, so it then waits
/// until the response has ended, the upstream has closed, or it shows that it is writing. A writer
/// notices that its connection has been closed.
struct Hold {
    transfer: Box<Transfer>,
    /// The bytes of the body that the hold has read. The upstream may have hung after writing them.
    burst_size: usize,
    burst_start: Option<Instant>,
    /// When the last bytes of the body came, if there have been none to read since.
    silent_since: Option<Instant>,
}

/// Why a hold ends.
enum End {
    /// The upstream is done, or will be at its next write.
    Done,
    /// The request had to be reset, so nothing will show when the upstream is done.
    Reset {
        awaited_client: bool,
    },
    Released,
}

impl Hold {
    async fn run(mut self) {
        if self.transfer.abandoned_at.is_none() {
            self.transfer
                .abandon("holding the place of a request that its upstream has not finished");
        }
        self.transfer.set_waiting_on_client(false);
        let end = poll_fn(|cx| self.poll_end(cx)).await;
        let mut transfer = *self.transfer;
        match end {
            End::Done => transfer.complete(),
            End::Released => transfer.release(Ending::Expired),
            End::Reset { .. } if transfer.is_overdue => hold_unseen(transfer).await,
            // Streams end in this way every day, and so do uploads. That says nothing of a hang.
            End::Reset { awaited_client } if awaited_client || transfer.response.is_some() => {
                transfer.complete()
            }
            End::Reset { .. } => {
                transfer.release(transfer.leaving.ending(now() - transfer.lease.state.meta.at));
            }
        }
    }

    fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        match self.poll_done(cx) {
            Poll::Ready(Err(Stop::RequestBody(_))) => {
                return Poll::Ready(End::Reset { awaited_client: true });
            }
            Poll::Ready(Err(Stop::Upstream(error))) if error.kind() == ErrorKind::Cancelled => {
                let awaited_client = self.transfer.call.waiting_since().is_none();
                return Poll::Ready(End::Reset { awaited_client });
            }
            Poll::Ready(_) => return Poll::Ready(End::Done),
            Poll::Pending => {}
        }
        if self.transfer.received > 0 {
            self.silent_since = Some(self.transfer.last_moved);
        }
        self.transfer.changes.listen(cx);
        let Transfer { places, lease, .. } = &*self.transfer;
        poll_released(places.as_deref(), &lease.member().backend.state, cx).map(|()| End::Released)
    }

    fn poll_done(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Stop>> {
        if self.transfer.response.is_none() {
            ready!(self.transfer.poll_head(cx, drop))?;
            if !(self.transfer.is_short() || self.transfer.holds_stream()) {
                return Poll::Ready(Ok(()));
            }
        }
        while let Some(chunk) = ready!(self.transfer.poll_chunk(cx))? {
            if self.shows_writing(chunk.len()) {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Counts `count` more bytes, and returns whether they are too late or too many to be old ones.
    fn shows_writing(&mut self, count: usize) -> bool {
        self.burst_size += count;
        let burst_start = *self.burst_start.get_or_insert(now());
        let has_paused =
            self.silent_since.take().is_some_and(|since| now() - since >= SHORTEST_PAUSE);
        has_paused
            || self.burst_size > LARGEST_BURST
            || now() - burst_start > LONGEST_BURST
            || self.transfer.call.remaining().is_some()
                && self.transfer.received > LARGEST_BEGINNING
    }
}

/// Resets a request that most likely hangs, and keeps its places for `abandon-hold`.
async fn hold_unseen(mut transfer: Transfer) {
    let (places, limit) = (transfer.places.take(), transfer.lease.upstreams.spec.abandon_hold);
    let upstream = Arc::clone(&transfer.lease.member().backend.state);
    let mut changes = std::mem::take(&mut transfer.changes);
    drop(transfer);
    let released = poll_fn(|cx| {
        changes.listen(cx);
        poll_released(places.as_deref(), &upstream, cx)
    });
    timeout(limit, released).await;
    if let Some(places) = places {
        places.finish(Ending::Expired);
    }
}

/// The watchdog's interrupt would not free the upstream's thread. An operator may know better.
fn poll_released(places: Option<&Places>, upstream: &UpstreamState, cx: &Context<'_>) -> Poll<()> {
    let is_released = |it: &Places| it.pool.poll_interrupt(cx) == Poll::Ready(Interrupt::Release);
    let is_over = places.is_none_or(is_released) || upstream.removed.load(Relaxed);
    if is_over { Poll::Ready(()) } else { Poll::Pending }
}
