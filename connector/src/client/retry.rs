//! What follows an attempt that is not the end of its call.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use http::response;

use super::Error;
use super::dispatch::Shared;
use super::job::Job;
use super::redirect::Redirect;
use super::settings::Settings;
use super::strategy::Attempt;
use crate::reactor::{after, now, sleep};

/// Stops a server that declines every request from keeping a call for ever.
const MAX_REDISPATCHES: u32 = 8;

pub(super) enum NextAttempt {
    Retry(Duration),
    Redirect(Result<Redirect, Error>),
}

impl NextAttempt {
    pub(super) fn to_response(
        job: &Job,
        head: &response::Parts,
        settings: &Settings,
    ) -> Option<Self> {
        let redirect = Redirect::of(job, head, settings.max_redirects).map(Self::Redirect);
        redirect.or_else(|| next_retry(job, Ok(head), settings))
    }

    pub(super) fn start(self, shared: &Arc<Shared>, mut job: Box<Job>) {
        match self {
            Self::Retry(delay) => {
                job.retries += 1;
                shared.tasks.spawn_here(dispatch_after(delay, Arc::clone(shared), job));
            }
            Self::Redirect(Ok(redirect)) => {
                redirect.apply(&mut job);
                shared.dispatch(job);
            }
            Self::Redirect(Err(error)) => job.fail(error),
        }
    }
}

/// `sent` says whether this attempt may have reached the server.
pub(super) fn after_failure(shared: &Arc<Shared>, mut job: Box<Job>, error: Error, sent: bool) {
    let error = error.sent(sent);
    let cancelled = error.kind() == super::ErrorKind::Cancelled;
    match (!cancelled).then(|| next_retry(&job, Err(&error), &shared.settings)).flatten() {
        Some(next_attempt) => next_attempt.start(shared, job),
        None => job.fail(error),
    }
}

/// Moves a job from a closing connection to another. The server has not acted on it, so this does
/// not count as a retry.
pub(super) fn redispatch(shared: &Arc<Shared>, mut job: Box<Job>, error: Error) {
    job.redispatches += 1;
    if job.redispatches <= MAX_REDISPATCHES && job.body.is_some() {
        shared.dispatch(job);
    } else {
        after_failure(shared, job, error, false);
    }
}

fn next_retry(
    job: &Job,
    result: Result<&response::Parts, &Error>,
    settings: &Settings,
) -> Option<NextAttempt> {
    let strategy = settings.retry.as_ref().filter(|_| job.body.is_some())?;
    let delay = strategy(&Attempt { request: &job.head, result, retries: job.retries })?;
    job.deadline.is_none_or(|end| after(now(), delay) < end).then_some(NextAttempt::Retry(delay))
}

async fn dispatch_after(delay: Duration, shared: Arc<Shared>, mut job: Box<Job>) {
    let waited = async {
        sleep(delay).await;
        None
    };
    match poll_fn(|cx| job.poll_ended(cx).map(Some)).or(waited).await {
        Some(error) => job.fail(error),
        None => shared.dispatch(job),
    }
}
