//! Running a batch of tasks, as `invokeAll` and `invokeAny` of Java's `ExecutorService` do.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crate::run::AbortOnDrop;
use crate::sync::{Mutex, Parker};
use crate::wait::{self, GaveUp};
use crate::{Cause, JoinError, Pool};

/// The result of each task, in the order in which they were given.
type Results<T> = Vec<Result<T, JoinError>>;

impl Pool {
    /// Runs every task, waits for them all, and returns their results in the same order.
    ///
    /// # Errors
    /// The pool refused a task, or the calling task was interrupted. The tasks that had been
    /// accepted are then cancelled or interrupted.
    pub fn invoke_all<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<Results<T>, InvokeError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_all`](Self::invoke_all), but waits no longer than `timeout` in all. A task
    /// that has not finished by then is cancelled or interrupted, and its result is
    /// [`JoinError::TimedOut`].
    ///
    /// # Errors
    /// As for `invoke_all`.
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<Results<T>, InvokeError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (mut batch, mut results) = (Batch::new(timeout), Vec::new());
        for task in tasks {
            results.push(Err(JoinError::TimedOut));
            // Under `CallerRuns`, submitting alone can take all the time.
            if !batch.is_past_deadline() {
                batch.submit(self, task).map_err(InvokeError::Rejected)?;
            }
        }
        while batch.unfinished > 0 {
            match batch.wait_for_next() {
                Ok((index, result)) => results[index] = result,
                Err(GaveUp::TimedOut) => break,
                Err(GaveUp::Interrupted) => return Err(InvokeError::Interrupted),
            }
        }
        Ok(results)
    }

    /// Runs the tasks, and returns the value of the first to succeed. The others are cancelled or
    /// interrupted, and it does not wait for them to end.
    ///
    /// ```
    /// let pool = cofferdam_pool::Pool::builder("lookups").workers(2..=2).build()?;
    /// let attempts = ["forty-two", "42"].map(|text| move || text.parse::<u32>());
    /// assert_eq!(pool.invoke_any(attempts)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If no task succeeds, the failure of the last to end. Also if there are no tasks, the pool
    /// refused one, or the calling task was interrupted.
    pub fn invoke_any<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<T, InvokeError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_any`](Self::invoke_any), but waits no longer than `timeout` in all.
    ///
    /// # Errors
    /// As for `invoke_any`, and [`InvokeError::TimedOut`].
    pub fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, InvokeError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let (mut batch, mut tasks) = (Batch::new(timeout), tasks.into_iter().fuse());
        let mut last_failure = InvokeError::NoTasks;
        loop {
            // A task is submitted only while there is no result to look at.
            let (_, result) = if let Some(finished) = batch.take_next() {
                finished
            } else if let Some(task) = tasks.next() {
                batch.submit(self, task).map_err(InvokeError::Rejected)?;
                continue;
            } else if batch.unfinished == 0 {
                return Err(last_failure);
            } else {
                batch.wait_for_next().map_err(|gave_up| match gave_up {
                    GaveUp::TimedOut => InvokeError::TimedOut,
                    GaveUp::Interrupted => InvokeError::Interrupted,
                })?
            };
            last_failure = match result {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) => InvokeError::Failed(error),
                Err(error) => InvokeError::Join(error),
            };
        }
    }
}

/// Submitted tasks, whose results come in the order in which they finish.
struct Batch<T> {
    /// `None` once the result has been taken.
    handles: Vec<Option<AbortOnDrop<T>>>,
    unfinished: usize,
    /// The indexes of the tasks to poll: new ones, and those that have finished.
    to_poll: Arc<Mutex<VecDeque<usize>>>,
    parker: Parker,
    deadline: Option<Instant>,
}

impl<T: Send + 'static> Batch<T> {
    fn new(timeout: Duration) -> Self {
        Self {
            handles: Vec::new(),
            unfinished: 0,
            to_poll: Arc::default(),
            parker: Parker::new(),
            deadline: wait::deadline_after(timeout),
        }
    }

    fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn submit(
        &mut self,
        pool: &Pool,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<(), Cause> {
        let handle = pool.submit(task).map_err(|rejected| rejected.into_cause())?;
        // The first poll only leaves a waker with the task, unless it has finished already.
        self.to_poll.lock().push_back(self.handles.len());
        self.handles.push(Some(AbortOnDrop(handle)));
        self.unfinished += 1;
        Ok(())
    }

    /// Returns the index and the result of a task that has finished.
    fn take_next(&mut self) -> Option<(usize, Result<T, JoinError>)> {
        loop {
            let index = self.to_poll.lock().pop_front()?;
            let Some(AbortOnDrop(handle)) = &mut self.handles[index] else { continue };
            let (to_poll, caller) = (Arc::clone(&self.to_poll), self.parker.waker());
            let waker = Waker::from(Arc::new(TaskWaker { index, to_poll, caller }));
            if let Poll::Ready(result) = Pin::new(handle).poll(&mut Context::from_waker(&waker)) {
                self.handles[index] = None;
                self.unfinished -= 1;
                return Some((index, result));
            }
        }
    }

    fn wait_for_next(&mut self) -> Result<(usize, Result<T, JoinError>), GaveUp> {
        let (parker, deadline) = (self.parker.clone(), self.deadline);
        wait::block_on(&parker, deadline, || self.take_next())
    }
}

impl<T> Drop for Batch<T> {
    /// Newest first, so that an interrupted worker does not start a task that is about to be
    /// cancelled.
    fn drop(&mut self) {
        while self.handles.pop().is_some() {}
    }
}

struct TaskWaker {
    index: usize,
    to_poll: Arc<Mutex<VecDeque<usize>>>,
    caller: Waker,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.to_poll.lock().push_back(self.index);
        self.caller.wake_by_ref();
    }
}

/// Why [`Pool::invoke_all`] or [`Pool::invoke_any`] gave no value. `E` is a task's own error.
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeError<E = Infallible> {
    /// The pool refused a task.
    Rejected(Cause),
    /// The calling task was interrupted while it waited.
    Interrupted,
    /// `invoke_any` was given no tasks.
    NoTasks,
    /// No task of `invoke_any_timeout` succeeded in time.
    TimedOut,
    /// No task of `invoke_any` succeeded, and the last one returned this error.
    Failed(E),
    /// No task of `invoke_any` succeeded, and the last one panicked or never ran.
    Join(JoinError),
}

impl<E: Display> Display for InvokeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(cause) => write!(f, "a task was refused: {cause}"),
            Self::Interrupted => f.write_str("the wait for the tasks was interrupted"),
            Self::NoTasks => f.write_str("there are no tasks to run"),
            Self::TimedOut => f.write_str("no task succeeded in time"),
            Self::Failed(error) => write!(f, "no task succeeded; the last error: {error}"),
            Self::Join(error) => write!(f, "no task succeeded; the last error: {error}"),
        }
    }
}

impl<E: Debug + Display> Error for InvokeError<E> {}
