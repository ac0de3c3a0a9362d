//! The ways to give a pool a task.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::job::{Work, erase};
use crate::packet::{Packet, Tracked};
use crate::wait::GaveUp;
use crate::{Cause, Handle, JoinError, Policy, Pool, Rejected, Task};

/// Where a task goes that does not come back to its caller.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Queue,
    Policy,
}

impl Pool {
    /// Runs `task` on a worker, with no way to wait for it. This is the cheapest call.
    ///
    /// # Errors
    /// Gives the task back if the pool is shut down, cannot start a thread that it needs, or is
    /// full under [`Policy::Abort`].
    #[inline]
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.send_plain(self.route(), task)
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
        self.send_tracked(self.route(), task)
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
        self.send_plain(self.route_within(timeout), task)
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
        self.send_tracked(self.route_within(timeout), task)
    }

    #[inline]
    fn send_plain<F>(&self, route: Result<Route, Cause>, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        match route {
            Ok(route) => self.send(route, task),
            Err(cause) => return Err(Rejected::new(cause, task)),
        }
        Ok(())
    }

    fn send_tracked<F, T>(
        &self,
        route: Result<Route, Cause>,
        task: F,
    ) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let route = match route {
            Ok(route) => route,
            Err(cause) => return Err(Rejected::new(cause, task)),
        };
        let packet = Arc::new(Packet::new(task, route == Route::Queue));
        let handle = Handle::new(packet.clone(), Arc::clone(self.shared()));
        self.send(route, Tracked(packet));
        Ok(handle)
    }

    #[inline]
    fn send(&self, route: Route, work: impl Work) {
        match route {
            Route::Queue => self.shared().enqueue(work),
            Route::Policy => self.apply_policy(Task::new(erase(work, ()), JoinError::Rejected)),
        }
    }

    #[inline]
    fn route(&self) -> Result<Route, Cause> {
        self.shared().admit().map(|()| Route::Queue).or_else(|cause| self.reroute(cause))
    }

    #[cold]
    fn reroute(&self, cause: Cause) -> Result<Route, Cause> {
        self.count_rejection();
        match (cause, &self.shared().settings.policy) {
            (Cause::Full, Policy::Abort) => Err(Cause::Full),
            (Cause::Full, Policy::DiscardOldest) => self.displace_oldest(),
            (Cause::Full, _) => Ok(Route::Policy),
            (cause, _) => Err(cause),
        }
    }

    fn displace_oldest(&self) -> Result<Route, Cause> {
        let shared = self.shared();
        loop {
            let oldest = shared.limits.has_queue().then(|| shared.evict_oldest()).flatten();
            // Dropped before a place is taken, because dropping may run any code.
            let evicted = oldest.map(|job| drop(Task::new(job, JoinError::Rejected))).is_some();
            match shared.admit() {
                Ok(()) => return Ok(Route::Queue),
                Err(Cause::Full) if evicted => self.count_rejection(),
                Err(Cause::Full) => return Ok(Route::Policy),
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
    fn route_within(&self, timeout: Duration) -> Result<Route, Cause> {
        let admitted = match self.shared().admit() {
            Err(Cause::Full) if !timeout.is_zero() => self.wait_for_room(timeout),
            decided => decided,
        };
        admitted.map(|()| Route::Queue).inspect_err(|_| self.count_rejection())
    }

    #[cold]
    fn wait_for_room(&self, timeout: Duration) -> Result<(), Cause> {
        let shared = self.shared();
        let decided = shared.room.wait(timeout, || {
            shared.ledger.want_room();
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
