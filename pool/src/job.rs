//! A task with its type erased, in the queue or outside it.

use std::fmt::{self, Debug};
use std::sync::Arc;

use crate::JoinError;
use crate::error::contain;
use crate::runner::Runner;

pub(crate) enum Job {
    /// From `execute`: nobody can cancel it or wait for it.
    Plain(Box<dyn FnOnce() + Send>),
    /// From `submit`: shared with a handle.
    Tracked(Arc<dyn Tracked>),
}

/// The pool's side of a task that has a handle. Each method does nothing if it was cancelled.
pub(crate) trait Tracked: Send + Sync {
    fn run_on(&self, runner: &Runner, queued_at: u64);
    fn run_here(&self);
    fn is_waiting(&self) -> bool;
    /// Returns whether the caller must now give back the task's place.
    fn give_up_place(&self) -> bool;
    fn abandon(&self, error: JoinError);
}

impl Job {
    #[inline]
    pub(crate) fn run_on(self, runner: &Runner, queued_at: u64) {
        match self {
            Self::Plain(task) => {
                runner.begin(queued_at);
                drop(runner.perform(task));
            }
            Self::Tracked(task) => task.run_on(runner, queued_at),
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        match self {
            Self::Plain(_) => true,
            Self::Tracked(task) => task.is_waiting(),
        }
    }

    pub(crate) fn give_up_place(&self) -> bool {
        match self {
            Self::Plain(_) => true,
            Self::Tracked(task) => task.give_up_place(),
        }
    }
}

/// A task that the pool will not run, given to a rejection handler or returned by
/// [`Pool::shutdown_now`](crate::Pool::shutdown_now).
///
/// Its handle, if it has one, resolves when the task is run or dropped. Dropping gives
/// [`JoinError::Rejected`] in the first case and [`JoinError::Cancelled`] in the second.
pub struct Task(Option<(Job, JoinError)>);

impl Task {
    pub(crate) fn new(job: Job, if_dropped: JoinError) -> Self {
        Self(Some((job, if_dropped)))
    }

    /// Runs the task on this thread, without the pool's hooks. A panic in it goes to its handle,
    /// and not to the caller.
    pub fn run(mut self) {
        match self.0.take() {
            Some((Job::Plain(task), _)) => contain(task),
            Some((Job::Tracked(task), _)) => task.run_here(),
            None => {}
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some((Job::Tracked(task), error)) = self.0.take() {
            task.abandon(error);
        }
    }
}

impl Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
