//! A request that an upstream has been sent, with the places that it holds until the upstream is done.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cofferdam_connector::reactor::{now, sleep};
use cofferdam_connector::server::{ConnectionScope, Hangup};
use cofferdam_connector::upstream::{Call, Error, ErrorKind, keep_alive};
use cofferdam_connector::{BUFFERED_BODY, BodyError};
use cofferdam_engine::bulkhead::{Interrupt, PlaceGuard};
use cofferdam_engine::request::RequestState;
use cofferdam_pool::admission::{Ending, Place};
use futures_lite::FutureExt;
use http::{StatusCode, response};

use super::headers;
use super::login::Owner;
use super::stream::OpenStream;
use crate::balance::slot::Slot;
use crate::balance::upstream::RECHECK;
use crate::pool::{PoolUpstream, PoolUpstreams};
use crate::spec::HoldStreams;

/// How often a request that waits for its answer looks whether its upstream has been removed.
const REMOVAL_CHECK: Duration = Duration::from_secs(1);

/// How often a request looks whether its upload has ended. Over HTTP/2, that wakes nobody.
const UPLOAD_CHECK: Duration = Duration::from_millis(250);

/// All that a request holds while an upstream works on it.
pub(crate) struct Places {
    pub(crate) slot: Option<Slot>,
    /// Its upstream's part of the pool.
    pub(crate) share: Option<Place>,
    pub(crate) pool: PlaceGuard,
}

impl Places {
    /// The pool's place goes last, so that the request that gets it finds the others free.
    pub(crate) fn finish(self, ending: Ending) {
        if let Some(slot) = self.slot {
            slot.finish(ending);
        }
        drop(self.share);
        self.pool.finish(ending);
    }
}

/// Why a request stops waiting for its upstream.
pub(crate) enum Stop {
    /// The connection is lost or useless.
    Upstream(Error),
    Timeout(ErrorKind),
    Interrupt(Interrupt),
    RequestBody(BodyError),
    ClientGone,
}

/// Where a request has gone, and for whom.
pub(crate) struct Lease {
    pub(crate) upstreams: Arc<PoolUpstreams>,
    pub(crate) index: usize,
    pub(crate) state: Arc<RequestState>,
    owner: Owner,
}

impl Lease {
    pub(crate) fn new(
        upstreams: &Arc<PoolUpstreams>,
        index: usize,
        state: &Arc<RequestState>,
        owner: Owner,
    ) -> Self {
        upstreams.leased.fetch_add(1, Relaxed);
        Self { upstreams: Arc::clone(upstreams), index, state: Arc::clone(state), owner }
    }

    pub(crate) fn member(&self) -> &PoolUpstream {
        &self.upstreams.members[self.index]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.upstreams.leased.fetch_sub(1, Relaxed);
    }
}

pub(crate) struct Transfer {
    pub(crate) call: Call,
    pub(crate) lease: Lease,
    /// `None` once a stream that is not held has left its pool.
    pub(crate) places: Option<Places>,
    pub(crate) stream: OpenStream,
    hangup: Hangup,
    /// What the response's head says, once it has come.
    pub(crate) response: Option<ResponseInfo>,
    pub(crate) has_body_begun: bool,
    /// When bytes last moved, either way.
    pub(crate) last_moved: Instant,
    /// Since when nobody has waited for the response.
    pub(crate) abandoned_at: Option<Instant>,
    waits_on_client: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct ResponseInfo {
    status: StatusCode,
    idle_timeout: Duration,
    is_event_stream: bool,
    is_short: bool,
}

impl Transfer {
    pub(crate) fn new(call: Call, lease: Lease, places: Places, hangup: Hangup) -> Self {
        lease.member().backend.state.record_request();
        Self {
            call,
            lease,
            places: Some(places),
            stream: OpenStream::default(),
            hangup,
            response: None,
            has_body_begun: false,
            last_moved: now(),
            abandoned_at: None,
            waits_on_client: false,
        }
    }

    /// Interim responses go to `client` as they come.
    pub(crate) fn head(
        &mut self,
        client: &ConnectionScope,
    ) -> impl Future<Output = Result<response::Parts, Stop>> {
        poll_fn(|cx| {
            let head = self.poll_head(cx, |interim| client.send_interim(interim));
            if !matches!(head, Poll::Ready(Ok(_)))
                && let Some(error) = self.call.take_body_error()
            {
                return Poll::Ready(Err(Stop::RequestBody(error)));
            }
            if head.is_ready() {
                return head.map_err(Stop::Upstream);
            }
            if self.poll_client_given_up(cx).is_ready() {
                return Poll::Ready(Err(Stop::ClientGone));
            }
            let limit = self.lease.upstreams.spec.response_timeout;
            self.poll_stop(cx, limit, ErrorKind::ResponseTimeout).map(Err)
        })
    }

    pub(crate) fn chunk(&mut self) -> impl Future<Output = Result<Option<Bytes>, Stop>> {
        poll_fn(|cx| {
            if let Poll::Ready(chunk) = self.poll_chunk(cx) {
                return Poll::Ready(chunk.map_err(Stop::Upstream));
            }
            // Any other response may be read by a client that has only half-closed.
            if self.is_event_stream() && self.hangup.poll(cx).is_ready() {
                return Poll::Ready(Err(Stop::ClientGone));
            }
            let limit = self.lease.upstreams.spec.read_timeout;
            self.poll_stop(cx, limit, ErrorKind::ReadTimeout).map(Err)
        })
    }

    pub(crate) fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
        on_interim: impl FnMut(response::Parts),
    ) -> Poll<Result<response::Parts, Error>> {
        let head = ready!(self.call.poll_head_with(cx, on_interim))?;
        let limit = self.lease.upstreams.spec.idle_timeout;
        self.response = Some(ResponseInfo {
            status: head.status,
            idle_timeout: keep_alive(&head).map_or(limit, |hint| hint.min(limit)),
            is_event_stream: headers::is_event_stream(&head.headers),
            is_short: self.call.remaining().is_some_and(|length| length <= BUFFERED_BODY as u64),
        });
        self.last_moved = now();
        self.lease.member().backend.state.record_heard();
        Poll::Ready(Ok(head))
    }

    pub(crate) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let chunk = ready!(self.call.poll_chunk(cx))?;
        // The end of the response says more than progress would.
        if chunk.is_some() && self.call.remaining() != Some(0) {
            (self.has_body_begun, self.last_moved) = (true, now());
            self.record_progress();
        }
        Poll::Ready(Ok(chunk))
    }

    pub(crate) fn record_progress(&self) {
        self.lease.member().backend.state.record_heard();
        self.reset_clocks();
    }

    /// Tells the watchdog and the fences that the request is not hung.
    fn reset_clocks(&self) {
        if let Some(Places { pool, slot, .. }) = &self.places {
            pool.progress();
            if let Some(slot) = slot {
                slot.progress();
            }
        }
    }

    /// A client that has only half-closed still reads its answer, so the wait goes on for a while.
    fn poll_client_given_up(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.hangup.poll(cx));
        if self.abandoned_at.is_none() {
            self.abandoned_at = Some(now());
            self.activity("holding the place of a request whose client has gone");
        }
        if self.lease.state.shared().draining.load(Relaxed) {
            return Poll::Ready(());
        }
        self.poll_hold_over(cx)
    }

    /// Ready once an abandoned request may no longer keep its places.
    pub(crate) fn poll_hold_over(&self, cx: &mut Context<'_>) -> Poll<()> {
        let held_for = self.abandoned_at.map_or(Duration::ZERO, |since| now() - since);
        let left = self.lease.upstreams.spec.abandon_hold.saturating_sub(held_for);
        if self.lease.member().backend.state.removed.load(Relaxed) {
            return Poll::Ready(());
        }
        sleep(left.min(RECHECK)).poll(cx)
    }

    fn poll_stop(&mut self, cx: &mut Context<'_>, limit: Duration, kind: ErrorKind) -> Poll<Stop> {
        if let Poll::Ready(interrupt) = self.poll_interrupt(cx) {
            return Poll::Ready(Stop::Interrupt(interrupt));
        }
        // Its client may still get an answer, but must not keep the new upstreams' places for that.
        let upstream = &self.lease.member().backend.state;
        if upstream.removed.load(Relaxed) && upstream.is_stalled() {
            self.release(Ending::Expired);
        }
        let waiting_since = self.call.waiting_since();
        self.set_waiting_on_client(waiting_since.is_none());
        let Some(since) = waiting_since else {
            // The listener's limits bound a wait for the client's upload, so this only sets an alarm.
            _ = sleep(UPLOAD_CHECK).poll(cx);
            return Poll::Pending;
        };
        if since > self.last_moved {
            // The upstream has taken more of the upload. A frozen one's kernel does that too, for a while.
            self.last_moved = since;
            self.reset_clocks();
        }
        let left = limit.saturating_sub(now() - self.last_moved);
        sleep(left.min(REMOVAL_CHECK)).poll(cx).map(|()| Stop::Timeout(kind))
    }

    pub(crate) fn poll_interrupt(&self, cx: &Context<'_>) -> Poll<Interrupt> {
        match &self.places {
            Some(places) => places.pool.poll_interrupt(cx),
            None => self.stream.poll_evicted(cx).map(|()| Interrupt::Release),
        }
    }

    pub(crate) fn set_waiting_on_client(&mut self, waiting: bool) {
        if std::mem::replace(&mut self.waits_on_client, waiting) != waiting
            && let Some(places) = &self.places
        {
            places.pool.set_waiting_on_client(waiting);
        }
    }

    pub(crate) fn activity(&self, label: &'static str) {
        if let Some(places) = &self.places {
            places.pool.activity(label);
        }
    }

    pub(crate) fn is_event_stream(&self) -> bool {
        self.response.is_some_and(|response| response.is_event_stream)
    }

    /// Returns whether the response announces so short a body that it is not streamed.
    pub(crate) fn is_short(&self) -> bool {
        self.response.is_some_and(|response| response.is_short)
    }

    /// Returns whether the response keeps its places while it streams.
    pub(crate) fn holds_stream(&self) -> bool {
        let has_workers = self.lease.member().backend.state.workers().is_some();
        let default = if has_workers { HoldStreams::ExceptEvents } else { HoldStreams::None };
        let switches = self.response.is_some_and(|it| it.status == StatusCode::SWITCHING_PROTOCOLS);
        match self.lease.upstreams.spec.hold_streams.unwrap_or(default) {
            HoldStreams::ExceptEvents => !self.is_event_stream() && !switches,
            HoldStreams::All => true,
            HoldStreams::None => false,
        }
    }

    /// Returns how the request has ended, if the upstream is done with it now.
    pub(crate) fn ending(&self) -> Ending {
        Ending::of(self.response.map(|it| it.status.as_u16()), self.abandoned_at.is_some())
    }

    /// Gives back the places of a streamed response that does not keep them.
    pub(crate) fn leave_places(&mut self) {
        let switches = self.response.is_some_and(|it| it.status == StatusCode::SWITCHING_PROTOCOLS);
        let is_endless = self.is_event_stream() || switches;
        let ending = self.ending();
        match self.places.take_if(|_| is_endless && ending == Ending::Answered) {
            Some(places) => self.stream = OpenStream::begin(places),
            None => self.release(ending),
        }
    }

    pub(crate) fn release(&mut self, ending: Ending) {
        if let Some(places) = self.places.take() {
            places.finish(ending);
        }
    }

    /// Keeps the connection for the next request if it can take one, and gives the places back.
    pub(crate) fn complete(self) {
        let (ending, member) = (self.ending(), self.lease.member());
        let idle_timeout = self.response.map(|it| it.idle_timeout).filter(|it| !it.is_zero());
        if let Some((connection, idle_timeout)) = self.call.into_connection().zip(idle_timeout) {
            match &self.lease.owner {
                Owner::Pool => member.idle.put(connection, idle_timeout),
                Owner::Client(client) => client.keep(&member.backend.state, connection),
                Owner::Nobody => {}
            }
        }
        if let Some(places) = self.places {
            places.finish(ending);
        }
    }
}
