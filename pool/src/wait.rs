//! Blocking waits that end when the calling task is interrupted.

use std::task::Waker;
use std::time::{Duration, Instant};

use crate::sync::{Mutex, Parker};
use crate::task;

/// Why a wait ended with nothing.
pub(crate) enum GaveUp {
    TimedOut,
    Interrupted,
}

/// A timeout too long for the clock never ends.
pub(crate) fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

/// Calls `poll` after each wake-up of `parker`, until it gives a value.
pub(crate) fn block_on<T>(
    parker: &Parker,
    deadline: Option<Instant>,
    mut poll: impl FnMut() -> Option<T>,
) -> Result<T, GaveUp> {
    let waker = parker.waker();
    let _closer = task::on_interrupt(move || waker.wake());
    loop {
        if let Some(value) = poll() {
            return Ok(value);
        }
        if task::is_interrupted() {
            return Err(GaveUp::Interrupted);
        }
        if !parker.park(deadline) {
            return Err(GaveUp::TimedOut);
        }
    }
}

/// The threads that wait for one condition.
#[derive(Default)]
pub(crate) struct WaitList(Mutex<Vec<Waker>>);

impl WaitList {
    pub(crate) fn wait<T>(
        &self,
        timeout: Duration,
        poll: impl FnMut() -> Option<T>,
    ) -> Result<T, GaveUp> {
        let parker = Parker::new();
        let waker = parker.waker();
        self.0.lock().push(waker.clone());
        let outcome = block_on(&parker, deadline_after(timeout), poll);
        self.0.lock().retain(|other| other.data() != waker.data());
        outcome
    }

    #[cold]
    pub(crate) fn wake_all(&self) {
        self.0.lock().iter().for_each(Waker::wake_by_ref);
    }
}
