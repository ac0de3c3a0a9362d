//! An accepted connection, and the steps that every protocol takes with one.

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{fmt, io};

use bytes::BytesMut;
use futures_lite::{AsyncRead, AsyncWrite, AsyncWriteExt, FutureExt};

use super::limits::ConnectionLimits;
use super::registry::{Command, ConnectionSlot};
use super::scope::{Locals, Transport};
use super::{ConnectionScope, Peer};
use crate::net::{BufferedStream, Stream};
use crate::reactor::{LocalFuture, after, now, poll_deadline, timeout};

/// The most bytes in one read.
pub(super) const READ_SIZE: usize = 16_000;
/// After this much quiet, a connection gives up its buffers.
const SHED_AFTER: Duration = Duration::from_millis(100);
/// A drain closes a connection only after this much quiet. A busier client may be about to send, and
/// is better told with its next answer.
const DRAIN_AFTER: Duration = Duration::from_millis(250);
/// Bounds on discarding input after an early answer: between packets, and in all.
const LINGER_PAUSE: Duration = Duration::from_secs(2);
pub(super) const LINGER_TOTAL: Duration = Duration::from_secs(30);

/// What a listener speaks.
pub trait Protocol: Send + Sync + 'static {
    /// Serves one connection, on its selector.
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()>;

    /// Returns the names that a TLS handshake offers, best first.
    fn alpn(&self) -> &'static [&'static [u8]] {
        &[]
    }
}

impl<F, S> Protocol for F
where
    F: Fn(Connection) -> S + Send + Sync + 'static,
    S: Future<Output = ()> + 'static,
{
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(self(connection))
    }
}

/// An accepted connection, past its TLS handshake. Writes fail once the peer reads too slowly.
pub struct Connection {
    pub(crate) wire: BufferedStream,
    pub(crate) slot: ConnectionSlot,
    pub(crate) settings: Arc<ConnectionLimits>,
    pub(crate) peer: Peer,
    pub(crate) locals: Rc<Locals>,
    /// Whether the peer is a gateway that says when it has read a long response.
    pub(crate) peer_confirms: bool,
}

/// How a wait for the next message ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum IdleEvent {
    Bytes,
    /// It has been quiet for a moment: a good time to free memory, and then to wait on.
    Quiet,
    /// The peer closed, the idle time passed, or the listener wants the connection closed.
    End,
}

/// A wait between two messages.
pub(crate) struct Idle {
    since: Instant,
    is_quiet: bool,
}

impl Connection {
    pub(crate) fn new(
        stream: Stream,
        peer: Peer,
        socket_peer: IpAddr,
        slot: ConnectionSlot,
        settings: Arc<ConnectionLimits>,
    ) -> Self {
        let peer = Peer { secure: stream.is_secure(), ..peer };
        Self {
            wire: BufferedStream::new(stream, settings.limits.min_rate()).with_read_size(READ_SIZE),
            slot,
            settings,
            locals: Locals::new(socket_peer),
            peer_confirms: false,
            peer,
        }
    }

    pub(crate) fn scope(&self, transport: Transport) -> ConnectionScope {
        ConnectionScope::new(&self.locals, transport)
    }

    /// Returns the two ends.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// Returns whether the listener wants this connection to finish what it does and close.
    ///
    /// The connection's task is woken when that becomes true.
    pub fn is_draining(&self) -> bool {
        self.slot.command() >= Command::Drain
    }

    /// Begins a wait between messages, during which the connection may be evicted.
    pub(crate) fn begin_idle(&self) -> Idle {
        self.slot.set_idle();
        self.slot.arriving_from.set(None);
        Idle { since: now(), is_quiet: false }
    }

    /// Waits for the first bytes of the next message.
    pub(crate) fn poll_idle(&mut self, cx: &mut Context<'_>, idle: &mut Idle) -> Poll<IdleEvent> {
        if self.wire.poll_input(cx).is_ready() {
            return Poll::Ready(if self.wire.input.is_empty() {
                IdleEvent::End
            } else {
                IdleEvent::Bytes
            });
        }
        let patience = match self.slot.command() {
            Command::Serve => self.settings.limits.idle_timeout,
            Command::Drain => DRAIN_AFTER,
            Command::Evict | Command::Abort => Duration::ZERO,
        };
        if poll_deadline(self.slot.idle_deadline(after(idle.since, patience))).is_ready() {
            return Poll::Ready(if self.wire.fill_now(cx) {
                IdleEvent::Bytes
            } else {
                IdleEvent::End
            });
        }
        if !idle.is_quiet && poll_deadline(idle.since + SHED_AFTER).is_ready() {
            idle.is_quiet = true;
            self.wire.shed();
            return Poll::Ready(IdleEvent::Quiet);
        }
        Poll::Pending
    }

    /// Waits for more of a message that has begun. Fails with `TimedOut` at `deadline` or on eviction.
    pub(crate) fn poll_more(
        &mut self,
        cx: &mut Context<'_>,
        deadline: Instant,
    ) -> Poll<io::Result<()>> {
        let filled = self.wire.poll_fill(cx);
        self.slot.arriving_from.set(filled.is_pending().then_some(self.peer.remote));
        match filled? {
            Poll::Ready(0) => Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
            Poll::Ready(_) => Poll::Ready(Ok(())),
            Poll::Pending
                if self.slot.command() >= Command::Evict || poll_deadline(deadline).is_ready() =>
            {
                Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
            }
            Poll::Pending => Poll::Pending,
        }
    }

    /// Closes without destroying what was sent.
    ///
    /// Closing a socket with unread input resets it, and the peer may then lose the answer. So if the
    /// peer is or may be `still_sending`, this half-closes and discards its input, within bounds.
    pub(crate) async fn finish(mut self, still_sending: bool) {
        self.slot.set_closing();
        self.slot.arriving_from.set(None);
        let unread = still_sending
            || !self.wire.input.is_empty()
            || poll_fn(|cx| Poll::Ready(self.wire.fill_now(cx))).await;
        if self.wire.close().await.is_ok() && unread {
            linger(&mut self.wire, &self.slot, LINGER_PAUSE).await;
        }
    }
}

/// Discards input until the peer closes or pauses, or the connection is evicted.
///
/// A drain ends it after `drain_limit`.
pub(super) async fn linger(
    wire: &mut BufferedStream,
    slot: &ConnectionSlot,
    drain_limit: Duration,
) {
    let (began, mut drain_ends) = (now(), None);
    let discard = async {
        loop {
            wire.input = BytesMut::new();
            if !matches!(timeout(LINGER_PAUSE, wire.fill()).await, Some(Ok(1..))) {
                return;
            }
        }
    };
    let overdue = poll_fn(|_| match slot.command() {
        Command::Serve => poll_deadline(began + LINGER_TOTAL),
        Command::Drain => poll_deadline(*drain_ends.get_or_insert(now() + drain_limit)),
        Command::Evict | Command::Abort => Poll::Ready(()),
    });
    discard.or(overdue).await;
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.wire).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.wire).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.wire).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.wire).poll_close(cx)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("peer", &self.peer).finish_non_exhaustive()
    }
}
