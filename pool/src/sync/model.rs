//! The primitives under loom.

use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use loom::sync::Condvar;

pub(crate) use loom::sync::{Mutex, MutexGuard, atomic};
pub(crate) use loom::thread::yield_now;

/// loom's macro does not take a `const` initialiser.
macro_rules! model_thread_local {
    (static $name:ident: $kind:ty = const $init:block;) => {
        loom::thread_local!(static $name: $kind = $init);
    };
}
pub(crate) use model_thread_local as thread_local;

pub(crate) fn spawn(
    _: std::thread::Builder,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<Arc<str>> {
    loom::thread::spawn(body);
    Ok("model".into())
}

/// A thread that only waits adds nothing to a model, so it starts when it is given its body.
pub(crate) struct Standby;

impl Standby {
    pub(crate) fn start(_: std::thread::Builder) -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn name(&self) -> Arc<str> {
        "model".into()
    }

    pub(crate) fn run(self, body: impl FnOnce() + Send + 'static) {
        loom::thread::spawn(body);
    }
}

/// A spin ends by the clock, which would make a model's runs differ.
pub(crate) fn may_spin() -> bool {
    false
}

/// After a yield, loom would skip the schedules in which this thread goes on.
pub(crate) fn yield_after_lost_race() {}

pub(crate) struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub(crate) fn for_this_thread() -> Self {
        Self { raised: Mutex::new(false), changed: Condvar::new() }
    }

    /// loom has no time, so a wait that had any left lasts until the waker is called.
    pub(crate) fn wait(&self, _timeout: Option<Duration>) {
        let mut raised = self.raised.lock().unwrap();
        while !*raised {
            raised = self.changed.wait(raised).unwrap();
        }
        *raised = false;
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.raised.lock().unwrap() = true;
        self.changed.notify_one();
    }
}
