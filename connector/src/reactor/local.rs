//! What a running task shares with its selector: the registry, readiness and new tasks.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::{io, mem};

use mio::event::{Event, Source};
use mio::{Interest, Registry, Token};
use slab::Slab;

use super::LocalFuture;

/// System calls that a task may make in one turn, so that a fast peer cannot keep the selector.
pub(super) const CALLS_A_TURN: u8 = 32;

thread_local! {
    static REGISTRY: RefCell<Option<Registry>> = const { RefCell::new(None) };
    static SOURCES: RefCell<Slab<Rc<Readiness>>> = const { RefCell::new(Slab::new()) };
    static SPAWNED: RefCell<Vec<LocalFuture<()>>> = const { RefCell::new(Vec::new()) };
    /// Tasks that were woken on this thread.
    static RUN_QUEUE: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static CALLS_LEFT: Cell<u8> = const { Cell::new(0) };
}

pub(super) fn enter(registry: Registry) {
    REGISTRY.set(Some(registry));
}

/// Runs `task` on the selector of the calling task.
///
/// # Panics
/// Off a selector thread.
pub fn spawn_local(task: impl Future<Output = ()> + 'static) {
    assert!(REGISTRY.with_borrow(Option::is_some), "spawn_local needs a selector thread");
    SPAWNED.with_borrow_mut(|tasks| tasks.push(Box::pin(task)));
}

/// Moves the new tasks to `tasks`, which is empty. Swapping keeps both allocations in use.
pub(super) fn take_spawned(tasks: &mut Vec<LocalFuture<()>>) {
    SPAWNED.with_borrow_mut(|spawned| mem::swap(spawned, tasks));
}

pub(super) fn schedule(slot: usize) {
    // It fails only while the thread ends, when no task is left to run.
    let _ = RUN_QUEUE.try_with(|queue| queue.borrow_mut().push(slot));
}

/// Moves the woken tasks to `slots`, which is empty.
pub(super) fn take_scheduled(slots: &mut Vec<usize>) {
    RUN_QUEUE.with_borrow_mut(|queue| mem::swap(queue, slots));
}

pub(super) fn has_work() -> bool {
    !RUN_QUEUE.with_borrow(Vec::is_empty) || !SPAWNED.with_borrow(Vec::is_empty)
}

/// Runs `step` with `calls_left` system calls to make, and takes off those that it made.
pub(super) fn with_calls<T>(calls_left: &mut u8, step: impl FnOnce() -> T) -> T {
    CALLS_LEFT.set(*calls_left);
    let result = step();
    *calls_left = CALLS_LEFT.get();
    result
}

/// Events are delivered before any task runs, so none can reach a slot's next socket.
pub(super) fn deliver(event: &Event) {
    SOURCES.with_borrow(|sources| {
        if let Some(readiness) = sources.get(event.token().0) {
            readiness.update(event);
        }
    });
}

/// One direction of a socket: whether a call may succeed, and who waits for that.
#[derive(Default)]
pub(crate) struct Direction {
    ready: Cell<bool>,
    waiter: RefCell<Option<Waker>>,
}

impl Direction {
    pub(crate) fn set_ready(&self, ready: bool) {
        self.ready.set(ready);
    }

    /// Makes the non-blocking `call` if it may succeed, and otherwise waits for an event.
    pub(crate) fn poll<T>(
        &self,
        cx: &Context<'_>,
        mut call: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        while self.ready.get() {
            let Some(left) = CALLS_LEFT.get().checked_sub(1) else {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            };
            CALLS_LEFT.set(left);
            match call() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.ready.set(false),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return Poll::Ready(result),
            }
        }
        self.wait(cx);
        Poll::Pending
    }

    fn wait(&self, cx: &Context<'_>) {
        let mut waiter = self.waiter.borrow_mut();
        if !waiter.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            *waiter = Some(cx.waker().clone());
        }
    }

    /// The waker stays, which saves a clone on each request of a connection.
    fn signal(&self) {
        if !self.ready.replace(true)
            && let Some(waiter) = &*self.waiter.borrow()
        {
            waiter.wake_by_ref();
        }
    }
}

/// What the selector has heard of one socket.
#[derive(Default)]
pub(crate) struct Readiness {
    pub(crate) read: Direction,
    pub(crate) write: Direction,
    /// Ready once the peer has ended its side, though data may remain to be read.
    hangup: Direction,
    broken: Direction,
    /// Called once, when the socket next becomes writable.
    pub(super) on_writable: Cell<Option<Box<dyn FnOnce()>>>,
}

impl Readiness {
    fn update(&self, event: &Event) {
        let broken = event.is_error() || event.is_write_closed();
        let hangup = broken || event.is_read_closed();
        if event.is_writable()
            && let Some(resume) = self.on_writable.take()
        {
            resume();
        }
        for (direction, happened) in [
            (&self.read, hangup || event.is_readable()),
            (&self.write, broken || event.is_writable()),
            (&self.hangup, hangup),
            (&self.broken, broken),
        ] {
            if happened {
                direction.signal();
            }
        }
    }

    pub(crate) fn has_hung_up(&self) -> bool {
        self.hangup.ready.get()
    }

    /// Ready once the peer has closed or half-closed.
    pub(crate) fn poll_hangup(&self, cx: &Context<'_>) -> Poll<()> {
        Self::poll_flag(&self.hangup, cx)
    }

    /// Ready once nothing more can be sent, as after a reset.
    pub(crate) fn poll_broken(&self, cx: &Context<'_>) -> Poll<()> {
        Self::poll_flag(&self.broken, cx)
    }

    /// Makes the next read and write ask the kernel, whatever events have been seen.
    ///
    /// Waiters are woken, because the real event wakes nobody once a direction counts as ready.
    pub(crate) fn assume_ready(&self) {
        self.read.signal();
        self.write.signal();
        CALLS_LEFT.set(CALLS_LEFT.get().max(4));
    }

    fn poll_flag(flag: &Direction, cx: &Context<'_>) -> Poll<()> {
        if flag.ready.get() {
            return Poll::Ready(());
        }
        flag.wait(cx);
        Poll::Pending
    }
}

/// A socket in this thread's selector.
pub(crate) struct Registered<S: Source> {
    pub(crate) source: S,
    pub(crate) readiness: Rc<Readiness>,
    slot: usize,
}

impl<S: Source> Registered<S> {
    pub(crate) fn new(mut source: S) -> io::Result<Self> {
        let readiness = Rc::<Readiness>::default();
        let token = Token(SOURCES.with_borrow(Slab::vacant_key));
        REGISTRY.with_borrow(|registry| match registry {
            Some(registry) => {
                registry.register(&mut source, token, Interest::READABLE | Interest::WRITABLE)
            }
            None => Err(io::Error::other("a socket can be used only on a selector thread")),
        })?;
        let slot = SOURCES.with_borrow_mut(|sources| sources.insert(Rc::clone(&readiness)));
        Ok(Self { source, readiness, slot })
    }
}

impl<S: Source> Drop for Registered<S> {
    fn drop(&mut self) {
        // Closing is not enough: a child process between fork and exec keeps the registration alive.
        REGISTRY
            .with_borrow(|registry| registry.as_ref().map(|it| it.deregister(&mut self.source)));
        SOURCES.with_borrow_mut(|sources| sources.remove(self.slot));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::task::Wake;

    use super::*;

    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Relaxed);
        }
    }

    #[test]
    fn assuming_readiness_for_a_write_does_not_strand_a_waiting_reader() {
        let (readiness, woken) = (Readiness::default(), Arc::new(Woken(false.into())));
        let waker = Waker::from(Arc::clone(&woken));
        assert!(readiness.read.poll(&Context::from_waker(&waker), || Ok(())).is_pending());
        readiness.assume_ready();
        readiness.read.signal();
        assert!(woken.0.load(Relaxed));
    }
}
