//! One connection: frames come in while there is room, and answers go out in their order.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_lite::AsyncWrite;

use super::pending_frame::PendingFrame;
use super::reader::FrameReader;
use super::unfinished::PartialFrame;
use super::{BadFrame, Tcp};
use crate::BUFFERED_BODY;
use crate::reactor::{LocalFuture, after, now};
use crate::server::answer::DeliveryReporter;
use crate::server::connection::IdleEvent;
use crate::server::{Connection, Protocol};
use crate::throttle::warn_throttled;

/// More than a socket's receive buffer holds, so that only a client that goes on sending reaches it.
const MAX_READ_AT_DRAIN: usize = 8 << 20;

impl Protocol for Tcp {
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(Session::new(self, connection).serve())
    }
}

struct Session {
    tcp: Arc<Tcp>,
    connection: Connection,
    reader: FrameReader,
    unfinished: Option<PartialFrame>,
    accept_limit: AcceptLimit,
    pending: VecDeque<PendingFrame>,
    output: Vec<u8>,
    sent: usize,
    /// The reporters of the answers in `output`.
    reporters: Vec<DeliveryReporter>,
}

/// Which frames are still taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AcceptLimit {
    All,
    /// Those that begin within this many bytes. A drain leaves what had arrived when it began.
    Within(usize),
}

const NO_MORE: AcceptLimit = AcceptLimit::Within(0);

impl Session {
    fn new(tcp: Arc<Tcp>, connection: Connection) -> Self {
        Self {
            tcp,
            connection,
            reader: FrameReader::default(),
            unfinished: None,
            accept_limit: AcceptLimit::All,
            pending: VecDeque::new(),
            output: Vec::new(),
            sent: 0,
            reporters: Vec::new(),
        }
    }

    async fn serve(mut self) {
        while self.accept_limit != NO_MORE && self.await_input().await {
            if poll_fn(|cx| self.poll_busy(cx)).await.is_err() {
                return;
            }
        }
        let still_sending = self.accept_limit == NO_MORE;
        Box::pin(self.connection.finish(still_sending)).await;
    }

    /// Returns whether input came.
    async fn await_input(&mut self) -> bool {
        let mut idle = self.connection.begin_idle();
        loop {
            match poll_fn(|cx| self.connection.poll_idle(cx, &mut idle)).await {
                IdleEvent::Bytes => return true,
                IdleEvent::Quiet => {
                    self.pending = VecDeque::new();
                    self.output = Vec::new();
                    self.reporters = Vec::new();
                }
                IdleEvent::End => return false,
            }
        }
    }

    /// Ready when no frame is arriving, being handled or being answered.
    fn poll_busy(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_drain(cx);
        loop {
            self.take_frames(cx);
            for frame in &mut self.pending {
                frame.advance(cx);
            }
            ready!(self.poll_send(cx))?;
            if !self.encode_answers() {
                break;
            }
        }
        if !self.pending.is_empty() {
            let broken = self.connection.wire.readiness().poll_broken(cx);
            return broken.map(|()| Err(io::ErrorKind::ConnectionReset.into()));
        }
        if self.accept_limit == NO_MORE || self.connection.wire.input.is_empty() {
            return Poll::Ready(Ok(()));
        }
        // Half a frame is no reason to keep a connection when the listener is full.
        self.connection.slot.set_idle();
        Poll::Pending
    }

    /// The protocol cannot ask a client to stop, so a drain answers only what has already arrived.
    fn check_drain(&mut self, cx: &mut Context<'_>) {
        if self.accept_limit == AcceptLimit::All && self.connection.is_draining() {
            let wire = &mut self.connection.wire;
            while wire.input.len() < MAX_READ_AT_DRAIN && wire.fill_now(cx) {}
            self.accept_limit = AcceptLimit::Within(wire.input.len());
        }
    }

    fn take_frames(&mut self, cx: &mut Context<'_>) {
        while self.accept_limit != NO_MORE
            && self.pending.len() < self.tcp.framing.max_in_flight().max(1)
        {
            match self.poll_frame(cx) {
                Poll::Pending => return,
                Poll::Ready(Ok(Some(frame))) => self.start(frame),
                Poll::Ready(Ok(None)) => self.accept_limit = NO_MORE,
                Poll::Ready(Err(cause)) => {
                    let client = self.connection.peer.remote;
                    warn_throttled!(%client, %cause, "closed a TCP connection");
                    (self.accept_limit, self.unfinished) = (NO_MORE, None);
                    self.connection.wire.input = BytesMut::new();
                }
            }
        }
    }

    fn start(&mut self, frame: Bytes) {
        if let AcceptLimit::Within(left) = &mut self.accept_limit {
            *left = left.saturating_sub(frame.len());
        }
        self.unfinished = None;
        self.connection.slot.set_busy();
        self.pending.push_back(PendingFrame::start(&self.tcp, &self.connection, frame));
    }

    /// `None` is the end of the input.
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, BadFrame>> {
        let wire = &mut self.connection.wire;
        if ready!(wire.poll_input(cx)).is_err() || wire.input.is_empty() {
            return Poll::Ready(Ok(None));
        }
        loop {
            let input = &mut self.connection.wire.input;
            if let Some(frame) = self.reader.split(&*self.tcp.framing, input)? {
                return Poll::Ready(Ok(Some(frame)));
            }
            ready!(self.poll_rest_of_frame(cx))?;
        }
    }

    fn poll_rest_of_frame(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BadFrame>> {
        let unfinished =
            self.unfinished.get_or_insert_with(|| PartialFrame::new(&self.connection.settings));
        unfinished.update(&self.connection.wire.input)?;
        match self.connection.poll_more(cx, after(now(), Duration::MAX)) {
            Poll::Ready(more) => {
                Poll::Ready(more.map_err(|_| BadFrame::new("the input ended within a frame")))
            }
            Poll::Pending => unfinished.poll_too_slow().map(Err),
        }
    }

    /// Ready when all output has left.
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.output.len() {
            let unsent = &self.output[self.sent..];
            self.sent += ready!(Pin::new(&mut self.connection).poll_write(cx, unsent))?;
        }
        ready!(Pin::new(&mut self.connection).poll_flush(cx))?;
        self.sent = 0;
        self.output.clear();
        for reporter in &mut self.reporters {
            reporter.delivery.complete = true;
        }
        self.reporters.clear();
        Poll::Ready(Ok(()))
    }

    /// Moves the answers that are next in order to `output`. Returns whether there were any.
    fn encode_answers(&mut self) -> bool {
        while self.output.len() < BUFFERED_BODY
            && let Some(frame) = self.pending.front_mut()
            && let Some(reporter) = frame.encode(&*self.tcp.framing, &mut self.output)
        {
            self.reporters.push(reporter);
            self.pending.pop_front();
        }
        !self.reporters.is_empty()
    }
}
