//! A task with its type erased, in the queue or outside it.

use std::fmt::{self, Debug};
use std::sync::Arc;

use crate::JoinError;
use crate::error::contain;
use crate::runner::Runner;

/// An entry of the queue. Either kind takes at most one allocation.
pub(crate) enum Job {
    /// From `execute`.
    Plain(Box<dyn Plain>),
    /// From `submit`. The task's handle points to the same allocation.
    Tracked(Arc<dyn Tracked>),
}

impl Job {
    /// `queued_at` is on the pool's clock. Without it, a closure that captures nothing needs no
    /// allocation.
    #[inline]
    pub(crate) fn plain(task: impl FnOnce() + Send + 'static, queued_at: Option<u64>) -> Self {
        match queued_at {
            Some(nanos) => Self::Plain(Box::new((task, nanos))),
            None => Self::Plain(Box::new((task, ()))),
        }
    }

    #[inline]
    pub(crate) fn run_on(self, runner: &Runner) {
        match self {
            Self::Plain(task) => task.run_on(runner),
            Self::Tracked(task) => task.run_on(runner),
        }
    }

    fn run_here(self) {
        match self {
            Self::Plain(task) => task.run_here(),
            Self::Tracked(task) => task.run_here(),
        }
    }

    pub(crate) fn tracked(&self) -> Option<&dyn Tracked> {
        match self {
            Self::Plain(_) => None,
            Self::Tracked(task) => Some(&**task),
        }
    }
}

/// A task with no handle.
pub(crate) trait Plain: Send {
    fn run_on(self: Box<Self>, runner: &Runner);
    fn run_here(self: Box<Self>);
}

/// A task that has a handle, and so may have been cancelled.
pub(crate) trait Tracked: Send + Sync {
    fn run_on(&self, runner: &Runner);
    fn run_here(&self);
    fn is_waiting(&self) -> bool;
    /// Returns whether the caller must now give back the task's permit.
    fn give_up_permit(&self) -> bool;
    fn abandon(&self, error: JoinError);
}

/// When a job was queued, or `()` in a pool without timing.
trait Stamp: Send + 'static {
    fn nanos(self) -> u64;
}

impl Stamp for u64 {
    fn nanos(self) -> u64 {
        self
    }
}

impl Stamp for () {
    fn nanos(self) -> u64 {
        0
    }
}

impl<F: FnOnce() + Send + 'static, S: Stamp> Plain for (F, S) {
    fn run_on(self: Box<Self>, runner: &Runner) {
        let (task, queued_at) = *self;
        runner.begin(queued_at.nanos());
        drop(runner.perform(task));
    }

    fn run_here(self: Box<Self>) {
        contain(self.0);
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
        if let Some((job, _)) = self.0.take() {
            job.run_here();
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some((job, error)) = self.0.take()
            && let Some(task) = job.tracked()
        {
            task.abandon(error);
        }
    }
}

impl Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
