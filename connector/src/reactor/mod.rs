//! Selector threads, each of which runs futures that never leave it.
//!
//! A task must not block: it shares its thread with every other socket of that selector.

mod inbox;
mod local;
mod outbox;
mod selector;
mod sleep_flag;
mod socket;
mod time;

use std::cell::Cell;
use std::num::NonZero;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{self, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io, ptr};

use inbox::Inbox;
pub use local::spawn_local;
pub(crate) use local::{Readiness, Registered};
use selector::Selector;
pub use socket::{Socket, SocketOptions};
pub(crate) use time::{after, poll_deadline};
pub use time::{now, sleep, sleep_until, timeout};

thread_local! {
    /// Identifies the selector that this thread runs. It is only ever compared.
    static OWN_INBOX: Cell<*const Inbox> = const { Cell::new(ptr::null()) };
}

/// A future that stays on the selector thread that made it.
pub type LocalFuture<T> = Pin<Box<dyn Future<Output = T>>>;

/// The selector threads. Dropping it ends them, and every task and socket on them.
#[derive(Debug)]
pub struct Reactor {
    handle: Handle,
    threads: Vec<JoinHandle<()>>,
}

impl Reactor {
    /// Starts from the defaults: one selector a core.
    pub fn builder() -> ReactorBuilder {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        // On one core, the thread that would end the spin cannot run during it.
        let spin = if cores > 1 { Duration::from_micros(50) } else { Duration::ZERO };
        ReactorBuilder { name: "selector".into(), io_threads: cores, select_interval: None, spin }
    }

    /// Returns the handle through which other threads start tasks.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        for inbox in &self.handle.0.inboxes {
            inbox.close();
        }
        let this_thread = thread::current().id();
        for selector in self.threads.drain(..).filter(|it| it.thread().id() != this_thread) {
            // A selector catches its tasks' panics, and has logged any other.
            let _ = selector.join();
        }
    }
}

/// Settings of a [`Reactor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ReactorBuilder {
    name: String,
    io_threads: usize,
    select_interval: Option<Duration>,
    spin: Duration,
}

impl ReactorBuilder {
    /// Sets the prefix of the threads' names.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets the number of selector threads, at least one.
    pub fn io_threads(mut self, count: usize) -> Self {
        self.io_threads = count.max(1);
        self
    }

    /// Caps each sleep of a selector. Timeouts are exact without it, so by default there is no cap.
    pub fn select_interval(mut self, interval: Duration) -> Self {
        self.select_interval = Some(interval);
        self
    }

    /// Sets how long a selector looks for work before it sleeps. It does so only while that pays.
    pub fn spin(mut self, spin: Duration) -> Self {
        self.spin = spin;
        self
    }

    /// Starts the threads.
    pub fn start(self) -> io::Result<Reactor> {
        let polls: Vec<_> =
            (0..self.io_threads).map(|_| mio::Poll::new()).collect::<Result<_, _>>()?;
        let inboxes = polls.iter().map(Inbox::new).collect::<Result<_, _>>()?;
        let handle = Handle(Arc::new(Selectors { inboxes, turn: AtomicUsize::new(0) }));
        let mut reactor = Reactor { handle, threads: Vec::new() };
        for (index, poll) in polls.into_iter().enumerate() {
            let inbox = Arc::clone(&reactor.handle.0.inboxes[index]);
            let registry = poll.registry().try_clone()?;
            let (spin, interval) = (self.spin, self.select_interval);
            let thread = thread::Builder::new().name(format!("{}-{index}", self.name));
            reactor.threads.push(thread.spawn(move || {
                local::enter(registry);
                OWN_INBOX.set(Arc::as_ptr(&inbox));
                Selector::new(poll, inbox, spin, interval).run();
            })?);
        }
        Ok(reactor)
    }
}

/// Starts tasks on a [`Reactor`] from any thread. It does not keep the reactor running.
#[derive(Clone)]
pub struct Handle(Arc<Selectors>);

struct Selectors {
    inboxes: Vec<Arc<Inbox>>,
    turn: AtomicUsize,
}

impl Handle {
    /// Runs the future that `make` returns, on the next selector in turn.
    ///
    /// If the reactor has ended, `make` is dropped.
    pub fn spawn<F: Future<Output = ()> + 'static>(
        &self,
        make: impl FnOnce() -> F + Send + 'static,
    ) {
        self.spawn_on(self.0.turn.fetch_add(1, Ordering::Relaxed), make);
    }

    /// Like [`spawn`](Self::spawn), on selector `index` modulo [`io_threads`](Self::io_threads).
    pub fn spawn_on<F>(&self, index: usize, make: impl FnOnce() -> F + Send + 'static)
    where
        F: Future<Output = ()> + 'static,
    {
        self.0.inboxes[index % self.io_threads()].spawn(Box::new(|| Box::pin(make())));
    }

    /// Like [`spawn`](Self::spawn), but on the calling selector unless that is clearly the busier.
    pub(crate) fn spawn_here_or_next<F: Future<Output = ()> + 'static>(
        &self,
        make: impl FnOnce() -> F + Send + 'static,
    ) {
        // Waking another selector is not worth a smaller difference.
        const SLACK: usize = 2;
        let load = |index: usize| self.0.inboxes[index].load.load(Ordering::Relaxed);
        let own = self.current().unwrap_or(0);
        let turn = self.0.turn.fetch_add(1, Ordering::Relaxed);
        let next = (own + 1 + turn % (self.io_threads() - 1).max(1)) % self.io_threads();
        self.spawn_on(if load(own) > load(next) + SLACK { next } else { own }, make);
    }

    /// Returns the index of the calling thread, if it is one of these selectors.
    pub fn current(&self) -> Option<usize> {
        self.0.inboxes.iter().position(|inbox| Arc::as_ptr(inbox) == OWN_INBOX.get())
    }

    /// Returns the number of selector threads.
    pub fn io_threads(&self) -> usize {
        self.0.inboxes.len()
    }

    /// Returns, for each selector, how long it has been away from its sockets. Zero if it waits on them.
    pub fn lag(&self) -> Vec<Duration> {
        self.0.inboxes.iter().map(|inbox| inbox.lag()).collect()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("io_threads", &self.io_threads()).finish()
    }
}
