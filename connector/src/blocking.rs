//! Waits that block a worker thread, and the hook through which its owner can end them.

use std::any::Any;
use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

/// Whom a blocked thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitingOn {
    /// The client whose request it serves. The listener's limits bound such a wait.
    Client,
    /// A server that it called.
    Upstream,
}

/// Told of each wait that is about to block. What it returns is dropped when the wait ends.
pub type Supervisor = fn(WaitingOn, Abort) -> Box<dyn Any>;

/// Lets an interrupt end the wait of any pool's task. On other threads it does nothing.
const DEFAULT_SUPERVISOR: Supervisor =
    |_, abort| Box::new(cofferdam_pool::task::on_interrupt(move || abort.abort()));

thread_local! {
    static SUPERVISOR: Cell<Supervisor> = const { Cell::new(DEFAULT_SUPERVISOR) };
}

/// Sets the supervisor of the calling thread's waits.
pub fn supervise(supervisor: Supervisor) {
    SUPERVISOR.set(supervisor);
}

/// Ends one wait, from any thread.
#[derive(Clone, Debug)]
pub struct Abort(Arc<Sleeper>);

impl Abort {
    /// Makes the wait return [`Aborted`]. It does nothing once the wait is over.
    pub fn abort(&self) {
        self.0.aborted.store(true, Ordering::Release);
        self.0.thread.unpark();
    }
}

/// A wait was ended through its [`Abort`] handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the wait was interrupted")]
#[non_exhaustive]
pub struct Aborted;

#[derive(Debug)]
struct Sleeper {
    thread: Thread,
    aborted: AtomicBool,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.thread.unpark();
    }
}

/// Blocks the calling thread until `future` is ready. Never call it on a selector.
pub fn wait<F: Future>(on: WaitingOn, future: F) -> Result<F::Output, Aborted> {
    wait_until(on, None, future).map(|output| output.expect("it has no deadline"))
}

/// Like [`wait`], but returns `None` at `deadline`.
pub fn wait_until<F: Future>(
    on: WaitingOn,
    deadline: Option<Instant>,
    future: F,
) -> Result<Option<F::Output>, Aborted> {
    let mut future = pin!(future);
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return Ok(Some(output));
    }
    let sleeper = Arc::new(Sleeper { thread: thread::current(), aborted: AtomicBool::new(false) });
    let _supervision = SUPERVISOR.get()(on, Abort(Arc::clone(&sleeper)));
    let waker = Waker::from(Arc::clone(&sleeper));
    while !sleeper.aborted.load(Ordering::Acquire) {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(Some(output));
        }
        match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
            None => thread::park(),
            Some(Some(left)) => thread::park_timeout(left),
            Some(None) => return Ok(None),
        }
    }
    Err(Aborted)
}
