//! Starts a handler with its first mount, and stops it with its last.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Error, Handler};

/// How long anything waits for a handler's `stop`. A slower one goes on by itself.
const STOP_WAIT: Duration = Duration::from_secs(5);

/// One handler, whichever applications and versions mount it.
pub struct HandlerLifecycle {
    pub handler: Arc<dyn Handler>,
    /// Its position in the order of starts.
    rank: usize,
    state: Mutex<State>,
    settled: Condvar,
}

#[derive(Default)]
struct State {
    mounts: usize,
    /// True during a start or a stop, so that the two never overlap.
    busy: bool,
}

impl HandlerLifecycle {
    pub fn mount(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        self.settled.wait_while_for(&mut state, |state| state.busy, STOP_WAIT);
        if state.busy {
            return Err(Error::internal("a handler cannot start again until its stop returns"));
        }
        if state.mounts == 0 {
            state.busy = true;
            let start = || catch_unwind(AssertUnwindSafe(|| self.handler.start()));
            let started = MutexGuard::unlocked(&mut state, start);
            state.busy = false;
            self.settled.notify_all();
            started.map_err(|_| Error::internal("a handler panicked as it started"))??;
        }
        state.mounts += 1;
        Ok(())
    }

    /// Removes `count` mounts, and stops the handler if those were its last.
    pub(crate) fn unmount(self: &Arc<Self>, count: usize) {
        let mut state = self.state.lock();
        let was_running = state.mounts > 0;
        state.mounts = state.mounts.saturating_sub(count);
        if was_running && state.mounts == 0 {
            state.busy = true;
            drop(state);
            self.stop_on_own_thread();
        }
    }

    /// Waits a while for the stop, which keeps handlers stopping in order unless one hangs.
    fn stop_on_own_thread(self: &Arc<Self>) {
        let (this, (stopped, has_stopped)) = (Arc::clone(self), oneshot::channel());
        let spawned = thread::Builder::new().name("handler-stop".into()).spawn(move || {
            this.stop();
            // The caller then holds the last reference, and drops the handler before it goes on.
            drop(this);
            _ = stopped.send(());
        });
        if spawned.is_err() {
            self.stop();
        } else if has_stopped.recv_timeout(STOP_WAIT).is_err() {
            tracing::warn!("a handler has been stopping for {STOP_WAIT:?}; going on without it");
        }
    }

    fn stop(&self) {
        if catch_unwind(AssertUnwindSafe(|| self.handler.stop())).is_err() {
            tracing::error!("a handler panicked as it stopped");
        }
        self.state.lock().busy = false;
        self.settled.notify_all();
    }

    fn wait_until_settled(&self) {
        self.settled.wait_while(&mut self.state.lock(), |state| state.busy);
    }
}

/// Every handler that runs, starts or stops.
#[derive(Default)]
pub struct HandlerRegistry(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    by_address: HashMap<usize, Weak<HandlerLifecycle>>,
    last_rank: usize,
}

impl HandlerRegistry {
    pub fn of(&self, handler: &Arc<dyn Handler>) -> Arc<HandlerLifecycle> {
        let Registry { by_address, last_rank } = &mut *self.0.lock();
        let known = by_address.entry(Arc::as_ptr(handler).addr()).or_default();
        known.upgrade().unwrap_or_else(|| {
            *last_rank += 1;
            let lifecycle = Arc::new(HandlerLifecycle {
                handler: Arc::clone(handler),
                rank: *last_rank,
                state: Mutex::default(),
                settled: Condvar::new(),
            });
            *known = Arc::downgrade(&lifecycle);
            lifecycle
        })
    }

    pub(crate) fn forget_ended(&self) {
        self.0.lock().by_address.retain(|_, lifecycle| lifecycle.strong_count() > 0);
    }

    /// Returns a job that stops them all, last first, and ends when every stop has returned.
    pub(crate) fn stop_all_job(&self) -> impl FnOnce() + Send + use<> {
        let mut all: Vec<_> = self.0.lock().by_address.values().filter_map(Weak::upgrade).collect();
        all.sort_by_key(|lifecycle| std::cmp::Reverse(lifecycle.rank));
        move || {
            for lifecycle in &all {
                lifecycle.unmount(usize::MAX);
            }
            // One that was still starting has a mount only now.
            for lifecycle in &all {
                lifecycle.wait_until_settled();
                lifecycle.unmount(usize::MAX);
            }
        }
    }
}
