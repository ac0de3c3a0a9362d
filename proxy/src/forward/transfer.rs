//! A request that an upstream has been sent, with the places that it holds until the upstream is done.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cofferdam_connector::reactor::{now, sleep, sleep_until};
use cofferdam_connector::server::ConnectionScope;
use cofferdam_connector::upstream::{Call, Error, ErrorKind, keep_alive};
use cofferdam_connector::{BUFFERED_BODY, BodyError};
use cofferdam_engine::bulkhead::Interrupt;
use cofferdam_engine::request::changes;
use cofferdam_pool::admission::{self, Ending};
use futures_lite::FutureExt;
use http::{StatusCode, response};

use super::headers;
use super::leaving::Leaving;
use super::login::Owner;
use super::places::{Lease, Places};
use super::stream::OpenStream;
use crate::balance::upstream::STALL;
use crate::spec::HoldStreams;

/// Most requests end within this time, and so never listen for a reload or a drain.
const QUICK: Duration = Duration::from_secs(1);

/// Why a request stops waiting for its upstream.
pub(crate) enum Stop {
    /// The connection is lost or useless.
    Upstream(Error),
    Timeout(ErrorKind),
    Interrupt(Interrupt),
    RequestBody(BodyError),
    ClientGone,
}

pub(crate) struct Transfer {
    pub(crate) call: Call,
    pub(crate) lease: Lease,
    /// `None` once a stream that is not held has left its pool.
    pub(crate) places: Option<Box<Places>>,
    pub(crate) descriptor: Option<admission::Lease>,
    pub(crate) stream: OpenStream,
    pub(crate) leaving: Leaving,
    /// What the response's head says, once it has come.
    pub(crate) response: Option<ResponseInfo>,
    /// Bytes of the response's body.
    pub(crate) received: usize,
    /// When bytes last moved, either way.
    pub(crate) last_moved: Instant,
    /// When the upstream was told that nobody waits for the response.
    pub(crate) abandoned_at: Option<Instant>,
    /// Whether it was given up for want of a response, and so most likely hangs.
    pub(crate) is_overdue: bool,
    broken_upload: Option<BodyError>,
    pub(crate) changes: changes::Listener,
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
    pub(crate) fn new(call: Call, lease: Lease, mut places: Box<Places>, leaving: Leaving) -> Self {
        lease.member().backend.state.record_request();
        Self {
            call,
            lease,
            descriptor: places.descriptor.take(),
            places: Some(places),
            stream: OpenStream::default(),
            leaving,
            response: None,
            received: 0,
            last_moved: now(),
            abandoned_at: None,
            is_overdue: false,
            broken_upload: None,
            changes: changes::Listener::default(),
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
            if head.is_ready() {
                return head;
            }
            self.listen_for_changes(cx);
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
                return Poll::Ready(chunk);
            }
            self.listen_for_changes(cx);
            if self.poll_client_given_up(cx).is_ready() {
                return Poll::Ready(Err(Stop::ClientGone));
            }
            let spec = &self.lease.upstreams.spec;
            // The client of a short response has had nothing yet.
            let (limit, kind) = if self.is_short() && spec.response_timeout < spec.read_timeout {
                (spec.response_timeout, ErrorKind::ResponseTimeout)
            } else {
                (spec.read_timeout, ErrorKind::ReadTimeout)
            };
            self.poll_stop(cx, limit, kind).map(Err)
        })
    }

    pub(crate) fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
        on_interim: impl FnMut(response::Parts),
    ) -> Poll<Result<response::Parts, Stop>> {
        self.check_upload()?;
        let head = self.call.poll_head_with(cx, on_interim);
        if !matches!(head, Poll::Ready(Ok(_))) {
            self.check_upload()?;
        }
        let head = ready!(head).map_err(Stop::Upstream)?;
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

    pub(crate) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Stop>> {
        self.check_upload()?;
        let chunk = self.call.poll_chunk(cx);
        if !matches!(chunk, Poll::Ready(Ok(_))) {
            self.check_upload()?;
        }
        let chunk = ready!(chunk).map_err(Stop::Upstream)?;
        // The end of the response says more than progress would.
        if let Some(chunk) = chunk.as_ref().filter(|_| self.call.remaining() != Some(0)) {
            (self.received, self.last_moved) = (self.received.saturating_add(chunk.len()), now());
            self.record_progress();
        }
        Poll::Ready(Ok(chunk))
    }

    /// Once the upload has broken off, the call must be dropped and so reset. Another poll would
    /// half-close it, which some servers take for the end of the body. A refusal may still be read.
    fn check_upload(&mut self) -> Result<(), Stop> {
        if let Some(error) = self.call.take_body_error()
            && self.response.is_none_or(|response| response.status.is_success())
        {
            self.broken_upload = Some(error);
        }
        self.broken_upload.clone().map_or(Ok(()), |error| Err(Stop::RequestBody(error)))
    }

    pub(crate) fn record_progress(&self) {
        self.lease.member().backend.state.record_heard();
        self.reset_clocks();
    }

    /// Tells the watchdog and the fences that the request is not hung.
    fn reset_clocks(&self) {
        if let Some(Places { pool, slot, .. }) = self.places.as_deref() {
            pool.progress();
            if let Some(slot) = slot {
                slot.progress();
            }
        }
    }

    fn listen_for_changes(&mut self, cx: &mut Context<'_>) {
        if sleep_until(self.lease.state.meta.at + QUICK).poll(cx).is_ready() {
            self.changes.listen(cx);
        }
    }

    /// Passes a client's leaving on. One that has only half-closed still reads its answer, so the
    /// wait goes on for as long as the request keeps its places anyway.
    fn poll_client_given_up(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_left = self.leaving.poll(cx);
        // Its answer may come during the wait, and must not count as served.
        if self.leaving.has_given_up() {
            self.lease.state.count_as_given_up();
        }
        ready!(has_left);
        if self.places.is_none() || self.lease.state.shared().draining.load(Relaxed) {
            return Poll::Ready(());
        }
        if self.abandoned_at.is_none() {
            self.abandon("holding the place of a request whose client has gone");
            self.lease.state.count_as_given_up();
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Tells the upstream, at the next poll, that nobody waits for the response.
    pub(crate) fn abandon(&mut self, activity: &'static str) {
        self.abandoned_at = Some(now());
        self.activity(activity);
        self.call.abandon();
    }

    fn poll_stop(&mut self, cx: &mut Context<'_>, limit: Duration, kind: ErrorKind) -> Poll<Stop> {
        if let Poll::Ready(interrupt) = self.poll_interrupt(cx) {
            return Poll::Ready(Stop::Interrupt(interrupt));
        }
        // Its client may still get an answer, but must not keep the new upstreams' places for that.
        let upstream = &self.lease.member().backend.state;
        if self.places.is_some()
            && upstream.removed.load(Relaxed)
            && sleep(STALL.saturating_sub(upstream.silence())).poll(cx).is_ready()
        {
            self.release(Ending::Expired);
        }
        let waiting_since = self.call.waiting_since();
        self.set_waiting_on_client(waiting_since.is_none());
        // The listener's limits bound a wait for the client's upload.
        let Some(since) = waiting_since else { return Poll::Pending };
        if since > self.last_moved {
            // The upstream has taken more of the upload. A frozen one's kernel does that too, for a while.
            self.last_moved = since;
            self.reset_clocks();
        }
        let left = limit.saturating_sub(now() - self.last_moved);
        sleep(left).poll(cx).map(|()| Stop::Timeout(kind))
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
        let switches = self.response.is_some_and(|it| it.status == StatusCode::SWITCHING_PROTOCOLS);
        match self.lease.upstreams.spec.hold_streams {
            // A script has its worker for as long as it runs.
            HoldStreams::ExceptEvents if self.lease.upstreams.spec.root.is_some() => true,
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
            Some(places) => {
                self.response.inspect(|it| self.lease.state.learn_route(it.status));
                self.stream = OpenStream::begin(*places);
            }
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
