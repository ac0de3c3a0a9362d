//! The primitives of a normal build.

use std::io;
use std::sync::{Arc, LazyLock, mpsc};
use std::task::Wake;
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

pub(crate) use std::sync::{Mutex, MutexGuard, atomic};
pub(crate) use std::thread::yield_now;
pub(crate) use std::thread_local;

pub(crate) use crossbeam_deque::Injector;

/// Starts a detached thread and returns its name.
pub(crate) fn spawn(
    thread: thread::Builder,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<Arc<str>> {
    Ok(thread.spawn(body)?.thread().name().unwrap_or_default().into())
}

type Body = Box<dyn FnOnce() + Send>;

/// A thread that waits to be given its body. Dropping it ends the thread, and waits for that.
pub(crate) struct Standby {
    name: Arc<str>,
    waiting: Option<(mpsc::SyncSender<Body>, JoinHandle<()>)>,
}

impl Standby {
    pub(crate) fn start(thread: thread::Builder) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel::<Body>(1);
        let handle = thread.spawn(move || {
            if let Ok(body) = receiver.recv() {
                drop(receiver);
                body();
            }
        })?;
        let name = handle.thread().name().unwrap_or_default().into();
        Ok(Self { name, waiting: Some((sender, handle)) })
    }

    pub(crate) fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    /// Gives the thread its body, and detaches it.
    pub(crate) fn run(mut self, body: impl FnOnce() + Send + 'static) {
        if let Some((sender, _detached)) = self.waiting.take() {
            sender.send(Box::new(body)).expect("the thread waits until the sender is dropped");
        }
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        if let Some((sender, handle)) = self.waiting.take() {
            drop(sender);
            let _ = handle.join();
        }
    }
}

/// On one core, a spinning thread only delays the thread that it waits for.
pub(crate) fn may_spin() -> bool {
    static SEVERAL_CORES: LazyLock<bool> =
        LazyLock::new(|| thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));
    *SEVERAL_CORES
}

/// Called by a producer that lost a compare-and-swap to another. Two threads that share a cache
/// line are slower than either alone, so the loser offers its core to a worker.
#[cold]
pub(crate) fn yield_after_lost_race() {
    yield_now();
}

/// A `SeqCst` fence, for use after a push to the injector. A push claims its slot by
/// compare-and-swap, which on x86 is a full fence already.
#[inline]
pub(crate) fn fence_after_push() {
    if cfg!(target_arch = "x86_64") {
        atomic::compiler_fence(atomic::Ordering::SeqCst);
    } else {
        atomic::fence(atomic::Ordering::SeqCst);
    }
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
