//! Tasks that block until told, and waits that allow for a loaded machine.

use std::ops::RangeInclusive;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use cofferdam_pool::{Builder, Handle, JoinError, Pool, Queue};

pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const MOMENT: Duration = Duration::from_millis(20);

pub(crate) fn sized(workers: RangeInclusive<usize>, queue: Queue) -> Builder {
    Pool::builder("test").workers(workers).queue(queue)
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_micros(200));
    }
}

#[track_caller]
pub(crate) fn outcome<T>(handle: Handle<T>) -> Result<T, JoinError> {
    let start = Instant::now();
    let result = handle.join_timeout(PATIENCE).expect("the handle never resolved");
    assert!(start.elapsed() < PATIENCE, "the handle resolved without waking its joiner");
    result
}

#[track_caller]
pub(crate) fn finish(pool: &Pool) {
    pool.shutdown();
    let start = Instant::now();
    assert!(pool.await_termination(PATIENCE), "never terminated: {:?}", pool.stats());
    assert!(start.elapsed() < PATIENCE, "the pool terminated without waking its waiter");
}

/// Holds tasks until it is opened, and counts those that came.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<(bool, usize)>, Condvar)>);

impl Gate {
    pub(crate) fn pass(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.1 += 1;
        drop(self.0.1.wait_while(state, |(open, _)| !*open));
    }

    pub(crate) fn task(&self) -> impl FnOnce() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    pub(crate) fn open(&self) {
        self.0.0.lock().unwrap().0 = true;
        self.0.1.notify_all();
    }

    pub(crate) fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().1
    }

    #[track_caller]
    pub(crate) fn await_arrivals(&self, count: usize) {
        eventually("the tasks reach the gate", || self.arrivals() == count);
    }

    /// Returns once `count` workers of `pool` are held.
    pub(crate) fn holding(pool: &Pool, count: usize) -> Self {
        let gate = Self::default();
        (0..count).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(count);
        gate
    }
}
