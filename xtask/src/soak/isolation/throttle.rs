//! Tells the sick clients when to pause, and every thread when to stop.
//!
//! On a busy machine the clients could ask for more processor time than the engine gets, and a probe
//! would wait behind their backlog. So while a probe is slow, no client arrives and none leaves.
//! They keep all that they hold, and a probe that waits for any of it still fails.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

const SLOW_PROBE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Throttle {
    /// When each running probe began.
    probes: Mutex<HashMap<ThreadId, Instant>>,
    ended: AtomicBool,
}

impl Throttle {
    pub(super) fn time_probe<T>(&self, probe: impl FnOnce() -> T) -> T {
        let thread = thread::current().id();
        self.probes.lock().unwrap().insert(thread, Instant::now());
        let outcome = probe();
        self.probes.lock().unwrap().remove(&thread);
        outcome
    }

    pub(super) fn is_paused(&self) -> bool {
        self.probes.lock().unwrap().values().any(|began| began.elapsed() > SLOW_PROBE)
    }

    pub(super) fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }
}
