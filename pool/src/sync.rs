//! Chooses between the real primitives and loom's, so that the model checker runs the real code.
//!
//! `Arc` always comes from std, because no ordering relies on its counts. So do the atomics of
//! statistics and heuristics, on which no guarantee rests.

use std::sync::{Arc, PoisonError};
use std::task::Waker;
use std::time::Instant;

#[cfg(loom)]
mod model;
#[cfg(loom)]
use model as chosen;
#[cfg(not(loom))]
mod real;
#[cfg(not(loom))]
use real as chosen;

pub(crate) use chosen::{
    Injector, MutexGuard, Standby, atomic, fence_after_push, may_spin, spawn, thread_local,
    yield_after_lost_race, yield_now,
};

/// A mutex that ignores poison: no critical section leaves its data half changed.
#[derive(Default)]
pub(crate) struct Mutex<T>(chosen::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(chosen::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Blocks the thread that made it until its waker is called. It may also wake for no reason.
#[derive(Clone)]
pub(crate) struct Parker(Arc<chosen::Signal>);

impl Parker {
    pub(crate) fn new() -> Self {
        Self(Arc::new(chosen::Signal::for_this_thread()))
    }

    pub(crate) fn waker(&self) -> Waker {
        Waker::from(Arc::clone(&self.0))
    }

    /// Returns false, without parking, if the deadline has passed.
    pub(crate) fn park(&self, deadline: Option<Instant>) -> bool {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let in_time = left.is_none_or(|left| !left.is_zero());
        if in_time {
            self.0.wait(left);
        }
        in_time
    }
}
