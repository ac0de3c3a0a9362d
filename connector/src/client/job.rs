//! A call's request and reply, which move to the task that is working on the call.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderValue, RANGE};
use http::{Method, Request, Response, request};

use super::call::Signals;
use super::settings::Settings;
use super::{CallHandle, Error, ErrorKind, Outcome};
use crate::Body;
use crate::reactor::{after, poll_deadline};

type Reply = Box<dyn FnOnce(Outcome) + Send>;

/// A request's own timeout, among its extensions.
#[derive(Clone, Copy)]
pub(super) struct Timeout(pub(super) Duration);

/// It replies exactly once: if nothing else has, when it is dropped.
pub(super) struct Job {
    pub(super) head: request::Parts,
    /// `None` once a streamed body has been handed to a connection.
    pub(super) body: Option<Body>,
    pub(super) deadline: Option<Instant>,
    pub(super) response_timeout: Duration,
    pub(super) read_timeout: Duration,
    /// Whether a server may have acted on any attempt so far.
    pub(super) sent: bool,
    pub(super) retries: u32,
    pub(super) redirects: u32,
    /// How often a closing connection has refused it before the server acted on it.
    pub(super) redispatches: u32,
    signals: Arc<Signals>,
    reply: Option<Reply>,
}

impl Job {
    pub(super) fn new(request: Request<Body>, reply: Reply, settings: &Settings) -> Box<Self> {
        let (mut head, body) = request.into_parts();
        for name in settings.default_headers.keys() {
            if !head.headers.contains_key(name) {
                for value in settings.default_headers.get_all(name) {
                    head.headers.append(name, value.clone());
                }
            }
        }
        // A range of a compressed body cannot be decoded.
        if settings.max_decoded_size.is_some() && !head.headers.contains_key(RANGE) {
            let codings = HeaderValue::from_static("gzip, deflate");
            head.headers.entry(ACCEPT_ENCODING).or_insert(codings);
        }
        let own_timeout = head.extensions.get().map(|&Timeout(limit)| limit);
        Box::new(Self {
            head,
            body: Some(body),
            deadline: own_timeout
                .or(settings.total_timeout)
                .map(|limit| after(Instant::now(), limit)),
            response_timeout: own_timeout.map_or(settings.response_timeout, |_| Duration::MAX),
            read_timeout: own_timeout.map_or(settings.read_timeout, |_| Duration::MAX),
            sent: false,
            retries: 0,
            redirects: 0,
            redispatches: 0,
            signals: Arc::default(),
            reply: Some(reply),
        })
    }

    pub(super) fn handle(&self) -> CallHandle {
        CallHandle(Arc::clone(&self.signals))
    }

    /// Refuses what cannot be sent as it is.
    pub(super) fn check(&self) -> Result<(), Error> {
        let invalid = |cause| Err(Error::new(ErrorKind::InvalidRequest).because(cause));
        if self.head.method == Method::CONNECT {
            return invalid("CONNECT is for forward proxies, which the client does not use");
        }
        let announced = self.head.headers.get(CONTENT_LENGTH);
        match (announced, self.body.as_ref().and_then(Body::length)) {
            (Some(announced), Some(length))
                if announced.to_str().ok().and_then(|it| it.parse().ok()) != Some(length) =>
            {
                invalid("its Content-Length is not the length of its body")
            }
            _ => Ok(()),
        }
    }

    /// Returns the body for one attempt, and its length. One that is in memory stays for the next.
    pub(super) fn body_for_attempt(&mut self) -> (Body, Option<u64>) {
        let copy = self.body.as_ref().and_then(Body::try_clone);
        let body = copy.or_else(|| self.body.take()).unwrap_or_default();
        let announced = || self.head.headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
        let length = body.length().or_else(announced);
        (body, length)
    }

    /// Returns whether it can be retried if its connection turns out to be closed.
    pub(super) fn is_repeatable(&self, settings: &Settings) -> bool {
        let is_in_memory = self.body.as_ref().and_then(Body::as_bytes).is_some();
        self.head.method.is_idempotent() && is_in_memory && settings.retry.is_some()
    }

    /// Ready once the call is cancelled or past its total deadline.
    pub(super) fn poll_ended(&self, cx: &Context<'_>) -> Poll<Error> {
        if self.signals.cancelled.poll(cx).is_ready() {
            return Poll::Ready(Error::new(ErrorKind::Cancelled));
        }
        let expiry = self.deadline.map_or(Poll::Pending, poll_deadline);
        expiry.map(|()| Error::new(ErrorKind::TotalTimeout))
    }

    /// Like [`poll_ended`](Self::poll_ended), and also ready with `kind` at `deadline`.
    pub(super) fn poll_ended_by(
        &self,
        cx: &Context<'_>,
        deadline: Instant,
        kind: ErrorKind,
    ) -> Poll<Error> {
        match self.poll_ended(cx) {
            Poll::Pending => poll_deadline(deadline).map(|()| Error::new(kind)),
            ended => ended,
        }
    }

    pub(super) fn poll_aborted(&self, cx: &Context<'_>) -> Poll<()> {
        self.signals.aborted.poll(cx)
    }

    pub(super) fn complete(&mut self, response: Response<Body>) {
        self.reply(Outcome::Completed(response));
        self.signals.settled.set();
    }

    pub(super) fn fail(&mut self, error: Error) {
        if error.kind() == ErrorKind::Cancelled {
            return self.reply(Outcome::Cancelled);
        }
        let mut error = error.sent(self.sent);
        if let Some(body) = self.body.take().filter(|_| !self.sent) {
            let head = mem::replace(&mut self.head, Request::new(()).into_parts().0);
            error = error.returning(Request::from_parts(head, body));
        }
        self.reply(Outcome::Failed(error));
    }

    fn reply(&mut self, outcome: Outcome) {
        if let Some(reply) = self.reply.take()
            && catch_unwind(AssertUnwindSafe(|| reply(outcome))).is_err()
        {
            tracing::error!("the callback of an HTTP call panicked");
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.reply.is_some() {
            self.fail(Error::new(ErrorKind::Closed));
        }
        self.signals.settled.set();
    }
}
