//! One attempt at a job, over either version of HTTP.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use http::{Request, Response, StatusCode, response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;

use super::download::Download;
use super::job::Job;
use super::lease::Lease;
use super::retry::{self, NextAttempt};
use super::transport::Transport;
use super::upload::{Upload, UploadWatch};
use super::{Error, ErrorKind};
use crate::reactor::{after, timeout};
use crate::{Body, BodyError};

/// The most bytes in a response's head.
pub(super) const MAX_HEAD_SIZE: usize = 64 * 1024;

pub(crate) type Sent = Result<Response<Incoming>, TrySendError<Request<Upload>>>;

/// The server agreed to another protocol. The connection is no longer the pool's.
pub(super) struct Switched(pub(super) Box<Job>, pub(super) response::Parts);

pub(super) struct Exchange<'a, L> {
    pub(super) lease: Lease<'a>,
    pub(super) transport: &'a mut L,
    pub(super) job: Box<Job>,
}

impl<L: Transport> Exchange<'_, L> {
    /// Runs the attempt that `send` starts, releases the connection, and ends or continues the job.
    pub(super) async fn run<F: Future<Output = Sent>>(
        mut self,
        send: impl FnOnce(&mut L, &mut Job, Upload) -> F,
    ) -> Option<Switched> {
        if let Poll::Ready(error) = poll_fn(|cx| Poll::Ready(self.job.poll_ended(cx))).await {
            self.lease.release(Some(self.lease.pooled.shared.settings.idle_timeout));
            self.job.fail(error);
            return None;
        }
        let (upload, watch) = Upload::new(self.job.body_for_attempt());
        let sent_before = std::mem::replace(&mut self.job.sent, true);
        let mut sending = pin!(send(self.transport, &mut self.job, upload));
        match self.await_head(sending.as_mut(), &watch).await {
            Ok(Ok(response)) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                return Some(Switched(self.job, response.into_parts().0));
            }
            Ok(Ok(response)) => self.receive(response).await,
            Ok(Err(failure)) => self.handle_send_error(failure, &watch, sent_before),
            Err(error) => Box::pin(self.abandon(sending, error)).await,
        }
        None
    }

    fn await_head(
        &mut self,
        mut sending: Pin<&mut impl Future<Output = Sent>>,
        watch: &UploadWatch,
    ) -> impl Future<Output = Result<Sent, Error>> {
        let limit = self.job.response_timeout;
        poll_fn(move |cx| {
            if let Poll::Ready(sent) = self.transport.drive(cx, |cx| sending.as_mut().poll(cx)) {
                return Poll::Ready(Ok(sent));
            }
            let deadline = after(watch.waiting_since(), limit);
            self.job.poll_ended_by(cx, deadline, ErrorKind::ResponseTimeout).map(Err)
        })
    }

    /// The caller gave up, but the server may still be at work.
    async fn abandon(mut self, mut sending: Pin<&mut impl Future<Output = Sent>>, error: Error) {
        let settings = &self.lease.pooled.shared.settings;
        // After a timeout the connection may be dead, so it is reused only after a cancel.
        let may_reuse = error.kind() == ErrorKind::Cancelled;
        if settings.abandon_hold.is_zero() {
            self.release(may_reuse.then_some(settings.idle_timeout)).await;
            return retry::after_failure(&self.lease.pooled.shared, self.job, error, true);
        }
        self.job.fail(error);
        let answer = poll_fn(|cx| match self.job.poll_aborted(cx) {
            Poll::Ready(()) => Poll::Ready(false),
            Poll::Pending => {
                self.transport.drive(cx, |cx| sending.as_mut().poll(cx)).map(|it| it.is_ok())
            }
        });
        let answered = timeout(settings.abandon_hold, answer).await == Some(true);
        self.release(answered.then_some(settings.idle_timeout)).await;
    }

    fn handle_send_error(
        mut self,
        mut failure: TrySendError<Request<Upload>>,
        watch: &UploadWatch,
        sent_before: bool,
    ) {
        let (shared, returned) = (&self.lease.pooled.shared, failure.take_message());
        let cause = failure.into_error();
        let unsent = returned.is_some() || self.transport.was_declined(&cause);
        if let Some(request) = returned {
            let (head, upload) = request.into_parts();
            self.job.body = Some(upload.body);
            if self.job.head.headers.is_empty() {
                self.job.head.headers = head.headers;
            }
        }
        let error = match watch.take_failure() {
            Some(cause) => Error::new(ErrorKind::RequestBody).because(cause),
            None if cause.is_user() => Error::new(ErrorKind::InvalidRequest).because(cause),
            None if cause.is_parse() => Error::new(ErrorKind::Protocol).because(cause),
            None => Error::new(ErrorKind::ConnectionLost).because(cause),
        };
        self.lease.release(None);
        if unsent {
            self.job.sent = sent_before;
            return retry::redispatch(shared, self.job, error);
        }
        if error.kind() == ErrorKind::ConnectionLost {
            self.lease.pooled.retire_idle_on_route();
        }
        retry::after_failure(shared, self.job, error, true);
    }

    async fn receive(mut self, response: Response<Incoming>) {
        let (shared, settings) = (&self.lease.pooled.shared, &self.lease.pooled.shared.settings);
        let (mut head, source) = response.into_parts();
        let keep_alive = (settings.reuse)(&head).then(|| {
            (settings.keep_alive)(&head).unwrap_or(Duration::MAX).min(settings.idle_timeout)
        });
        let next_attempt = NextAttempt::to_response(&self.job, &head, settings);
        let mut download = Download::new(&mut head, source, settings);
        let first_bytes =
            download.read_start(self.transport, &self.job, next_attempt.is_none()).await;
        match (next_attempt, first_bytes) {
            (Some(next_attempt), _) => {
                self.release(keep_alive).await;
                next_attempt.start(shared, self.job);
            }
            (None, Err(error)) => {
                self.release(keep_alive.filter(|_| error.kind() == ErrorKind::Cancelled)).await;
                retry::after_failure(shared, self.job, error, true);
            }
            (None, Ok(whole)) if download.has_ended() => {
                // First, so that a call made by the callback finds this connection free.
                self.release(keep_alive).await;
                self.job.complete(Response::from_parts(head, whole.into()));
            }
            (None, Ok(first_bytes)) => {
                let (mut sender, rest) = Body::pipe(download.remaining());
                self.job.complete(Response::from_parts(head, rest.preceded_by(first_bytes)));
                let outcome =
                    Box::pin(download.stream_rest(self.transport, &self.job, &mut sender)).await;
                let stalled = outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::ReadTimeout);
                self.release(keep_alive.filter(|_| !stalled)).await;
                match outcome {
                    Ok(()) => sender.finish(),
                    Err(error) => sender.fail(BodyError::failed(error.sent(true))),
                }
            }
        }
    }

    async fn release(&mut self, keep_alive: Option<Duration>) {
        let is_reusable = keep_alive.is_some() && self.transport.is_reusable().await;
        self.lease.release(keep_alive.filter(|_| is_reusable));
    }
}
