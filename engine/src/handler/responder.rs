//! The right to answer one request.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, thread};

use cofferdam_connector::server::{Answer, PlainError};
use cofferdam_connector::{BUFFERED_BODY, Body as WireBody};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use tracing::Span;

use super::body::Content;
use super::tunnel::{Pipes, Tunnel};
use super::upgraded::Takeover;
use super::{BodyWriter, Error, Response, Result, Upgraded};
use crate::request::{Reply, RequestState, WakeSelector};

/// Answers one request.
///
/// Moving it to another thread and returning suspends the request: it stays in flight, and its worker
/// is free. Dropping it unused answers 500.
pub struct Responder {
    /// `None` once it has answered.
    state: Option<Arc<RequestState>>,
    pub(super) span: Span,
}

impl Responder {
    pub(crate) fn new(state: Arc<RequestState>, span: Span) -> Self {
        Self { state: Some(state), span }
    }

    /// Sends `response`. It waits for the client only if the body is a reader, or is too large for
    /// the memory budget.
    pub fn send(self, response: Response) {
        self.deliver(response, WakeSelector::Now);
    }

    /// Sends the response for `error`, and logs a cause that the client is not shown.
    pub fn fail(self, error: impl Into<Error>) {
        let response = explain(self.state(), &error.into());
        self.send(response);
    }

    /// Sends a head now, and returns the writer of its body. That is chunked unless the head has a
    /// `Content-Length`. After a 101 it writes to the connection; to read from that too, use
    /// [`reply::upgrade`](crate::reply::upgrade).
    pub fn stream(mut self, head: http::Response<()>) -> BodyWriter {
        let (head, ()) = head.into_parts();
        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            let request = Arc::downgrade(self.state());
            return BodyWriter::new(self.switch_protocols(head).outgoing, None, request);
        }
        let length = content_length(&head.headers);
        let (mut sender, body) = WireBody::pipe(length);
        sender.charge_to(&self.state().memory());
        let writer = BodyWriter::new(sender, length, Arc::downgrade(self.state()));
        self.publish(Reply::streamed(framed(head, body)), WakeSelector::Now);
        writer
    }

    /// Sets how long the request may stay suspended, from the handler's return, before it is answered
    /// with 503. Default: 30 s.
    pub fn set_timeout(&self, timeout: Duration) {
        self.state().set_suspension_limit(timeout);
    }

    /// Returns whether nobody waits for the answer any more: the client has gone, or the time is up.
    pub fn is_abandoned(&self) -> bool {
        self.state().is_abandoned()
    }

    /// Sends `outcome` as the handler returns, once its place in the pool is free. Prefer it as a
    /// handler's last step: a client's next request then cannot find the pool full of its last one.
    pub fn conclude(self, outcome: Result) {
        let response = outcome.unwrap_or_else(|error| explain(self.state(), &error));
        self.deliver(response, WakeSelector::AfterHandler);
    }

    pub(crate) fn state(&self) -> &Arc<RequestState> {
        self.state.as_ref().expect("only publishing takes the state, and that ends the responder")
    }

    /// Hands `reply` to the request's selector.
    pub(crate) fn publish(&mut self, reply: Reply, wake: WakeSelector) {
        if let Some(state) = self.state.take() {
            self.span.record("status", reply.status().map(|status| status.as_u16()));
            state.publish(reply, wake);
        }
    }

    fn deliver(mut self, response: Response, wake: WakeSelector) {
        let (head, body) = response.into_parts();
        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            return self.upgrade(head);
        }
        let body = match body.0 {
            Content::Reader(reader) => return self.copy(head, reader),
            Content::Wire(body) => body,
        };
        let body = match body.as_bytes().filter(|bytes| bytes.len() > BUFFERED_BODY) {
            None => body,
            Some(large) => match self.state().memory().hold(large) {
                Some(held) => held.into(),
                None => {
                    let mut head = head;
                    head.headers.insert(CONTENT_LENGTH, large.len().into());
                    return self.copy(head, body);
                }
            },
        };
        let reply = if body.as_bytes().is_some() { Reply::new } else { Reply::streamed };
        self.publish(reply(framed(head, body)), wake);
    }

    fn upgrade(mut self, mut head: Parts) {
        let Some(serve) = head.extensions.remove().and_then(Takeover::take) else {
            return self.fail(Error::internal("a 101 must be made with `reply::upgrade`"));
        };
        let state = Arc::clone(self.state());
        serve(Upgraded::new(self.switch_protocols(head), &state));
    }

    fn switch_protocols(&mut self, head: Parts) -> Pipes {
        self.span.record("status", head.status.as_u16());
        let ((tunnel, pipes), head) = (Tunnel::new(self.state()), framed(head, WireBody::empty()));
        let reply = Reply::continued(move |_, connection| {
            Box::pin(std::future::ready(tunnel.open(head, &connection)))
        });
        self.publish(reply, WakeSelector::Now);
        pipes
    }

    fn copy(self, head: Parts, mut reader: impl Read) {
        let state = Arc::clone(self.state());
        let mut writer = self.stream(http::Response::from_parts(head, ()));
        let mut buffer = vec![0; BUFFERED_BODY];
        let client_gone = loop {
            match reader.read(&mut buffer) {
                Ok(0) => break writer.finish(),
                Ok(count) => match writer.write_all(&buffer[..count]).and_then(|()| writer.flush())
                {
                    Ok(()) => cofferdam_pool::task::progress(),
                    failed => break failed,
                },
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return log_failure(&state, &error),
            }
        };
        if let Err(error) = client_gone {
            tracing::debug!(request = %state, %error, "a response was not sent whole");
        }
    }
}

/// Returns the response for `error`, and logs a cause that the client is not shown.
pub(crate) fn explain(state: &RequestState, error: &Error) -> Response {
    if error.is_hidden() {
        log_failure(state, error);
    }
    error.to_response()
}

pub(super) fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// The body decides the framing. Only an empty one, as for `HEAD` or 304, may claim another length.
pub(crate) fn framed(mut head: Parts, body: WireBody) -> http::Response<WireBody> {
    // Extensions are the user's types, whose drop must not run on a selector.
    let plain_error = head.extensions.remove::<PlainError>();
    head.extensions.clear();
    if let Some(mark) = plain_error {
        head.extensions.insert(mark);
    }
    head.headers.remove(TRANSFER_ENCODING);
    if body.length() != Some(0) {
        head.headers.remove(CONTENT_LENGTH);
    }
    http::Response::from_parts(head, body)
}

pub(super) fn log_failure(state: &RequestState, cause: &dyn fmt::Display) {
    if let Some(held_back) = state.route.bulkhead.failure_log.admit() {
        let held_back = (held_back > 0).then_some(held_back);
        tracing::error!(pool = state.route.bulkhead.id(), cause = ?cause.to_string(), held_back, "a handler failed on {state}");
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        let Some(state) = &self.state else { return };
        if thread::panicking() {
            log_failure(state, &"it panicked");
        } else if !state.is_abandoned() {
            log_failure(state, &"it gave no answer");
        }
        let answer = Answer::error(StatusCode::INTERNAL_SERVER_ERROR, "the handler failed");
        self.publish(Reply::new(answer.response), WakeSelector::Now);
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}
