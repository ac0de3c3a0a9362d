//! What the watchdog asks of a pool, and what it sees there.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Stack;

/// A pool that a [`Watchdog`](crate::Watchdog) can watch.
pub trait Watched: Send + Sync + 'static {
    /// Lists the live workers as they are at `now`. It must not block.
    fn sample(&self, now: Instant) -> PoolSample;

    /// Interrupts the task with this id, if it still runs, and never a later task of its worker.
    ///
    /// Each call has a thread of its own, so it may block.
    fn interrupt(&self, task: u64);

    /// Keeps `count` extra workers, on top of those that the pool has (or of its min, if that is
    /// more), even above its max. When the count falls, the surplus should retire.
    ///
    /// It is called at every check while the count is not 0, and once more then. It must not block.
    fn set_replacements(&self, count: usize);
}

impl<W: Watched + ?Sized> Watched for Arc<W> {
    fn sample(&self, now: Instant) -> PoolSample {
        W::sample(self, now)
    }

    fn interrupt(&self, task: u64) {
        W::interrupt(self, task);
    }

    fn set_replacements(&self, count: usize) {
        W::set_replacements(self, count);
    }
}

/// A pool at one instant.
#[derive(Clone, Debug)]
pub struct PoolSample {
    pub(crate) min: usize,
    pub(crate) max: usize,
    pub(crate) workers: Vec<WorkerSample>,
}

impl PoolSample {
    /// A pool's configured bounds, which replacements do not change, and all its live workers.
    pub fn new(min: usize, max: usize, workers: impl IntoIterator<Item = WorkerSample>) -> Self {
        Self { min, max, workers: workers.into_iter().collect() }
    }
}

/// A worker at one instant.
#[derive(Clone, Debug)]
#[must_use]
pub struct WorkerSample {
    pub(crate) thread_name: String,
    pub(crate) os_thread_id: Option<u32>,
    pub(crate) task: Option<TaskSample>,
}

impl WorkerSample {
    /// An idle worker.
    pub fn new(thread_name: impl Into<String>) -> Self {
        Self { thread_name: thread_name.into(), os_thread_id: None, task: None }
    }

    /// Sets the kernel's id for the thread, so that a report can say what it waits on.
    pub fn os_thread_id(self, id: impl Into<Option<u32>>) -> Self {
        Self { os_thread_id: id.into(), ..self }
    }

    /// Sets the task that the worker runs.
    pub fn task(self, task: impl Into<Option<TaskSample>>) -> Self {
        Self { task: task.into(), ..self }
    }
}

/// A running task at one instant.
#[derive(Clone)]
#[must_use]
pub struct TaskSample {
    pub(crate) id: u64,
    pub(crate) busy_for: Duration,
    pub(crate) subject: Option<Arc<dyn fmt::Display + Send + Sync>>,
    pub(crate) activity: Option<String>,
    pub(crate) replaceable: bool,
    pub(crate) stack: Option<Stack>,
}

impl TaskSample {
    /// A task whose `id` no other task of the pool ever has. `busy_for` is the time that counts
    /// against the limit.
    pub fn new(id: u64, busy_for: Duration) -> Self {
        Self { id, busy_for, subject: None, activity: None, replaceable: true, stack: None }
    }

    /// Says what the task is, such as a request's method and URL. It is printed only for a report.
    pub fn subject(self, subject: impl fmt::Display + Send + Sync + 'static) -> Self {
        Self { subject: Some(Arc::new(subject)), ..self }
    }

    /// Says what the task is doing now.
    pub fn activity(self, label: impl Into<String>) -> Self {
        Self { activity: Some(label.into()), ..self }
    }

    /// Whether another worker may start while this task is blocked. Default: yes.
    ///
    /// Say no when the pool's size is what protects the thing that the task waits for.
    pub fn replaceable(self, replaceable: bool) -> Self {
        Self { replaceable, ..self }
    }

    /// Whether it counts as blocked. A limit of zero is no limit.
    pub(crate) fn is_past(&self, limit: Duration) -> bool {
        !limit.is_zero() && self.busy_for > limit
    }
}

impl fmt::Debug for TaskSample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSample")
            .field("id", &self.id)
            .field("busy_for", &self.busy_for)
            .field("activity", &self.activity)
            .field("replaceable", &self.replaceable)
            .finish_non_exhaustive()
    }
}
