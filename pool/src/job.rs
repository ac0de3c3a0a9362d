//! A task with its type erased, in the queue or outside it.

use std::fmt::{self, Debug};

use crate::JoinError;
use crate::error::contain;
use crate::runner::Runner;

/// Two words, so that it travels in registers and takes little of the queue's cache lines.
pub(crate) type Job = Box<dyn Queued>;

pub(crate) trait Queued: Send {
    fn run_on(self: Box<Self>, runner: &Runner);
    fn run_here(self: Box<Self>);
    fn cancellable(&self) -> Option<&dyn Cancellable>;
}

/// A task from `execute`, or one from `submit`, which is shared with its handle.
pub(crate) trait Work: Send + 'static {
    fn run_on(self, runner: &Runner, queued_at: u64);
    fn run_here(self);
    fn cancellable(&self) -> Option<&dyn Cancellable>;
}

/// What the pool asks of a task that has a handle, and so may have been cancelled.
pub(crate) trait Cancellable {
    fn is_waiting(&self) -> bool;
    /// Returns whether the caller must now give back the task's permit.
    fn give_up_permit(&self) -> bool;
    fn abandon(&self, error: JoinError);
}

/// When a job was queued, on the pool's clock. A pool without timing uses `()`, so that a closure
/// that captures nothing needs no allocation.
pub(crate) trait Stamp: Send + 'static {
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

#[inline]
pub(crate) fn erase(work: impl Work, queued_at: impl Stamp) -> Job {
    Box::new((work, queued_at))
}

impl<W: Work, S: Stamp> Queued for (W, S) {
    fn run_on(self: Box<Self>, runner: &Runner) {
        let (work, queued_at) = *self;
        work.run_on(runner, queued_at.nanos());
    }

    fn run_here(self: Box<Self>) {
        self.0.run_here();
    }

    fn cancellable(&self) -> Option<&dyn Cancellable> {
        self.0.cancellable()
    }
}

impl<F: FnOnce() + Send + 'static> Work for F {
    #[inline]
    fn run_on(self, runner: &Runner, queued_at: u64) {
        runner.begin(queued_at);
        drop(runner.perform(self));
    }

    fn run_here(self) {
        contain(self);
    }

    fn cancellable(&self) -> Option<&dyn Cancellable> {
        None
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
            && let Some(cancellable) = job.cancellable()
        {
            cancellable.abandon(error);
        }
    }
}

impl Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
