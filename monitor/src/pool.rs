//! [`Watched`] for the pool of `cofferdam-pool`.

use std::fmt;
use std::time::Instant;

use cofferdam_pool::{Pool, RunningTask, Subject, Worker};

use crate::{PoolSample, TaskSample, Watched, WorkerSample};

type Irreplaceable = dyn Fn(&dyn Subject) -> bool + Send + Sync;

/// The pool's core size is its min. Tasks say more about themselves through
/// [`cofferdam_pool::task`]. The watch holds a handle, which keeps the pool running.
impl Watched for Pool {
    fn sample(&self, now: Instant) -> PoolSample {
        sample_pool(self, now, &|_| false)
    }

    fn interrupt(&self, id: u64) {
        if let Some(task) = self.workers().iter().filter_map(Worker::task).find(|it| it.id() == id)
        {
            task.interrupt();
        }
    }

    fn set_replacements(&self, count: usize) {
        Pool::set_replacements(self, count);
    }
}

/// A [`Pool`] in which the workers of some tasks must not be replaced.
///
/// ```
/// use std::{any::Any, net::SocketAddr, time::Duration};
/// use cofferdam_monitor::{Policy, Watchdog, WatchedPool};
///
/// // Here, a task that calls another server has that server's address as its subject.
/// let pool = cofferdam_pool::Pool::builder("calls").workers(4..=4).build()?;
/// let watched = WatchedPool::new(pool).irreplaceable(|it| (it as &dyn Any).is::<SocketAddr>());
///
/// let watchdog = Watchdog::builder().start()?;
/// let watch = watchdog.watch("calls", watched, Policy::new(Duration::from_secs(5)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct WatchedPool {
    pool: Pool,
    irreplaceable: Box<Irreplaceable>,
}

impl WatchedPool {
    /// So far, the same as watching `pool` itself.
    pub fn new(pool: Pool) -> Self {
        Self { pool, irreplaceable: Box::new(|_| false) }
    }

    /// Starts no replacement for a task whose [subject](cofferdam_pool::task::set_subject)
    /// passes `test`. Such a task is still reported and interrupted.
    pub fn irreplaceable(
        self,
        test: impl Fn(&dyn Subject) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { irreplaceable: Box::new(test), ..self }
    }
}

impl Watched for WatchedPool {
    fn sample(&self, now: Instant) -> PoolSample {
        sample_pool(&self.pool, now, &self.irreplaceable)
    }

    fn interrupt(&self, task: u64) {
        self.pool.interrupt(task);
    }

    fn set_replacements(&self, count: usize) {
        self.pool.set_replacements(count);
    }
}

impl fmt::Debug for WatchedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WatchedPool").field("pool", &self.pool).finish_non_exhaustive()
    }
}

fn sample_pool(pool: &Pool, now: Instant, test: &dyn Fn(&dyn Subject) -> bool) -> PoolSample {
    let stats = pool.stats();
    let workers = pool.workers().into_iter().map(|worker| {
        WorkerSample::new(worker.thread_name())
            .os_thread_id(worker.os_thread_id())
            .task(worker.task().map(|task| sample_task(&task, now, test)))
    });
    PoolSample::new(stats.core, stats.max, workers)
}

fn sample_task(
    task: &RunningTask,
    now: Instant,
    irreplaceable: &dyn Fn(&dyn Subject) -> bool,
) -> TaskSample {
    let subject = task.subject();
    TaskSample {
        id: task.id(),
        busy_for: task.busy_for(now),
        activity: task.activity(),
        replaceable: !subject.as_deref().is_some_and(irreplaceable),
        subject: subject.map(|subject| subject as _),
        stack: None,
    }
}
