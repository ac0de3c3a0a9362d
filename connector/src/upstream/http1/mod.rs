//! HTTP/1.1 over httparse. hyper's client would cost a waiting request three buffers and two
//! channels, and would lose an early answer to a failed write.

pub(super) mod request;
mod response_head;

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use std::{io, mem};

use bytes::{Bytes, BytesMut};
use futures_lite::{AsyncRead, AsyncWrite};
use http::uri::Authority;
use http::{HeaderMap, Method, response};
pub use response_head::keep_alive;

use super::connection::Protocol;
use super::request_body::RequestBody;
use super::writer::RequestWriter;
use super::{AddFields, Connection, Error, ErrorKind, Upgraded, is_interim};
use crate::BUFFERED_BODY;
use crate::http1::Decoder;
use crate::net::BufferedStream;
use crate::reactor::{after, now};

/// After a response longer than this, the read buffer is freed and not kept for the next.
const KEPT_BUFFER: usize = 2048;

/// How long a connection is safe from a server that does not say when it closes idle ones. Servers
/// count that time in whole seconds: gunicorn 2, uvicorn 5.
const FRESH_FOR: Duration = Duration::from_millis(900);

pub(crate) struct Http1 {
    wire: BufferedStream,
    authority: Authority,
    /// When the last response began. The server may have written all of it by then, and begun to
    /// count the idle time.
    answered_at: Instant,
    pub(super) fresh_for: Duration,
    pub(super) may_get_stray_body: bool,
    is_mid_request: bool,
    guard: Option<Box<dyn Any>>,
}

impl Http1 {
    pub(super) fn connection(wire: BufferedStream, authority: Authority) -> Connection {
        Connection::new(Protocol::Http1(Box::new(Self {
            wire,
            authority,
            answered_at: now(),
            fresh_for: FRESH_FOR,
            may_get_stray_body: false,
            is_mid_request: false,
            guard: None,
        })))
    }

    pub(super) fn attach(&mut self, guard: Box<dyn Any>) {
        self.guard = Some(guard);
    }

    /// Returns whether the upstream has neither closed nor sent what nobody asked for.
    pub(super) fn is_quiet(&mut self, cx: &mut Context<'_>) -> bool {
        if mem::take(&mut self.may_get_stray_body) {
            self.wire.readiness().assume_ready();
        }
        self.wire.poll_input(cx).is_pending() && !self.wire.readiness().has_hung_up()
    }

    pub(super) fn is_fresh(&self) -> bool {
        now() < after(self.answered_at, self.fresh_for)
    }

    pub(super) fn batch_writes(&self, on: bool) {
        self.wire.stream.socket().batch_writes(on);
    }

    pub(super) fn poll_closed(&self, cx: &Context<'_>) -> Poll<()> {
        self.wire.readiness().poll_hangup(cx)
    }
}

impl Drop for Http1 {
    fn drop(&mut self) {
        if self.is_mid_request {
            self.wire.stream.socket().reset_on_close();
        }
    }
}

pub(super) struct Http1Call {
    connection: Box<Http1>,
    writer: RequestWriter,
    /// Received and not yet decoded.
    input: Bytes,
    received: usize,
    is_head_request: bool,
    has_body: bool,
    has_acknowledged: bool,
    decoder: Decoder,
    keeps_alive: bool,
    is_success: bool,
    pub(super) has_heard: bool,
    pub(super) trailers: Option<Box<HeaderMap>>,
}

impl Http1Call {
    pub(super) fn new(
        connection: Box<Http1>,
        head: &http::request::Parts,
        extra: AddFields<'_>,
        body: &mut RequestBody,
    ) -> Self {
        Self {
            has_acknowledged: false,
            has_body: body.left != Some(0),
            writer: request::writer(head, extra, &connection.authority, body),
            connection,
            input: Bytes::new(),
            received: 0,
            is_head_request: head.method == Method::HEAD,
            decoder: Decoder::UntilClose,
            keeps_alive: false,
            is_success: false,
            has_heard: false,
            trailers: None,
        }
    }

    pub(super) fn send_more(&mut self, body: &mut RequestBody, cx: &mut Context<'_>) {
        self.writer.advance(&mut self.connection.wire, body, cx);
        self.connection.is_mid_request = !self.writer.is_whole;
    }

    pub(super) fn abandon(&mut self) {
        self.writer.is_abandoned = true;
        // Nothing else would end the wait for a machine that has vanished. Unix sockets refuse it.
        _ = self.connection.wire.stream.socket().probe_when_quiet();
    }

    /// Waits for the next head, which may be an interim one.
    pub(super) fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<response::Parts, Error>> {
        self.poll_next_head(cx).map_err(|error| error.sent(self.writer.has_begun))
    }

    fn poll_next_head(&mut self, cx: &mut Context<'_>) -> Poll<Result<response::Parts, Error>> {
        loop {
            let parsed = response_head::parse(&mut self.input)?;
            self.has_heard = self.received > 0;
            if let Some(mut head) = parsed {
                if !is_interim(head.status) {
                    self.begin_body(&mut head)?;
                }
                return Poll::Ready(Ok(head));
            }
            let lost = || Error::new(ErrorKind::ConnectionLost);
            if !ready!(self.poll_more(cx)).map_err(|cause| lost().because(cause))? {
                return Poll::Ready(Err(lost()));
            }
        }
    }

    fn begin_body(&mut self, head: &mut response::Parts) -> Result<(), Error> {
        let is_ambiguous = response_head::has_ambiguous_framing(head);
        self.decoder = response_head::framing(head, self.is_head_request)?;
        self.keeps_alive = response_head::keeps_alive(head)
            && !is_ambiguous
            && self.decoder != Decoder::UntilClose;
        self.is_success = head.status.is_success();
        let connection = &mut *self.connection;
        connection.may_get_stray_body =
            response_head::may_get_stray_body(head, self.is_head_request);
        (connection.answered_at, connection.fresh_for) =
            (now(), keep_alive(head).unwrap_or(FRESH_FOR));
        Ok(())
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        loop {
            let chunk =
                self.decoder.decode(&mut self.input, &mut self.trailers).map_err(invalid)?;
            if !chunk.is_empty() {
                return Poll::Ready(Ok(Some(chunk)));
            }
            if self.decoder.has_ended() {
                return Poll::Ready(Ok(None));
            }
            let truncated = || Error::new(ErrorKind::Truncated);
            if !ready!(self.poll_more(cx)).map_err(|cause| truncated().because(cause))? {
                // An upstream that refuses an upload resets the connection by closing it unread.
                let broke_off = self.writer.was_reset && self.is_success;
                if broke_off || self.decoder != Decoder::UntilClose {
                    return Poll::Ready(Err(truncated()));
                }
                self.decoder = Decoder::Length(0);
            }
        }
    }

    /// Adds to `input`. Returns false at the end of the stream.
    fn poll_more(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let wire = &mut self.connection.wire;
        // Letting go of the last slice lets the buffer be used again.
        wire.input.extend_from_slice(&mem::take(&mut self.input));
        // A response that the first read takes whole needs no spool and no task.
        let most = if self.received == 0 { 2 * BUFFERED_BODY } else { BUFFERED_BODY };
        let filled = wire.poll_fill_up_to(cx, most);
        if filled.is_pending()
            && self.received > 0
            && !mem::replace(&mut self.has_acknowledged, true)
        {
            wire.stream.socket().acknowledge();
        }
        let count = ready!(filled)?;
        self.received = self.received.saturating_add(count);
        self.input = wire.input.split().freeze();
        Poll::Ready(Ok(count > 0))
    }

    pub(super) fn remaining(&self) -> Option<u64> {
        self.decoder.remaining()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.decoder.has_ended()
    }

    pub(super) fn into_reusable(mut self) -> Option<Protocol> {
        if self.received > KEPT_BUFFER {
            self.connection.wire.input = BytesMut::new();
        }
        let both_ended = self.writer.has_ended() && self.decoder.has_ended();
        let socket = self.connection.wire.stream.socket();
        // Nothing is left to send or to read, and a reset spares both sides a packet and a timer.
        if both_ended && !self.has_body && socket.readiness().has_hung_up() {
            socket.reset_on_close();
            return None;
        }
        (self.keeps_alive && both_ended && self.input.is_empty())
            .then_some(Protocol::Http1(self.connection))
    }

    pub(super) fn into_upgraded(mut self) -> Option<Box<dyn Upgraded>> {
        self.connection.batch_writes(false);
        self.connection.wire.input = BytesMut::from(&self.input[..]);
        self.writer.has_ended().then_some(self.connection as Box<dyn Upgraded>)
    }
}

impl AsyncRead for Http1 {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.wire).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Http1 {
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

/// Parses header lines up to an empty one, as a script sends them. Also returns their `Content-Length`.
pub(super) fn parse_fields(lines: &[u8]) -> Result<(response::Parts, Option<u64>), Error> {
    let head = response_head::parse(&mut [b"HTTP/1.1 200 OK\r\n", lines].concat().into())?;
    let mut head = head.ok_or_else(|| invalid("its head has no end"))?;
    head.headers.remove(http::header::TRANSFER_ENCODING);
    let length = match response_head::framing(&mut head, false)? {
        Decoder::Length(length) => Some(length),
        _ => None,
    };
    Ok((head, length))
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::Protocol).because(cause)
}
