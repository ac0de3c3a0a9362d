//! The open connections of one listener: counting them, evicting one, draining all.

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use parking_lot::{Condvar, Mutex};
use slab::Slab;

use crate::reactor::{after, now};

const BUSY: u64 = u64::MAX;

/// What a connection has been told to do. A later command overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Command {
    Serve,
    /// Answer what has arrived or is arriving, then close.
    Drain,
    /// Make room: answer only a request that is already whole.
    Evict,
    Abort,
}

#[derive(Debug)]
struct Entry {
    command: AtomicU8,
    /// Microseconds from the epoch, or `BUSY`.
    idle_since: AtomicU64,
    waker: Mutex<Option<Waker>>,
}

impl Entry {
    fn tell(&self, command: Command) {
        self.command.fetch_max(command as u8, Release);
        self.waker.lock().iter().for_each(Waker::wake_by_ref);
    }
}

#[derive(Debug)]
struct Registry {
    entries: Slab<Arc<Entry>>,
    standing_command: Command,
    /// Idle entries as of the last scan, longest idle last, so that a flood costs few scans.
    longest_idle: Vec<(u64, usize)>,
    cut_short: Vec<SocketAddr>,
}

#[derive(Debug)]
struct Shared {
    registry: Mutex<Registry>,
    emptied: Condvar,
    epoch: Instant,
}

/// The open connections of a listener or connector. Clones refer to the same ones.
#[derive(Clone, Debug)]
pub struct Connections(Arc<Shared>);

impl Connections {
    pub(crate) fn new() -> Self {
        let registry = Registry {
            entries: Slab::new(),
            standing_command: Command::Serve,
            longest_idle: Vec::new(),
            cut_short: Vec::new(),
        };
        Self(Arc::new(Shared {
            registry: Mutex::new(registry),
            emptied: Condvar::new(),
            epoch: Instant::now(),
        }))
    }

    /// Returns how many are open.
    pub fn count(&self) -> usize {
        self.0.registry.lock().entries.len()
    }

    /// Closes idle connections, and each of the others after its answer.
    pub fn drain(&self) {
        self.tell_all(Command::Drain);
    }

    /// Closes all of them, whatever they are doing.
    pub fn abort(&self) {
        self.tell_all(Command::Abort);
    }

    /// Returns the peers that an [`abort`](Self::abort) closed with a request begun and not yet
    /// dispatched.
    pub fn cut_short(&self) -> Vec<SocketAddr> {
        self.0.registry.lock().cut_short.clone()
    }

    /// Blocks until none is open, for at most `limit`. Returns whether none is.
    pub fn wait_closed(&self, limit: Duration) -> bool {
        let mut registry = self.0.registry.lock();
        self.0.emptied.wait_while_until(
            &mut registry,
            |registry| !registry.entries.is_empty(),
            after(Instant::now(), limit),
        );
        registry.entries.is_empty()
    }

    fn tell_all(&self, command: Command) {
        let mut registry = self.0.registry.lock();
        registry.standing_command = registry.standing_command.max(command);
        registry.entries.iter().for_each(|(_, entry)| entry.tell(command));
    }

    pub(crate) fn admit(&self) -> ConnectionSlot {
        let mut registry = self.0.registry.lock();
        let entry = Arc::new(Entry {
            command: AtomicU8::new(registry.standing_command as u8),
            idle_since: AtomicU64::new(BUSY),
            waker: Mutex::new(None),
        });
        let key = registry.entries.insert(Arc::clone(&entry));
        ConnectionSlot { connections: self.clone(), entry, key, arriving_from: Cell::new(None) }
    }

    /// Tells the longest idle connection to leave. Returns false if all are busy.
    pub(crate) fn evict(&self) -> bool {
        let mut registry = self.0.registry.lock();
        registry.evict_scanned() || {
            registry.scan();
            registry.evict_scanned()
        }
    }
}

impl Registry {
    fn scan(&mut self) {
        let staying =
            self.entries.iter().filter(|(_, it)| it.command.load(Relaxed) < Command::Evict as u8);
        let times = staying.map(|(key, entry)| (entry.idle_since.load(Relaxed), key));
        self.longest_idle = times.filter(|(since, _)| *since != BUSY).collect();
        self.longest_idle.sort_unstable_by(|a, b| b.cmp(a));
    }

    fn evict_scanned(&mut self) -> bool {
        while let Some((since, key)) = self.longest_idle.pop() {
            if let Some(entry) =
                self.entries.get(key).filter(|it| it.idle_since.load(Relaxed) == since)
            {
                entry.tell(Command::Evict);
                return true;
            }
        }
        false
    }
}

/// One connection's place among [`Connections`].
#[derive(Debug)]
pub(crate) struct ConnectionSlot {
    connections: Connections,
    entry: Arc<Entry>,
    key: usize,
    /// Set while the connection waits for the rest of a message.
    pub(super) arriving_from: Cell<Option<SocketAddr>>,
}

impl ConnectionSlot {
    /// The task that [`guard`](Self::guard) runs on is woken whenever this changes.
    pub(crate) fn command(&self) -> Command {
        [Command::Serve, Command::Drain, Command::Evict, Command::Abort]
            [usize::from(self.entry.command.load(Acquire))]
    }

    /// Offers the connection for eviction.
    pub(crate) fn set_idle(&self) {
        let since = (now() - self.connections.0.epoch).as_micros() as u64;
        self.entry.idle_since.store(since, Relaxed);
    }

    pub(crate) fn set_busy(&self) {
        self.entry.idle_since.store(BUSY, Relaxed);
    }

    /// Runs a handshake for at most `limit`, as an idle connection that a drain gives one second.
    #[cfg(feature = "tls")]
    pub(crate) async fn run_handshake<T>(
        &self,
        limit: Duration,
        step: impl Future<Output = T>,
    ) -> Option<T> {
        self.set_idle();
        let began = now();
        let unwelcome = std::future::poll_fn(|_| {
            let patience = match self.command() {
                Command::Serve => limit,
                Command::Drain => limit.min(Duration::from_secs(1)),
                Command::Evict | Command::Abort => Duration::ZERO,
            };
            crate::reactor::poll_deadline(after(began, patience)).map(|()| None)
        });
        async { Some(step.await) }.or(unwelcome).await
    }

    /// Runs what `serve` makes of this slot until it ends or is aborted.
    pub(crate) fn guard<F: Future<Output = ()>>(
        self,
        serve: impl FnOnce(Self) -> F,
    ) -> impl Future<Output = ()> {
        let (entry, mut reachable) = (Arc::clone(&self.entry), false);
        let aborted = std::future::poll_fn(move |cx| {
            if !std::mem::replace(&mut reachable, true) {
                *entry.waker.lock() = Some(cx.waker().clone());
            }
            let is_aborted = entry.command.load(Acquire) == Command::Abort as u8;
            if is_aborted { Poll::Ready(()) } else { Poll::Pending }
        });
        aborted.or(serve(self))
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        let mut registry = self.connections.0.registry.lock();
        registry.entries.remove(self.key);
        registry
            .cut_short
            .extend(self.arriving_from.get().filter(|_| self.command() == Command::Abort));
        if registry.entries.is_empty() {
            self.connections.0.emptied.notify_all();
        }
    }
}
