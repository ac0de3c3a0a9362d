//! One forwarded request and its response.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures_lite::FutureExt;
use http::header::CONTENT_LENGTH;
use http::{Method, Response, StatusCode};

use super::request::ForwardedRequest;
use super::request_body::{self, BodyRequester, BodyState};
use super::response;
use super::session::Session;
use crate::Body;
use crate::server::answer::DeliveryReporter;
use crate::server::scope::Transport;
use crate::server::{Answer, Hangup, Inbound, Upload};
use crate::throttle::warn_throttled;

/// A body is copied into packets this much at a time, and no more is taken until they are out.
const CHUNK_SIZE: usize = 3 * response::CHUNK;

/// How an answered request leaves its connection.
pub(super) struct Outcome {
    pub(super) body_state: BodyState,
    /// Whether the front server was told that it may send another.
    pub(super) reuse: bool,
}

/// Serves `request`. After an error the connection must close, which tells the front server that
/// the response is not whole.
pub(super) async fn serve(
    session: &mut Session,
    request: Box<ForwardedRequest>,
) -> io::Result<Outcome> {
    let ForwardedRequest { head, peer, body_length, .. } = *request;
    let head_only = head.method == Method::HEAD;
    let (requester, body) = request_body::open(body_length);
    let upload = Upload::new(body, &session.connection.settings);
    let hangup = Hangup::of(session.connection.wire.readiness());
    let connection = session.connection.scope(Transport::Other);
    let mut answering = Arc::clone(&session.ajp.dispatcher).dispatch(Inbound {
        head,
        upload,
        peer,
        hangup,
        connection,
    });
    let mut exchange = Exchange { session, requester, head_only };
    let Answer { response, mut reporter, .. } = exchange.wait(|cx| answering.poll(cx)).await?;
    drop(answering);

    if let Some((body, length)) = exchange.send_head(response) {
        exchange.send_body(body, length, &mut reporter).await?;
    }
    let outcome = exchange.end().await?;
    reporter.delivery.complete = true;
    Ok(outcome)
}

struct Exchange<'a> {
    session: &'a mut Session,
    requester: BodyRequester,
    head_only: bool,
}

impl Exchange<'_> {
    /// Returns the body that is to follow, if any, and the length that was announced for it.
    fn send_head(&mut self, response: Response<Body>) -> Option<(Body, Option<u64>)> {
        let (head, body) = response.into_parts();
        if head.status.is_informational() {
            return self.send_failure(format_args!("AJP cannot carry a {}", head.status));
        }
        let declared = || head.headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
        let (length, has_body) = match head.status {
            StatusCode::NO_CONTENT => (None, false),
            StatusCode::NOT_MODIFIED => (declared(), false),
            _ if self.head_only => (declared().or(body.length().filter(|it| *it > 0)), false),
            _ => (body.length().or_else(declared), true),
        };
        let Session { output, ajp, .. } = self.session;
        match response::head(output, head.status, &head.headers, length, ajp.packet_size) {
            Ok(()) => has_body.then_some((body, length)),
            Err(too_large) => self.send_failure(too_large),
        }
    }

    fn send_failure(&mut self, cause: impl fmt::Display) -> Option<(Body, Option<u64>)> {
        warn_throttled!(%cause, "answered 500 in place of a response that AJP cannot send");
        self.send_head(Answer::error(StatusCode::INTERNAL_SERVER_ERROR, cause).response)
    }

    async fn send_body(
        &mut self,
        mut body: Body,
        length: Option<u64>,
        reporter: &mut DeliveryReporter,
    ) -> io::Result<()> {
        let sent = &mut reporter.delivery.bytes;
        loop {
            let next = match poll_fn(|cx| Poll::Ready(body.poll_chunk(cx, CHUNK_SIZE))).await {
                Poll::Ready(next) => next,
                Poll::Pending => {
                    response::flush(&mut self.session.output);
                    self.wait(|cx| body.poll_chunk(cx, CHUNK_SIZE)).await?
                }
            };
            match next {
                Some(Ok(chunk)) if length.is_none_or(|it| *sent + chunk.len() as u64 <= it) => {
                    if self.session.output.len() >= CHUNK_SIZE {
                        self.send_all().await?;
                    }
                    response::body(&mut self.session.output, &chunk);
                    *sent += chunk.len() as u64;
                }
                None if length.is_none_or(|it| *sent == it) => return Ok(()),
                _ => {
                    self.send_all().await?;
                    return Err(io::Error::other(
                        "the body broke off, or was not as long as announced",
                    ));
                }
            }
        }
    }

    async fn end(self) -> io::Result<Outcome> {
        // Nothing may follow the end, so from here on the body's reader can ask for no more.
        let body_state = self.requester.body_state;
        drop(self.requester);
        let reuse = body_state != BodyState::Broken && !self.session.connection.is_draining();
        response::end(&mut self.session.output, reuse);
        self.session.send_all().await?;
        Ok(Outcome { body_state, reuse })
    }

    /// Waits for `step`, and meanwhile moves the request body in and the output out.
    async fn wait<T>(
        &mut self,
        mut step: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> io::Result<T> {
        poll_fn(|cx| match step(cx) {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            Poll::Pending => {
                let _sent = self.poll_transfer(cx)?;
                let broken = self.session.connection.wire.readiness().poll_broken(cx);
                broken.map(|()| Err(io::ErrorKind::ConnectionReset.into()))
            }
        })
        .await
    }

    async fn send_all(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_transfer(cx)).await
    }

    /// Ready when all output is out.
    fn poll_transfer(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Session { connection, output, ajp } = self.session;
        self.requester.advance(cx, &mut connection.wire, output, ajp);
        self.session.poll_send(cx)
    }
}
