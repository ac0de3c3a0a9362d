//! Awaiting a blocking closure from async code.

use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::{Cause, Handle, JoinError, Panic, Pool, Rejected, task};

impl Pool {
    /// Runs `task` on a worker, in place of tokio's `spawn_blocking`. It works with any runtime.
    ///
    /// If the future is dropped, as when a client leaves, a task that has not started never will,
    /// and one that is running is [interrupted](crate::task). It never blocks the caller: a full
    /// pool refuses the task whatever its [`Policy`](crate::Policy).
    ///
    /// The watchdog calls the task by the file and line of this call, unless it
    /// [sets a subject](task::set_subject).
    ///
    /// ```
    /// let pool = cofferdam_pool::Pool::builder("database").workers(0..=8).build()?;
    /// let total = futures_lite::future::block_on(async { pool.run(|| 19 + 23).await })?;
    /// assert_eq!(total, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn run<F, T>(&self, task: F) -> RunFuture<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let caller = Location::caller();
        let named = move || {
            task::set_subject(Arc::new(caller));
            task()
        };
        let submitted = self.submit_timeout(named, Duration::ZERO);
        RunFuture(Some(submitted.map(AbortOnDrop).map_err(Rejected::into_cause)))
    }
}

/// A handle that cancels or interrupts its task when it is dropped.
pub(crate) struct AbortOnDrop<T>(pub(crate) Handle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        if !self.0.is_finished() && !self.0.cancel() {
            self.0.interrupt();
        }
    }
}

/// The future from [`Pool::run`].
#[must_use = "dropping it cancels or interrupts the task"]
pub struct RunFuture<T>(Option<Result<AbortOnDrop<T>, Cause>>);

impl<T> Future for RunFuture<T> {
    type Output = Result<T, RunError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(Ok(AbortOnDrop(handle))) = &mut self.0 {
            return Poll::Ready(ready!(Pin::new(handle).poll(context)).map_err(
                |error| match error {
                    JoinError::Panicked(panic) => RunError::Panicked(panic),
                    JoinError::Rejected => RunError::Rejected(Cause::Full),
                    _ => RunError::Rejected(Cause::ShutDown),
                },
            ));
        }
        let cause = self.0.take().and_then(Result::err);
        let cause = cause.expect("a future was polled after it had given its result");
        Poll::Ready(Err(RunError::Rejected(cause)))
    }
}

impl<T> Debug for RunFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunFuture").finish_non_exhaustive()
    }
}

/// Why [`Pool::run`] gave no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum RunError {
    /// The task never ran: the pool refused it, or took it out of the queue again.
    Rejected(Cause),
    /// The task panicked.
    Panicked(Panic),
}

impl Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(cause) => write!(f, "the task was refused: {cause}"),
            Self::Panicked(panic) => panic.describe(f),
        }
    }
}

impl Error for RunError {}
