//! The primitives of a normal build.

use std::io;
use std::sync::{Arc, LazyLock};
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_deque::{Injector, Steal};

pub(crate) use std::sync::{Mutex, MutexGuard, atomic};
pub(crate) use std::thread::yield_now;
pub(crate) use std::thread_local;

/// Starts a detached thread and returns its name.
pub(crate) fn spawn(
    thread: thread::Builder,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<Arc<str>> {
    Ok(thread.spawn(body)?.thread().name().unwrap_or_default().into())
}

/// On one core, a spinning thread only delays the thread that it waits for.
pub(crate) fn may_spin() -> bool {
    static SEVERAL_CORES: LazyLock<bool> =
        LazyLock::new(|| thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));
    *SEVERAL_CORES
}

/// Called on losing a race for a cache line. Two threads that take turns with one are slower than
/// either alone, so the loser offers its core to a thread at the queue's other end.
#[cold]
pub(crate) fn give_way() {
    yield_now();
}

pub(crate) struct Signal(Thread);

impl Signal {
    pub(crate) fn for_this_thread() -> Self {
        Self(thread::current())
    }

    pub(crate) fn wait(&self, timeout: Option<Duration>) {
        timeout.map_or_else(thread::park, thread::park_timeout);
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A first-in, first-out queue for many producers and consumers.
pub(crate) struct Fifo<T>(Injector<T>);

impl<T> Fifo<T> {
    pub(crate) fn new() -> Self {
        Self(Injector::new())
    }

    #[inline]
    pub(crate) fn push(&self, item: T) {
        self.0.push(item);
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        loop {
            match self.0.steal() {
                Steal::Success(item) => return Some(item),
                Steal::Empty => return None,
                Steal::Retry => give_way(),
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
