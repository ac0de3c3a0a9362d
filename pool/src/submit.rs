//! The ways to give a pool a task.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::job::Job;
use crate::task_cell::TaskCell;
use crate::wait::GaveUp;
use crate::{Cause, Handle, JoinError, Policy, Pool, Rejected, Task};

/// Where a task goes that does not come back to its caller.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Queue,
    Policy,
}

impl Pool {
    /// Runs `task` on a worker, with no way to wait for it. This is the cheapest call.
    ///
    /// # Errors
    /// Gives the task back if the pool is shut down, is full under [`Policy::Abort`], or has no
    /// room for it without a thread that the system refuses.
    #[inline]
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send_plain(self.destination(), task)
    }

    /// Runs `task` on a worker, and returns a handle to its result. It never waits for room.
    ///
    /// # Errors
    /// As for [`execute`](Self::execute).
    pub fn submit<F, T>(&self, task: F) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.send_tracked(self.destination(), task)
    }

    /// Like [`execute`](Self::execute), but a full pool makes the caller wait up to `timeout` for
    /// room. The pool's [`Policy`] is not used, and waiters are served in no set order.
    ///
    /// # Errors
    /// Gives the task back, with [`Cause::Full`] if the time ran out.
    pub fn execute_timeout<F>(&self, task: F, timeout: Duration) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send_plain(self.destination_within(timeout), task)
    }

    /// Like [`submit`](Self::submit), but waits for room.
    ///
    /// # Errors
    /// As for [`execute_timeout`](Self::execute_timeout).
    pub fn submit_timeout<F, T>(&self, task: F, timeout: Duration) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.send_tracked(self.destination_within(timeout), task)
    }

    #[inline]
    fn send_plain<F>(
        &self,
        destination: Result<Destination, Cause>,
        task: F,
    ) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let destination = match destination {
            Ok(destination) => destination,
            Err(cause) => return Err(Rejected::new(cause, task)),
        };
        let shared = self.shared();
        self.send(destination, Job::plain(task, shared.timestamp(), &shared.spare_boxes));
        Ok(())
    }

    fn send_tracked<F, T>(
        &self,
        destination: Result<Destination, Cause>,
        task: F,
    ) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let destination = match destination {
            Ok(destination) => destination,
            Err(cause) => return Err(Rejected::new(cause, task)),
        };
        let queued_at = self.shared().timestamp().unwrap_or(0);
        let cell = Arc::new(TaskCell::new(task, destination == Destination::Queue, queued_at));
        let handle = Handle::new(cell.clone(), Arc::clone(self.shared()));
        self.send(destination, Job::with_handle(cell));
        Ok(handle)
    }

    #[inline(always)]
    fn send(&self, destination: Destination, job: Job) {
        match destination {
            Destination::Queue => self.shared().enqueue(job),
            Destination::Policy => self.apply_policy(Task::new(job, JoinError::Rejected)),
        }
    }

    #[inline]
    fn destination(&self) -> Result<Destination, Cause> {
        self.shared().admit().map(|()| Destination::Queue).or_else(|cause| self.redirect(cause))
    }

    #[cold]
    fn redirect(&self, cause: Cause) -> Result<Destination, Cause> {
        self.count_rejection();
        match (cause, &self.shared().settings.policy) {
            (Cause::Full, Policy::Abort) => Err(Cause::Full),
            (Cause::Full, Policy::DiscardOldest) => self.displace_oldest(),
            (Cause::Full, _) => Ok(Destination::Policy),
            (cause, _) => Err(cause),
        }
    }

    fn displace_oldest(&self) -> Result<Destination, Cause> {
        let shared = self.shared();
        loop {
            let oldest = shared.limits.has_queue().then(|| shared.evict_oldest()).flatten();
            // Dropped before a permit is taken, because dropping may run any code.
            let evicted = oldest.map(|job| drop(Task::new(job, JoinError::Rejected))).is_some();
            match shared.admit() {
                Ok(()) => return Ok(Destination::Queue),
                Err(Cause::Full) if evicted => self.count_rejection(),
                Err(Cause::Full) => return Ok(Destination::Policy),
                Err(cause) => return Err(cause),
            }
        }
    }

    #[cold]
    fn apply_policy(&self, task: Task) {
        match &self.shared().settings.policy {
            Policy::CallerRuns => task.run(),
            Policy::Custom(handler) => handler(task, self),
            Policy::Abort | Policy::Discard | Policy::DiscardOldest => drop(task),
        }
    }

    #[inline]
    fn destination_within(&self, timeout: Duration) -> Result<Destination, Cause> {
        let admitted = match self.shared().admit() {
            Err(Cause::Full) if !timeout.is_zero() => self.wait_for_room(timeout),
            decided => decided,
        };
        admitted.map(|()| Destination::Queue).inspect_err(|_| self.count_rejection())
    }

    #[cold]
    fn wait_for_room(&self, timeout: Duration) -> Result<(), Cause> {
        let shared = self.shared();
        let decided = shared.room.wait(timeout, || {
            shared.capacity.want_room();
            Some(shared.admit()).filter(|admitted| !matches!(admitted, Err(Cause::Full)))
        });
        decided.unwrap_or_else(|gave_up| match gave_up {
            GaveUp::TimedOut => Err(Cause::Full),
            GaveUp::Interrupted => Err(Cause::Interrupted),
        })
    }

    fn count_rejection(&self) {
        self.shared().counters.rejected.fetch_add(1, Relaxed);
    }
}
