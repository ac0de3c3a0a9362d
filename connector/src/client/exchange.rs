//! One attempt at a job.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_lite::future::poll_once;
use http::{Response, StatusCode, response};

use super::download::Download;
use super::job::Job;
use super::lease::Lease;
use super::retry::{self, NextAttempt};
use super::{Error, ErrorKind};
use crate::reactor::{after, now, timeout};
use crate::upstream::{Call, Connection, Upgraded};
use crate::{Body, BodyError};

/// What an attempt leaves of its connection.
pub(super) enum Left {
    Connection(Connection),
    Nothing,
    /// The server agreed to another protocol. The connection is no longer the pool's.
    Tunnel(Box<Job>, Box<response::Parts>, Box<dyn Upgraded>),
}

/// Makes the attempt, releases the connection, and ends or continues the job.
pub(super) async fn run(mut lease: Lease<'_>, connection: Connection, mut job: Box<Job>) -> Left {
    if let Poll::Ready(error) = poll_fn(|cx| Poll::Ready(job.poll_ended(cx))).await {
        lease.release(Some(lease.pooled.shared.settings.idle_timeout));
        job.fail(error);
        return Left::Connection(connection);
    }
    let (body, length) = job.body_for_attempt();
    let sent_before = std::mem::replace(&mut job.sent, true);
    let mut call = connection.send_announcing(&job.head, body, length, &|_| {});
    let head = poll_fn(|cx| {
        if let Poll::Ready(head) = poll_head(&mut call, cx) {
            return Poll::Ready(Ok(head));
        }
        // A wait for the body's source does not count against the server.
        let deadline = after(call.waiting_since().unwrap_or_else(now), job.response_timeout);
        job.poll_ended_by(cx, deadline, ErrorKind::ResponseTimeout).map(Err)
    });
    match head.await {
        Ok(Ok(head)) if head.status == StatusCode::SWITCHING_PROTOCOLS => {
            if let Some(server) = call.into_upgraded() {
                return Left::Tunnel(job, Box::new(head), server);
            }
            let cause = "it switched protocols over HTTP/2, or before the request's end";
            job.fail(Error::new(ErrorKind::Protocol).because(cause));
            Left::Nothing
        }
        Ok(Ok(head)) => receive(lease, call, job, head).await,
        Ok(Err(error)) => {
            lease.release(None);
            if error.may_have_been_sent() {
                if error.kind() == ErrorKind::ConnectionLost {
                    lease.pooled.retire_idle_on_route();
                }
                retry::after_failure(&lease.pooled.shared, job, error, true);
            } else {
                (job.sent, job.body) = (sent_before, call.take_unsent_body().or(job.body.take()));
                retry::redispatch(&lease.pooled.shared, job, error);
            }
            Left::Nothing
        }
        Err(error) => Box::pin(give_up(lease, call, job, error)).await,
    }
}

fn poll_head(call: &mut Call, cx: &mut Context<'_>) -> Poll<Result<response::Parts, Error>> {
    let head = call.poll_head(cx);
    call.or_body_error(head)
}

/// The caller gave up, but the server may still be at work.
async fn give_up(mut lease: Lease<'_>, mut call: Call, mut job: Box<Job>, error: Error) -> Left {
    let (shared, settings) = (&lease.pooled.shared, &lease.pooled.shared.settings);
    if settings.abandon_hold.is_zero() {
        // After a timeout the connection may be dead, so it is reused only after a cancel.
        let may_reuse = error.kind() == ErrorKind::Cancelled;
        let left = release(&mut lease, call, may_reuse.then_some(Reuse::Unsaid));
        retry::after_failure(shared, job, error, true);
        return left;
    }
    job.fail(error);
    let answer = poll_fn(|cx| match job.poll_aborted(cx) {
        Poll::Ready(()) => Poll::Ready(false),
        Poll::Pending => poll_head(&mut call, cx).map(|head| head.is_ok()),
    });
    let answered = timeout(settings.abandon_hold, answer).await == Some(true);
    if answered {
        // A short body that came with the head need not cost the connection.
        poll_once(poll_fn(|cx| call.poll_chunk(cx))).await;
    }
    release(&mut lease, call, answered.then_some(Reuse::Unsaid))
}

async fn receive(
    mut lease: Lease<'_>,
    mut call: Call,
    mut job: Box<Job>,
    mut head: response::Parts,
) -> Left {
    let (shared, settings) = (&lease.pooled.shared, &lease.pooled.shared.settings);
    let reuse = (settings.reuse)(&head)
        .then(|| (settings.keep_alive)(&head).map_or(Reuse::Unsaid, Reuse::Within));
    let next_attempt = NextAttempt::to_response(&job, &head, settings);
    let mut download = Download::new(&mut head, &mut call, settings);
    let first_bytes = download.read_start(&job, next_attempt.is_none()).await;
    let left;
    match (next_attempt, first_bytes) {
        (Some(next_attempt), _) => {
            left = release(&mut lease, call, reuse);
            next_attempt.start(shared, job);
        }
        (None, Err(error)) => {
            left =
                release(&mut lease, call, reuse.filter(|_| error.kind() == ErrorKind::Cancelled));
            retry::after_failure(shared, job, error, true);
        }
        (None, Ok(whole)) if download.has_ended() => {
            // First, so that a call made by the callback finds this connection free.
            left = release(&mut lease, call, reuse);
            job.complete(Response::from_parts(head, whole.into()));
        }
        (None, Ok(first_bytes)) => {
            let (mut sender, rest) = Body::pipe(download.remaining());
            job.complete(Response::from_parts(head, rest.preceded_by(first_bytes)));
            let outcome = Box::pin(download.stream_rest(&job, &mut sender)).await;
            let stalled = outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::ReadTimeout);
            left = release(&mut lease, call, reuse.filter(|_| !stalled));
            match outcome {
                Ok(()) => sender.finish(),
                Err(error) => sender.fail(BodyError::failed(error.sent(true))),
            }
        }
    }
    left
}

/// How long the server keeps an idle connection.
#[derive(Clone, Copy)]
enum Reuse {
    Within(Duration),
    Unsaid,
}

fn release(lease: &mut Lease<'_>, call: Call, reuse: Option<Reuse>) -> Left {
    let kept = call.into_connection().filter(|it| !it.may_get_stray_body());
    let Some((mut connection, reuse)) = kept.zip(reuse) else {
        lease.release(None);
        return Left::Nothing;
    };
    let mut idle_timeout = lease.pooled.shared.settings.idle_timeout;
    if let Reuse::Within(limit) = reuse {
        connection.set_fresh_for(limit);
        idle_timeout = idle_timeout.min(limit);
    }
    lease.release(Some(idle_timeout));
    Left::Connection(connection)
}
