//! The open connections of one listener: counting them, evicting one, draining all.

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Arc, LazyLock, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use parking_lot::{Condvar, Mutex};
use slab::Slab;

use super::DescriptorGuard;
use crate::reactor::{after, now};

const BUSY: u64 = u64::MAX;
/// A new connection has this long to send its first request before it can be evicted.
const FIRST_REQUEST_MICROS: u64 = 250_000;
/// A scan that found nothing idle is not repeated sooner.
const RESCAN_MICROS: u64 = 1000;

/// Returns the time in microseconds, on a scale that all listeners share.
fn clock() -> u64 {
    micros(now())
}

pub(super) fn micros(time: Instant) -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    time.saturating_duration_since(*EPOCH).as_micros() as u64
}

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
    /// A time from `clock`, or `BUSY`.
    idle_since: AtomicU64,
    /// It is not evicted before this time.
    protected_until: AtomicU64,
    waker: Mutex<Option<Waker>>,
}

impl Entry {
    fn send(&self, command: Command) {
        self.command.fetch_max(command as u8, Release);
        if let Some(waker) = &*self.waker.lock() {
            waker.wake_by_ref();
        }
    }
}

#[derive(Debug)]
struct Registry {
    entries: Slab<Arc<Entry>>,
    /// The command that a new connection starts with.
    initial_command: Command,
    keep_idle_until: Option<Instant>,
    /// Idle entries as of the last scan, longest idle last, so that a flood costs few scans.
    longest_idle: Vec<(u64, usize)>,
    next_scan: u64,
    cut_short: Vec<SocketAddr>,
}

#[derive(Debug)]
struct Shared {
    registry: Mutex<Registry>,
    emptied: Condvar,
}

/// The open connections of a listener or connector. Clones refer to the same ones.
#[derive(Clone, Debug)]
pub struct Connections(Arc<Shared>);

impl Connections {
    pub(crate) fn new() -> Self {
        let registry = Registry {
            entries: Slab::new(),
            initial_command: Command::Serve,
            keep_idle_until: None,
            longest_idle: Vec::new(),
            next_scan: 0,
            cut_short: Vec::new(),
        };
        Self(Arc::new(Shared { registry: Mutex::new(registry), emptied: Condvar::new() }))
    }

    /// Returns how many are open.
    pub fn count(&self) -> usize {
        self.0.registry.lock().entries.len()
    }

    /// Closes idle connections, and each of the others after its answer.
    pub fn drain(&self) {
        self.send_to_all(Command::Drain);
    }

    /// Makes a later drain leave idle connections open until `deadline`. A client that uses one by
    /// then is told with its answer to close it, and so cannot lose a request to the close.
    pub fn keep_idle_until(&self, deadline: Instant) {
        self.0.registry.lock().keep_idle_until = Some(deadline);
    }

    /// Closes all of them, whatever they are doing.
    pub fn abort(&self) {
        self.send_to_all(Command::Abort);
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

    fn send_to_all(&self, command: Command) {
        let mut registry = self.0.registry.lock();
        registry.initial_command = registry.initial_command.max(command);
        for (_, entry) in &registry.entries {
            entry.send(command);
        }
    }

    pub(crate) fn admit(&self, descriptor: Option<DescriptorGuard>) -> ConnectionSlot {
        let mut registry = self.0.registry.lock();
        let entry = Arc::new(Entry {
            command: AtomicU8::new(registry.initial_command as u8),
            idle_since: AtomicU64::new(BUSY),
            protected_until: AtomicU64::new(clock() + FIRST_REQUEST_MICROS),
            waker: Mutex::new(None),
        });
        let key = registry.entries.insert(Arc::clone(&entry));
        ConnectionSlot {
            connections: self.clone(),
            entry,
            key,
            arriving_from: Cell::new(None),
            _descriptor: descriptor,
        }
    }

    /// Tells the longest idle connection to close.
    ///
    /// Returns false if all are busy, or if that one is new and may be about to send. No other is
    /// evicted in its place, or a flood of silent connections would push out the ones in use.
    pub(crate) fn evict(&self) -> bool {
        let mut registry = self.0.registry.lock();
        let Some((_, key)) = registry.find_longest_idle() else { return false };
        if clock() < registry.entries[key].protected_until.load(Relaxed) {
            return false;
        }
        registry.longest_idle.pop();
        registry.entries[key].send(Command::Evict);
        true
    }

    pub(super) fn longest_idle_since(&self) -> Option<u64> {
        self.0.registry.lock().find_longest_idle().map(|(since, _)| since)
    }

    pub(super) fn downgrade(&self) -> WeakConnections {
        WeakConnections(Arc::downgrade(&self.0))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Debug)]
pub(super) struct WeakConnections(Weak<Shared>);

impl WeakConnections {
    pub(super) fn upgrade(&self) -> Option<Connections> {
        self.0.upgrade().map(Connections)
    }
}

impl Registry {
    /// Returns since when the longest idle connection has been idle, and its key.
    fn find_longest_idle(&mut self) -> Option<(u64, usize)> {
        while let Some(&(since, key)) = self.longest_idle.last() {
            if self.entries.get(key).is_some_and(|it| it.idle_since.load(Relaxed) == since) {
                return Some((since, key));
            }
            self.longest_idle.pop();
        }
        if clock() >= self.next_scan {
            self.scan();
        }
        self.longest_idle.last().copied()
    }

    fn scan(&mut self) {
        let not_evicted =
            self.entries.iter().filter(|(_, it)| it.command.load(Relaxed) < Command::Evict as u8);
        let times = not_evicted.map(|(key, entry)| (entry.idle_since.load(Relaxed), key));
        self.longest_idle = times.filter(|(since, _)| *since != BUSY).collect();
        self.longest_idle.sort_unstable_by(|a, b| b.cmp(a));
        if self.longest_idle.is_empty() {
            self.next_scan = clock() + RESCAN_MICROS;
        }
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
    _descriptor: Option<DescriptorGuard>,
}

impl ConnectionSlot {
    /// The task that [`guard`](Self::guard) runs on is woken whenever this changes.
    pub(crate) fn command(&self) -> Command {
        [Command::Serve, Command::Drain, Command::Evict, Command::Abort]
            [usize::from(self.entry.command.load(Acquire))]
    }

    /// Returns `deadline`, or the later time for which a drain keeps idle connections.
    pub(crate) fn idle_deadline(&self, deadline: Instant) -> Instant {
        if self.command() != Command::Drain {
            return deadline;
        }
        self.connections.0.registry.lock().keep_idle_until.map_or(deadline, |it| it.max(deadline))
    }

    /// Offers the connection for eviction.
    pub(crate) fn set_idle(&self) {
        self.entry.idle_since.store(clock(), Relaxed);
    }

    pub(crate) fn set_busy(&self) {
        self.entry.idle_since.store(BUSY, Relaxed);
        self.entry.protected_until.store(0, Relaxed);
    }

    /// Offers a connection that has had its last answer for eviction, however new it is.
    pub(crate) fn set_closing(&self) {
        self.entry.protected_until.store(0, Relaxed);
        self.set_idle();
    }

    /// Runs a handshake for at most `limit`, as an idle connection that a drain gives one second.
    pub(crate) async fn run_handshake<T>(
        &self,
        limit: Duration,
        step: impl Future<Output = T>,
    ) -> Option<T> {
        self.set_idle();
        let began = now();
        let timed_out = std::future::poll_fn(|_| {
            let timeout = match self.command() {
                Command::Serve => limit,
                Command::Drain => limit.min(Duration::from_secs(1)),
                Command::Evict | Command::Abort => Duration::ZERO,
            };
            crate::reactor::poll_deadline(self.idle_deadline(after(began, timeout))).map(|()| None)
        });
        async { Some(step.await) }.or(timed_out).await
    }

    /// Runs what `serve` makes of this slot until it ends or is aborted.
    pub(crate) fn guard<F: Future<Output = ()>>(
        self,
        serve: impl FnOnce(Self) -> F,
    ) -> impl Future<Output = ()> {
        let (entry, mut has_waker) = (Arc::clone(&self.entry), false);
        let aborted = std::future::poll_fn(move |cx| {
            if !std::mem::replace(&mut has_waker, true) {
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
