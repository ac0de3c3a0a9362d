//! The pool as its owner sees it: resizing, inspecting and shutting down.

use std::fmt::{self, Debug};
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use crate::limits::Sizes;
use crate::shared::Shared;
use crate::{BuildError, Builder, JoinError, Queue, Reservation, Stats, Task, Worker};

/// An elastic, bounded set of threads that run blocking tasks.
///
/// Clones share one pool. Dropping the last one is a [`shutdown`](Self::shutdown): it does not
/// wait, and the tasks that were accepted still run.
#[derive(Clone)]
pub struct Pool(Arc<Owner>);

/// Workers and handles hold the shared state too, so this counts only the pool's clones.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Pool {
    /// Starts to describe a pool, whose threads are called `name-1`, `name-2` and so on.
    pub fn builder(name: impl Into<String>) -> Builder {
        Builder::new(name.into())
    }

    pub(crate) fn new(shared: Shared) -> Self {
        Self(Arc::new(Owner(Arc::new(shared))))
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    /// The name that it was built with.
    pub fn name(&self) -> &str {
        &self.shared().settings.name
    }

    /// The number of accepted tasks for which no worker is free. It takes no lock.
    pub fn queued(&self) -> usize {
        self.shared().capacity.counts().queued() as usize
    }

    /// Its sizes and counts now.
    pub fn stats(&self) -> Stats {
        Stats::of(self.shared())
    }

    /// What each live worker is doing now, oldest worker first.
    pub fn workers(&self) -> Vec<Worker> {
        let members = self.shared().worker_set.lock().members.clone();
        members.into_iter().map(Worker::sample).collect()
    }

    /// Changes the core size and the max together.
    ///
    /// Queued tasks get the new workers at once. Workers above the new max end as soon as they
    /// are idle; no task is interrupted or lost.
    ///
    /// # Errors
    /// [`BuildError::Size`], and then nothing has changed.
    pub fn resize(&self, workers: RangeInclusive<usize>) -> Result<(), BuildError> {
        let (core, max) = Sizes::check(&workers)?;
        self.shared()
            .reconfigure(|worker_set| (worker_set.sizes.core, worker_set.sizes.max) = (core, max));
        Ok(())
    }

    /// Starts the threads that a core size of `core` needs, and changes nothing else.
    ///
    /// A [`resize`](Self::resize) uses them if it comes before the reservation is dropped. So a
    /// caller can find out whether the system has the threads before it commits to a change.
    ///
    /// # Errors
    /// The system refused a thread. Those that had started have ended.
    pub fn reserve_workers(&self, core: usize) -> io::Result<Reservation> {
        self.shared().reserve_workers(core)
    }

    /// Changes the queue. Tasks that no longer fit stay, and new ones wait for it to drain.
    pub fn set_queue(&self, queue: Queue) {
        self.shared().reconfigure(|worker_set| worker_set.sizes.queue = queue);
    }

    /// Changes the keep-alive, also for workers that are already idle.
    pub fn set_keep_alive(&self, keep_alive: Duration) {
        self.shared().reconfigure(|worker_set| worker_set.sizes.keep_alive = keep_alive);
    }

    /// Adds `count` workers in all, to stand in for ones that are stuck.
    ///
    /// They start at once, on top of the workers that the pool has (or of its core size, if that
    /// is more), and do not time out. The max rises by as many. When the count is lowered, workers
    /// above the max end as soon as they are idle. If the system refuses a thread, calling this
    /// again tries again.
    pub fn set_replacements(&self, count: usize) {
        self.shared().set_replacements(count);
    }

    /// Refuses new tasks. Those that were accepted still run; this does not wait for them.
    pub fn shutdown(&self) {
        self.shared().close();
    }

    /// Refuses new tasks, interrupts the running ones, and returns the rest, oldest first.
    ///
    /// A task that slips past it to a worker starts out interrupted.
    pub fn shutdown_now(&self) -> Vec<Task> {
        let shared = self.shared();
        shared.close();
        let unstarted = self.take_queued();
        let members = shared.worker_set.lock().members.clone();
        for member in members {
            member.slot.interrupt_this_and_later_tasks();
        }
        unstarted
    }

    /// Takes the tasks that have not started out of the queue, oldest first. The pool stays open.
    pub fn take_queued(&self) -> Vec<Task> {
        let unstarted = std::iter::from_fn(|| self.shared().evict_oldest());
        unstarted.map(|job| Task::new(job, JoinError::Cancelled)).collect()
    }

    /// Whether it refuses new tasks for good.
    pub fn is_shutdown(&self) -> bool {
        self.shared().capacity.is_closed()
    }

    /// Whether it is shut down and every task and stop hook has returned.
    pub fn is_terminated(&self) -> bool {
        self.shared().is_terminated()
    }

    /// Waits until it [is terminated](Self::is_terminated). Returns false if the time ran out, or
    /// the calling task was interrupted.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.shared().termination.wait(timeout, || self.is_terminated().then_some(())).is_ok()
    }
}

impl Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("name", &self.name()).finish_non_exhaustive()
    }
}
