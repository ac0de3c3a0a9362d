//! One request on one connection, over any protocol.

use std::fmt;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use futures_lite::{AsyncRead, AsyncWrite};
use http::{HeaderMap, StatusCode, request, response};

use super::connection::{Connection, Protocol};
use super::fastcgi::FastCgiCall;
use super::http1::Http1Call;
use super::request_body::RequestBody;
use super::{AddFields, Error, ErrorKind, is_interim};
use crate::{Body, BodyError};

/// The most interim responses that one call reports. Nothing holds back those that are passed on.
const MAX_INTERIM: u8 = 32;

/// A request and its response. Each poll also sends as much of the request as it can.
///
/// Dropping it closes the connection, or resets the stream. A TCP connection on which a part of the
/// request is missing is reset, because some servers take a close for the end of the body.
pub struct Call {
    state: State,
    body: RequestBody,
    reused: bool,
    interim_left: u8,
}

enum State {
    Http1(Http1Call),
    #[cfg(feature = "http2")]
    Http2(super::http2::Http2Call),
    FastCgi(Box<FastCgiCall>),
}

/// A connection after `101 Switching Protocols`.
pub trait Upgraded: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Upgraded for T {}

impl Connection {
    /// Starts a request. Of its URI only the path and query are sent, and the authority if it has no
    /// `Host`. The body sets the length that is announced.
    pub fn send(self, head: &request::Parts, body: Body) -> Call {
        self.send_with(head, body, &|_| {})
    }

    /// Like [`send`](Self::send), with further fields. FastCGI has only its variables.
    pub fn send_with(self, head: &request::Parts, body: Body, extra: AddFields<'_>) -> Call {
        let length = body.length();
        self.send_announcing(head, body, length, extra)
    }

    /// Like [`send`](Self::send). A body that is not `length` bytes long fails.
    pub(crate) fn send_announcing(
        self,
        head: &request::Parts,
        body: Body,
        length: Option<u64>,
        extra: AddFields<'_>,
    ) -> Call {
        let is_repeatable = head.method.is_idempotent() && body.as_bytes().is_some();
        // HTTP/1.1 has trailers only in chunks.
        let is_http1 = matches!(self.protocol, Protocol::Http1(_));
        let length = length.filter(|_| !is_http1 || body.trailers().is_none());
        let mut body = RequestBody::new(body, length);
        let state = by_protocol!(Protocol, self.protocol,
            connection => {
                // A batched write counts as sent even if it fails. These are repeated all the same.
                connection.batch_writes(self.reused && is_repeatable);
                State::Http1(Http1Call::new(connection, head, extra, &mut body))
            },
            connection => State::Http2(connection.send(head, extra, &body)),
            connection => State::FastCgi(connection.send(head, &mut body))
        );
        Call { state, body, reused: self.reused, interim_left: MAX_INTERIM }
    }
}

impl Call {
    /// Waits for the final response's head. An answer that comes before the request's end counts.
    pub fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<Result<response::Parts, Error>> {
        self.poll_head_with(cx, drop)
    }

    /// Like [`poll_head`](Self::poll_head), and gives `on_interim` the first 32 interim responses,
    /// such as `103 Early Hints`. `100 Continue` concerns one hop, and is not among them.
    pub fn poll_head_with(
        &mut self,
        cx: &mut Context<'_>,
        mut on_interim: impl FnMut(response::Parts),
    ) -> Poll<Result<response::Parts, Error>> {
        self.send_more(cx);
        loop {
            let head = ready!(by_protocol!(State, &mut self.state, it => it.poll_head(cx)))?;
            if !is_interim(head.status) {
                return Poll::Ready(Ok(head));
            }
            if head.status != StatusCode::CONTINUE && self.interim_left > 0 {
                self.interim_left -= 1;
                on_interim(head);
            }
        }
    }

    /// After the head, waits for more of the body. `None` is its end.
    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        self.send_more(cx);
        by_protocol!(State, &mut self.state, it => it.poll_chunk(cx))
    }

    /// Sends what it can of the request, for a caller that has no room for more of the response.
    pub fn send_more(&mut self, cx: &mut Context<'_>) {
        by_protocol!(State, &mut self.state, it => it.send_more(&mut self.body, cx));
    }

    /// Tells the upstream that nobody waits for the response. The next poll acts on it.
    ///
    /// Over HTTP/1.1 and FastCGI the rest of the request is sent, lest a part pass for the whole, and then the
    /// writing half of the connection is shut down. A threaded server does not notice, so the call
    /// goes on until the upstream answers or closes. An HTTP/2 stream is reset, and the call fails
    /// with [`Cancelled`](ErrorKind::Cancelled).
    pub fn abandon(&mut self) {
        by_protocol!(State, &mut self.state, it => it.abandon());
    }

    /// After the head, returns how many bytes of the body are still to come, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        by_protocol!(State, &self.state, it => it.remaining())
    }

    /// Returns whether all of the response has been taken.
    pub fn has_ended(&self) -> bool {
        by_protocol!(State, &self.state, it => it.has_ended())
    }

    /// Takes the response's trailers, once its body has ended.
    pub fn take_trailers(&mut self) -> Option<HeaderMap> {
        by_protocol!(State, &mut self.state, it => it.trailers.take(), it => it.trailers.take(), _ => None)
            .map(|trailers: Box<HeaderMap>| *trailers)
    }

    /// Returns when the upstream last took some of the request, or `None` while the wait is for
    /// the request's own body.
    pub fn waiting_since(&self) -> Option<Instant> {
        self.body.waiting_since
    }

    /// Takes the error in which the request's body ended. An HTTP/2 stream has then been reset. Over
    /// HTTP/1.1 the next poll shuts down the writing half, as after [`abandon`](Self::abandon).
    pub fn take_body_error(&mut self) -> Option<BodyError> {
        self.body.error.take()
    }

    /// Takes the result of a poll that has yielded nothing, and fails it with
    /// [`RequestBody`](ErrorKind::RequestBody) if the request's body has failed.
    pub fn or_body_error<T>(&mut self, polled: Poll<Result<T, Error>>) -> Poll<Result<T, Error>> {
        match self.body.error.take_if(|_| !matches!(polled, Poll::Ready(Ok(_)))) {
            Some(cause) => Err(Error::new(ErrorKind::RequestBody).because(cause).sent(true)).into(),
            None => polled,
        }
    }

    /// After an error, gives back a streamed body of which nothing has been read.
    pub fn take_unsent_body(&mut self) -> Option<Body> {
        self.body.take_unread()
    }

    /// Returns whether the connection had served a request before, and no response to this one has
    /// begun. A failure then most likely means that the upstream closed it for being idle, or that
    /// the last response was longer than it announced.
    pub fn may_be_stale(&self) -> bool {
        self.reused
            && !by_protocol!(State, &self.state, it => it.has_heard, it => it.has_heard, _ => true)
    }

    /// Keeps new requests off a connection that carries several. Those that it has go on.
    pub fn retire_connection(&self) {
        by_protocol!(State, &self.state, _ => (), it => it.retire_connection(), _ => ());
    }

    /// Returns the connection, if it can take another request.
    pub fn into_connection(self) -> Option<Connection> {
        let protocol = by_protocol!(State, self.state, it => it.into_reusable(), it => it.into_reusable(), _ => None)?;
        Some(Connection { protocol, reused: true })
    }

    /// Returns the connection of a response that switched protocols.
    pub fn into_upgraded(self) -> Option<Box<dyn Upgraded>> {
        by_protocol!(State, self.state, it => it.into_upgraded(), _ => None, _ => None)
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("reused", &self.reused).finish_non_exhaustive()
    }
}
