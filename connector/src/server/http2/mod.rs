//! HTTP/2. Each stream is a task of its own, dispatched on its own.
//!
//! It uses h2 without hyper, which hides flow control and cannot send `100 Continue`.

mod request;
mod response;
mod session;

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_lite::AsyncWriteExt;
use h2::RecvStream;
use h2::server::{Builder, SendResponse};
use http::{Method, Request};
use response::Chunk;
use session::Session;

use super::connection::{LINGER_TOTAL, linger};
use super::registry::Command;
use super::scope::Transport;
use super::{Connection, ConnectionScope, Dispatcher, Limits};
use crate::BUFFERED_BODY;
use crate::net::BufferedStream;
use crate::net::http2_io::Http2Io;
use crate::reactor::{after, now, poll_deadline, spawn_local, timeout};

/// How long a client with no open stream has to acknowledge a GOAWAY.
const GOAWAY_WAIT: Duration = Duration::from_secs(1);
/// The same, when a new connection needs its place.
const EVICTED_GOAWAY_WAIT: Duration = Duration::from_millis(50);

type Io<'a> = Http2Io<&'a mut BufferedStream, &'a Cell<bool>>;
type Codec<'a> = h2::server::Connection<Io<'a>, Chunk>;

pub(super) async fn serve(connection: Connection, dispatcher: Arc<dyn Dispatcher>) {
    let Connection { mut wire, slot, settings, peer, locals, .. } = connection;
    let max_streams = settings.limits.max_concurrent_streams;
    let session = Rc::new(Session {
        dispatcher,
        settings,
        peer,
        scope: ConnectionScope::new(&locals, Transport::Http2 { max_streams }),
        slot,
        waker: poll_fn(|cx| Poll::Ready(cx.waker().clone())).await,
        open_streams: Cell::new(0),
        last_active: Cell::new(now()),
        is_write_blocked: Cell::new(false),
    });
    let io = Io { wire: &mut wire, is_write_blocked: &session.is_write_blocked };
    if session.run(io).await.is_err() || session.is_evicted() {
        return;
    }
    // A client that still reads sends window updates. A closed socket would answer them with a
    // reset, and discard the ends of responses that it has not sent yet.
    session.slot.set_closing();
    if matches!(timeout(GOAWAY_WAIT, wire.close()).await, Some(Ok(()))) {
        linger(&mut wire, &session.slot, LINGER_TOTAL).await;
    }
}

fn builder(limits: &Limits) -> Builder {
    let stream_window = BUFFERED_BODY as u32;
    // h2 counts 32 bytes more for each header, and its refusal gives no cause. So it gets a looser
    // limit than the one that requests are held to.
    let header_list_size = limits.max_header_size.saturating_mul(2);
    let mut builder = Builder::new();
    builder
        .max_concurrent_streams(limits.max_concurrent_streams)
        .max_header_list_size(header_list_size.try_into().unwrap_or(u32::MAX))
        .initial_window_size(stream_window)
        // Room for every stream, so that uploads queued on a full pool cannot hold up the others.
        .initial_connection_window_size(
            stream_window.saturating_mul(limits.max_concurrent_streams).min(i32::MAX as u32),
        );
    builder
}

impl Session {
    async fn run(self: &Rc<Self>, io: Io<'_>) -> Result<(), h2::Error> {
        let limits = &self.settings.limits;
        let handshake = builder(limits).handshake(io);
        let Some(Ok(mut codec)) = self.slot.run_handshake(limits.head_timeout, handshake).await
        else {
            return Ok(());
        };
        let mut goaway_sent = None;
        poll_fn(|cx| {
            loop {
                if let Poll::Ready(result) = self.poll_streams(&mut codec, cx) {
                    return Poll::Ready(result);
                }
                if let Some(sent) = goaway_sent {
                    return self.poll_done_after_goaway(sent).map(Ok);
                }
                ready!(self.poll_goaway_due());
                codec.graceful_shutdown();
                goaway_sent = Some(now());
            }
        })
        .await
    }

    /// Moves frames in and out, and starts a task for each new stream. Ready when h2 has closed.
    fn poll_streams(
        self: &Rc<Self>,
        codec: &mut Codec<'_>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), h2::Error>> {
        while let Some((request, responder)) = ready!(codec.poll_accept(cx)).transpose()? {
            spawn_local(OpenStream::new(self).serve(request, responder));
        }
        Poll::Ready(Ok(()))
    }

    fn is_evicted(&self) -> bool {
        self.slot.command() >= Command::Evict
    }

    /// Ready when it is time for a GOAWAY.
    fn poll_goaway_due(&self) -> Poll<()> {
        match (self.slot.command(), self.open_streams.get()) {
            (Command::Serve, 0) => {
                poll_deadline(after(self.last_active.get(), self.settings.limits.idle_timeout))
            }
            (Command::Serve, _) => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    /// Ready when nothing more is to be expected after a GOAWAY.
    fn poll_done_after_goaway(&self, goaway_sent: Instant) -> Poll<()> {
        let wait = match self.open_streams.get() {
            1.. => return Poll::Pending,
            0 if self.is_evicted() => EVICTED_GOAWAY_WAIT,
            0 if self.is_write_blocked.get() => self.settings.limits.stall_timeout,
            0 => GOAWAY_WAIT,
        };
        poll_deadline(after(goaway_sent.max(self.last_active.get()), wait))
    }
}

/// Counts one stream as open.
struct OpenStream(Rc<Session>);

impl OpenStream {
    fn new(session: &Rc<Session>) -> Self {
        session.open_streams.set(session.open_streams.get() + 1);
        session.slot.set_busy();
        Self(Rc::clone(session))
    }

    async fn serve(self, request: Request<RecvStream>, responder: SendResponse<Chunk>) {
        let head_only = request.method() == Method::HEAD;
        if let Some((answer, responder)) = request::answer(&self.0, request, responder).await {
            response::send(answer, responder, head_only, self.0.settings.limits.min_rate()).await;
        }
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        let session = &self.0;
        session.open_streams.set(session.open_streams.get() - 1);
        session.last_active.set(now());
        if session.open_streams.get() == 0 {
            session.slot.set_idle();
            session.waker.wake_by_ref();
        }
    }
}
