//! What becomes of a task that the pool cannot take.

use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::io;
use std::sync::Arc;

use crate::{Pool, Task};

type Handler = dyn Fn(Task, &Pool) + Send + Sync;

/// What a full pool does with one more task.
///
/// It applies to [`Cause::Full`] alone. For any other cause the task comes back to the caller.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Policy {
    /// Return it to the caller in a [`Rejected`].
    #[default]
    Abort,
    /// Run it on the thread that submitted it, which slows that producer down.
    CallerRuns,
    /// Drop it.
    Discard,
    /// Drop the task that has waited longest and queue this one. With no queue, drop this one.
    DiscardOldest,
    /// Give it to a handler; see [`Policy::custom`].
    Custom(Arc<Handler>),
}

impl Policy {
    /// Calls `handler` on the submitting thread, with the task and the pool that is full.
    ///
    /// To try that pool again use [`Pool::execute_timeout`], which does not call the handler.
    pub fn custom(handler: impl Fn(Task, &Pool) + Send + Sync + 'static) -> Self {
        Self::Custom(Arc::new(handler))
    }
}

impl Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Abort => "Abort",
            Self::CallerRuns => "CallerRuns",
            Self::Discard => "Discard",
            Self::DiscardOldest => "DiscardOldest",
            Self::Custom(_) => "Custom",
        })
    }
}

/// Why a pool refused a task.
#[derive(Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The pool is at its max, and its queue is full.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// The task needed a new worker, and the system refused the thread.
    Spawn(io::Error),
    /// The task that was waiting for room was interrupted.
    Interrupted,
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => f.write_str("the pool is full"),
            Self::ShutDown => f.write_str("the pool is shut down"),
            Self::Spawn(error) => write!(f, "the system refused a thread: {error}"),
            Self::Interrupted => f.write_str("the wait for room was interrupted"),
        }
    }
}

/// A task that the pool refused, and why.
pub struct Rejected<F> {
    cause: Cause,
    task: F,
}

impl<F> Rejected<F> {
    pub(crate) fn new(cause: Cause, task: F) -> Self {
        Self { cause, task }
    }

    /// Why it was refused.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// The task, which has not run.
    pub fn into_task(self) -> F {
        self.task
    }

    /// The cause alone, which is an error that is `Sync` even where the task is not.
    pub fn into_cause(self) -> Cause {
        self.cause
    }
}

impl<F> Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("cause", &self.cause).finish_non_exhaustive()
    }
}

impl<F> Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the task was refused: {}", self.cause)
    }
}

impl Error for Cause {}

impl<F> Error for Rejected<F> {}
