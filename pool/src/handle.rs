//! The handle by which a submitter joins, cancels or interrupts one task.

use std::fmt::{self, Debug};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use crate::JoinError;
use crate::shared::Shared;
use crate::sync::Parker;
use crate::task_cell::HandleSide;
use crate::wait::{self, GaveUp};

/// How long a join may yield before it sleeps, in case the task is a short one.
const LONGEST_JOIN_SPIN: Duration = Duration::from_micros(20);

/// The result of a submitted task, which always comes: a value, a panic, cancelled or rejected.
///
/// It is also a [`Future`], for any async runtime. Dropping it lets the task run on.
pub struct Handle<T> {
    cell: Arc<dyn HandleSide<T>>,
    pool: Arc<Shared>,
}

impl<T> Handle<T> {
    pub(crate) fn new(cell: Arc<dyn HandleSide<T>>, pool: Arc<Shared>) -> Self {
        Self { cell, pool }
    }

    /// Waits for the task's result.
    ///
    /// # Errors
    /// The task panicked or never ran, or the calling task was interrupted while it waited.
    pub fn join(self) -> Result<T, JoinError> {
        self.wait(None).unwrap_or(Err(JoinError::Interrupted))
    }

    /// Like [`join`](Self::join), but waits no longer than `timeout`.
    ///
    /// # Errors
    /// The outer error gives the handle back when the time is up.
    pub fn join_timeout(self, timeout: Duration) -> Result<Result<T, JoinError>, Self> {
        match self.wait(wait::deadline_after(timeout)) {
            Ok(result) => Ok(result),
            Err(GaveUp::Interrupted) => Ok(Err(JoinError::Interrupted)),
            Err(GaveUp::TimedOut) => Err(self),
        }
    }

    /// Whether a join would return at once.
    pub fn is_finished(&self) -> bool {
        self.cell.is_finished()
    }

    /// Returns true if the task had not started, and now never will. Its room in the queue is
    /// then free and its closure dropped, even if every worker is stuck.
    pub fn cancel(&self) -> bool {
        self.cell.cancel(&self.pool)
    }

    /// [Interrupts](crate::task) the task. Returns false, and does nothing, if it is not running.
    pub fn interrupt(&self) -> bool {
        self.cell.interrupter().is_some_and(|task| task.interrupt())
    }

    fn wait(&self, deadline: Option<Instant>) -> Result<Result<T, JoinError>, GaveUp> {
        if self.finishes_soon(deadline)
            && let Some(result) = self.cell.poll(Waker::noop())
        {
            return Ok(result);
        }
        let parker = Parker::new();
        let waker = parker.waker();
        wait::block_on(&parker, deadline, || self.cell.poll(&waker))
    }

    fn finishes_soon(&self, deadline: Option<Instant>) -> bool {
        let spin = || {
            let now = Instant::now();
            let left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(now));
            let limit = self.pool.settings.spin.min(LONGEST_JOIN_SPIN).min(left);
            self.pool.spin(now, limit, || self.is_finished().then_some(()))
        };
        self.is_finished() || spin().is_some()
    }
}

impl<T> Future for Handle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.cell.poll(context.waker()).map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}
