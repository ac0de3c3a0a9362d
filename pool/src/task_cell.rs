//! What a submitted task shares with its handle: first the closure, then the
//! result. Its lock decides between cancel and start.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use crate::job::Tracked;
use crate::runner::Runner;
use crate::shared::Shared;
use crate::sync::{Mutex, MutexGuard};
use crate::task::{self, Interrupter};
use crate::{JoinError, Panic};

pub(crate) struct TaskCell<F, T> {
    state: Mutex<State<F, T>>,
    /// Lets a joiner spin without taking the lock. The result is still read under it.
    finished: AtomicBool,
    /// On the pool's clock, or zero in a pool without timing.
    queued_at: u64,
}

struct State<F, T> {
    stage: Stage<F, T>,
    holds_permit: bool,
    waker: Option<Waker>,
}

enum Stage<F, T> {
    Waiting(F),
    Running(Option<Interrupter>),
    Finished(Result<T, JoinError>),
    Taken,
}

/// The handle's side of a cell.
pub(crate) trait HandleSide<T>: Send + Sync {
    fn is_finished(&self) -> bool;
    /// Takes the result, or arranges for `waker` to be called when there is one.
    fn poll(&self, waker: &Waker) -> Option<Result<T, JoinError>>;
    fn cancel(&self, pool: &Shared) -> bool;
    fn interrupter(&self) -> Option<Interrupter>;
}

impl<F, T> State<F, T> {
    /// K1. Whoever takes the closure either runs the task or cancels it.
    fn claim(&mut self, interrupter: impl FnOnce() -> Option<Interrupter>) -> Option<F> {
        match mem::replace(&mut self.stage, Stage::Taken) {
            Stage::Waiting(task) => {
                self.stage = Stage::Running(interrupter());
                Some(task)
            }
            other => {
                self.stage = other;
                None
            }
        }
    }
}

impl<F, T> TaskCell<F, T> {
    pub(crate) fn new(task: F, holds_permit: bool, queued_at: u64) -> Self {
        let state = State { stage: Stage::Waiting(task), holds_permit, waker: None };
        Self { state: Mutex::new(state), finished: AtomicBool::new(false), queued_at }
    }

    fn lock(&self) -> MutexGuard<'_, State<F, T>> {
        self.state.lock()
    }

    /// Returns the interrupter that the task had while it ran.
    fn finish(&self, result: Result<T, JoinError>) -> Option<Interrupter> {
        let mut state = self.lock();
        let before = mem::replace(&mut state.stage, Stage::Finished(result));
        let waker = state.waker.take();
        drop(state);
        self.finished.store(true, Release);
        if let Some(waker) = waker {
            waker.wake();
        }
        if let Stage::Running(interrupter) = before { interrupter } else { None }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Tracked for TaskCell<F, T> {
    fn run_on(&self, runner: &Runner) {
        let claimed = self.lock().claim(|| {
            runner.begin(self.queued_at);
            Some(runner.interrupter())
        });
        if let Some(task) = claimed {
            runner.reuse(self.finish(runner.perform(task).map_err(JoinError::Panicked)));
        }
    }

    fn run_here(&self) {
        let claimed = self.lock().claim(task::interrupter);
        if let Some(task) = claimed {
            let outcome = catch_unwind(AssertUnwindSafe(task));
            self.finish(outcome.map_err(|payload| JoinError::Panicked(Panic::new(payload))));
        }
    }

    fn is_waiting(&self) -> bool {
        matches!(self.lock().stage, Stage::Waiting(_))
    }

    fn give_up_permit(&self) -> bool {
        let mut state = self.lock();
        matches!(state.stage, Stage::Waiting(_)) && mem::take(&mut state.holds_permit)
    }

    fn abandon(&self, error: JoinError) {
        let claimed = self.lock().claim(|| None);
        if claimed.is_some() {
            self.finish(Err(error));
        }
    }
}

impl<F: Send, T: Send> HandleSide<T> for TaskCell<F, T> {
    fn is_finished(&self) -> bool {
        self.finished.load(Acquire)
    }

    fn poll(&self, waker: &Waker) -> Option<Result<T, JoinError>> {
        let mut state = self.lock();
        match mem::replace(&mut state.stage, Stage::Taken) {
            Stage::Finished(result) => Some(result),
            Stage::Taken => panic!("a handle was used after it had given its result"),
            pending => {
                state.stage = pending;
                state.waker = Some(waker.clone());
                None
            }
        }
    }

    fn cancel(&self, pool: &Shared) -> bool {
        let mut state = self.lock();
        let Some(task) = state.claim(|| None) else { return false };
        let held_permit = state.holds_permit;
        drop(state);
        if held_permit {
            pool.cancel();
        }
        self.finish(Err(JoinError::Cancelled));
        // Last and outside the lock, because it may run any code.
        drop(task);
        true
    }

    fn interrupter(&self) -> Option<Interrupter> {
        match &self.lock().stage {
            Stage::Running(interrupter) => interrupter.clone(),
            _ => None,
        }
    }
}
