//! A task with its type erased, in the queue or outside it.

use std::fmt::{self, Debug};
use std::sync::Arc;

use smallbox::{SmallBox, smallbox};

use crate::JoinError;
use crate::boxes::{BoxSpace, SpareBoxes, TaskBox};
use crate::error::contain;
use crate::runner::Runner;

/// Room for a closure inside its queue entry. With this much, an entry is 56 bytes.
type InlineSpace = [usize; 5];

/// An entry of the queue.
///
/// A small closure is stored in place. Memory that one thread allocates and another frees would
/// cost as much as all the rest of a task's way through the pool.
pub(crate) struct Job(SmallBox<dyn Runnable, InlineSpace>);

/// A closure is never pinned, so [`Task`] is `Unpin` whatever it holds.
impl Unpin for Job {}

impl Job {
    /// For `execute`. `queued_at` is on the pool's clock. Without it, the closure has more room.
    #[inline(always)]
    pub(crate) fn plain(
        task: impl FnOnce() + Send + 'static,
        queued_at: Option<u64>,
        boxes: &SpareBoxes,
    ) -> Self {
        match queued_at {
            Some(nanos) => Self::store((Some(task), nanos), boxes),
            None => Self::store((Some(task), ()), boxes),
        }
    }

    /// `smallbox!` allocates for a task that fits neither the entry nor a reused box.
    #[inline(always)]
    fn store<R: Runnable + 'static>(task: R, boxes: &SpareBoxes) -> Self {
        if fits::<R, InlineSpace>() || !fits::<R, BoxSpace>() {
            return Self(smallbox!(task));
        }
        let mut boxed = boxes.take();
        *boxed = Some(smallbox!(task));
        Self(smallbox!(Some(boxed)))
    }

    /// For `submit`. The task's handle points to the same cell.
    #[inline(always)]
    pub(crate) fn with_handle(cell: Arc<impl Tracked + 'static>) -> Self {
        Self(smallbox!(cell))
    }

    #[inline]
    pub(crate) fn run_on(mut self, runner: &Runner) {
        self.0.run_on(runner);
    }

    fn run_here(mut self) {
        self.0.run_here();
    }

    pub(crate) fn tracked(&self) -> Option<&dyn Tracked> {
        self.0.tracked()
    }
}

const fn fits<T, Space>() -> bool {
    size_of::<T>() <= size_of::<Space>() && align_of::<T>() <= align_of::<Space>()
}

/// A task of any kind. It runs at most once.
pub(crate) trait Runnable: Send {
    fn run_on(&mut self, runner: &Runner);
    fn run_here(&mut self);
    fn tracked(&self) -> Option<&dyn Tracked>;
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
trait QueuedAt: Copy + Send + 'static {
    fn nanos(self) -> u64;
}

impl QueuedAt for u64 {
    fn nanos(self) -> u64 {
        self
    }
}

impl QueuedAt for () {
    fn nanos(self) -> u64 {
        0
    }
}

impl<F: FnOnce() + Send + 'static, S: QueuedAt> Runnable for (Option<F>, S) {
    fn run_on(&mut self, runner: &Runner) {
        let (task, queued_at) = self;
        if let Some(task) = task.take() {
            runner.begin(queued_at.nanos());
            drop(runner.perform(task));
        }
    }

    fn run_here(&mut self) {
        if let Some(task) = self.0.take() {
            contain(task);
        }
    }

    fn tracked(&self) -> Option<&dyn Tracked> {
        None
    }
}

impl Runnable for Option<TaskBox> {
    fn run_on(&mut self, runner: &Runner) {
        let Some(mut boxed) = self.take() else { return };
        if let Some(task) = &mut *boxed {
            task.run_on(runner);
        }
        *boxed = None;
        runner.spare_boxes().give_back(boxed);
    }

    fn run_here(&mut self) {
        if let Some(mut task) = self.take().and_then(|boxed| *boxed) {
            task.run_here();
        }
    }

    fn tracked(&self) -> Option<&dyn Tracked> {
        None
    }
}

impl<T: Tracked> Runnable for Arc<T> {
    fn run_on(&mut self, runner: &Runner) {
        T::run_on(self, runner);
    }

    fn run_here(&mut self) {
        T::run_here(self);
    }

    fn tracked(&self) -> Option<&dyn Tracked> {
        Some(&**self)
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
