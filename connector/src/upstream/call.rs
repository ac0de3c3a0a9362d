//! One request on one connection, over either version of HTTP.

use std::any::Any;
use std::fmt;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use futures_lite::{AsyncRead, AsyncWrite};
use http::{HeaderMap, request, response};

use super::Error;
use super::http1::{Http1, Http1Call};
#[cfg(feature = "http2")]
use super::http2::{Http2, Http2Call};
use crate::{Body, BodyError};

/// An HTTP/1.1 connection, or the right to one stream of an HTTP/2 connection.
pub struct Connection {
    pub(super) protocol: Protocol,
    pub(super) reused: bool,
}

pub(super) enum Protocol {
    Http1(Box<Http1>),
    #[cfg(feature = "http2")]
    Http2(Http2),
}

impl Connection {
    pub(super) fn new(protocol: Protocol) -> Self {
        Self { protocol, reused: false }
    }

    /// Keeps `guard` until the socket closes.
    pub fn attach(&mut self, guard: Box<dyn Any>) {
        match &mut self.protocol {
            Protocol::Http1(connection) => connection.guard = Some(guard),
            #[cfg(feature = "http2")]
            Protocol::Http2(connection) => connection.attach(guard),
        }
    }

    /// Returns whether it can take a request, as far as this selector has heard.
    pub fn is_usable(&mut self, cx: &mut Context<'_>) -> bool {
        match &mut self.protocol {
            Protocol::Http1(connection) => connection.is_quiet(cx),
            #[cfg(feature = "http2")]
            Protocol::Http2(connection) => connection.is_open(),
        }
    }

    /// Starts a request whose URI is a path and query. The body sets the length that is announced.
    pub fn send(self, head: &request::Parts, body: Body) -> Call {
        let state = match self.protocol {
            Protocol::Http1(connection) => {
                // A batched write counts as sent even if it fails. These are repeated all the same.
                let is_repeatable = head.method.is_idempotent() && body.as_bytes().is_some();
                connection.batch_writes(self.reused && is_repeatable);
                State::Http1(Http1Call::new(connection, head, body))
            }
            #[cfg(feature = "http2")]
            Protocol::Http2(connection) => State::Http2(Http2Call::new(connection, head, body)),
        };
        Call { state, reused: self.reused }
    }
}

/// A request and its response. Each poll also sends as much of the request as it can.
///
/// Dropping it closes the connection, or resets the stream.
pub struct Call {
    state: State,
    reused: bool,
}

#[allow(clippy::large_enum_variant, reason = "a box would cost each request an allocation")]
enum State {
    Http1(Http1Call),
    #[cfg(feature = "http2")]
    Http2(Http2Call),
}

macro_rules! either {
    ($state:expr, $call:ident => $body:expr) => {
        match $state {
            State::Http1($call) => $body,
            #[cfg(feature = "http2")]
            State::Http2($call) => $body,
        }
    };
}

/// A connection after `101 Switching Protocols`.
pub trait Upgraded: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Upgraded for T {}

impl Call {
    /// Waits for the final response's head. An answer that comes before the request's end counts.
    pub fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<Result<response::Parts, Error>> {
        either!(&mut self.state, call => call.poll_head(cx))
    }

    /// After the head, waits for more of the body. `None` is its end.
    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        either!(&mut self.state, call => call.poll_chunk(cx))
    }

    /// After the head, returns how many bytes of the body are still to come, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        either!(&self.state, call => call.remaining())
    }

    /// Takes the response's trailers, once its body has ended.
    pub fn take_trailers(&mut self) -> Option<HeaderMap> {
        either!(&mut self.state, call => call.trailers.take().map(|trailers| *trailers))
    }

    /// Returns when the upstream last took some of the request, or `None` while the wait is for
    /// the request's own body.
    pub fn waiting_since(&self) -> Option<Instant> {
        either!(&self.state, call => call.waiting_since())
    }

    /// Takes the error in which the request's body ended. The upstream has been told that the
    /// request is cut short, and over HTTP/1.1 the call goes on until it answers or closes.
    pub fn take_body_error(&mut self) -> Option<BodyError> {
        either!(&mut self.state, call => call.take_body_error())
    }

    /// After an error, gives back a streamed body of which nothing has been read.
    pub fn take_unsent_body(&mut self) -> Option<Body> {
        either!(&mut self.state, call => call.take_unsent_body())
    }

    /// Returns whether the connection had served a request before, and has said nothing since.
    /// If it is then lost, the upstream has most likely closed it for being idle.
    pub fn may_be_stale(&self) -> bool {
        self.reused && !either!(&self.state, call => call.has_heard())
    }

    /// Keeps new requests off a connection that carries several. Those that it has go on.
    pub fn retire_connection(&self) {
        match &self.state {
            State::Http1(_) => {}
            #[cfg(feature = "http2")]
            State::Http2(call) => call.retire_connection(),
        }
    }

    /// Returns the connection, if it can take another request.
    pub fn into_connection(self) -> Option<Connection> {
        let protocol = either!(self.state, call => call.into_reusable())?;
        Some(Connection { protocol, reused: true })
    }

    /// Returns the connection of a response that switched protocols.
    pub fn into_upgraded(self) -> Option<Box<dyn Upgraded>> {
        match self.state {
            State::Http1(call) => call.into_upgraded(),
            #[cfg(feature = "http2")]
            State::Http2(_) => None,
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("reused", &self.reused).finish_non_exhaustive()
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("reused", &self.reused).finish_non_exhaustive()
    }
}
