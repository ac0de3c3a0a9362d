//! The primitives under loom.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use crossbeam_deque::Steal;
use loom::sync::Condvar;
use loom::sync::atomic::Ordering::{Acquire, Release, SeqCst};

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

/// Stands in for crossbeam's queue, into which loom cannot see. It promises less: its length is
/// read without the lock and may be stale, so the protocol must bring its own fences.
pub(crate) struct Injector<T> {
    items: Mutex<VecDeque<T>>,
    len: atomic::AtomicUsize,
}

impl<T> Default for Injector<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), len: atomic::AtomicUsize::new(0) }
    }
}

impl<T> Injector<T> {
    pub(crate) fn push(&self, item: T) {
        let mut items = self.items.lock().unwrap();
        items.push_back(item);
        self.len.store(items.len(), Release);
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        if self.is_empty() {
            return Steal::Empty;
        }
        let mut items = self.items.lock().unwrap();
        let item = items.pop_front();
        self.len.store(items.len(), Release);
        item.map_or(Steal::Empty, Steal::Success)
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

pub(crate) fn fence_after_push() {
    atomic::fence(SeqCst);
}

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
