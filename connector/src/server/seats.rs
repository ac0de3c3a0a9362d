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

/// What a connection has been told to do. A later order overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    Serve,
    /// Answer what has arrived or is arriving, then close.
    Drain,
    /// Make room: answer only a request that is already whole.
    Leave,
    Abort,
}

#[derive(Debug)]
struct Occupant {
    order: AtomicU8,
    /// Microseconds from the epoch, or `BUSY`.
    idle_since: AtomicU64,
    waker: Mutex<Option<Waker>>,
}

impl Occupant {
    fn tell(&self, order: Order) {
        self.order.fetch_max(order as u8, Release);
        self.waker.lock().iter().for_each(Waker::wake_by_ref);
    }
}

#[derive(Debug)]
struct Room {
    occupants: Slab<Arc<Occupant>>,
    standing_order: Order,
    /// Idle occupants as of the last scan, longest idle last, so that a flood costs few scans.
    longest_idle: Vec<(u64, usize)>,
    cut_short: Vec<SocketAddr>,
}

#[derive(Debug)]
struct Shared {
    room: Mutex<Room>,
    emptied: Condvar,
    epoch: Instant,
}

/// The open connections of a listener or connector. Clones refer to the same ones.
#[derive(Clone, Debug)]
pub struct Connections(Arc<Shared>);

impl Connections {
    pub(crate) fn new() -> Self {
        let room = Room {
            occupants: Slab::new(),
            standing_order: Order::Serve,
            longest_idle: Vec::new(),
            cut_short: Vec::new(),
        };
        Self(Arc::new(Shared {
            room: Mutex::new(room),
            emptied: Condvar::new(),
            epoch: Instant::now(),
        }))
    }

    /// Returns how many are open.
    pub fn count(&self) -> usize {
        self.0.room.lock().occupants.len()
    }

    /// Closes idle connections, and each of the others after its answer.
    pub fn drain(&self) {
        self.tell_all(Order::Drain);
    }

    /// Closes all of them, whatever they are doing.
    pub fn abort(&self) {
        self.tell_all(Order::Abort);
    }

    /// Returns the peers that an [`abort`](Self::abort) closed with a request begun and not yet
    /// dispatched.
    pub fn cut_short(&self) -> Vec<SocketAddr> {
        self.0.room.lock().cut_short.clone()
    }

    /// Blocks until none is open, for at most `limit`. Returns whether none is.
    pub fn wait_closed(&self, limit: Duration) -> bool {
        let mut room = self.0.room.lock();
        self.0.emptied.wait_while_until(
            &mut room,
            |room| !room.occupants.is_empty(),
            after(Instant::now(), limit),
        );
        room.occupants.is_empty()
    }

    fn tell_all(&self, order: Order) {
        let mut room = self.0.room.lock();
        room.standing_order = room.standing_order.max(order);
        room.occupants.iter().for_each(|(_, occupant)| occupant.tell(order));
    }

    pub(crate) fn admit(&self) -> Seat {
        let mut room = self.0.room.lock();
        let occupant = Arc::new(Occupant {
            order: AtomicU8::new(room.standing_order as u8),
            idle_since: AtomicU64::new(BUSY),
            waker: Mutex::new(None),
        });
        let slot = room.occupants.insert(Arc::clone(&occupant));
        Seat { connections: self.clone(), occupant, slot, arriving_from: Cell::new(None) }
    }

    /// Tells the longest idle connection to leave. Returns false if all are busy.
    pub(crate) fn evict(&self) -> bool {
        let mut room = self.0.room.lock();
        room.evict_scanned() || {
            room.scan();
            room.evict_scanned()
        }
    }
}

impl Room {
    fn scan(&mut self) {
        let staying =
            self.occupants.iter().filter(|(_, it)| it.order.load(Relaxed) < Order::Leave as u8);
        let times = staying.map(|(slot, occupant)| (occupant.idle_since.load(Relaxed), slot));
        self.longest_idle = times.filter(|(since, _)| *since != BUSY).collect();
        self.longest_idle.sort_unstable_by(|a, b| b.cmp(a));
    }

    fn evict_scanned(&mut self) -> bool {
        while let Some((since, slot)) = self.longest_idle.pop() {
            if let Some(occupant) =
                self.occupants.get(slot).filter(|it| it.idle_since.load(Relaxed) == since)
            {
                occupant.tell(Order::Leave);
                return true;
            }
        }
        false
    }
}

/// One connection's place among [`Connections`].
#[derive(Debug)]
pub(crate) struct Seat {
    connections: Connections,
    occupant: Arc<Occupant>,
    slot: usize,
    /// Set while the connection waits for the rest of a message.
    pub(super) arriving_from: Cell<Option<SocketAddr>>,
}

impl Seat {
    /// The task that [`guard`](Self::guard) runs on is woken whenever this changes.
    pub(crate) fn order(&self) -> Order {
        [Order::Serve, Order::Drain, Order::Leave, Order::Abort]
            [usize::from(self.occupant.order.load(Acquire))]
    }

    /// Offers the connection for eviction.
    pub(crate) fn set_idle(&self) {
        let since = (now() - self.connections.0.epoch).as_micros() as u64;
        self.occupant.idle_since.store(since, Relaxed);
    }

    pub(crate) fn set_busy(&self) {
        self.occupant.idle_since.store(BUSY, Relaxed);
    }

    /// Runs a handshake for at most `limit`, as an idle connection that a drain gives one second.
    #[cfg(feature = "tls")]
    pub(crate) async fn while_welcome<T>(
        &self,
        limit: Duration,
        step: impl Future<Output = T>,
    ) -> Option<T> {
        self.set_idle();
        let began = now();
        let unwelcome = std::future::poll_fn(|_| {
            let patience = match self.order() {
                Order::Serve => limit,
                Order::Drain => limit.min(Duration::from_secs(1)),
                Order::Leave | Order::Abort => Duration::ZERO,
            };
            crate::reactor::poll_deadline(after(began, patience)).map(|()| None)
        });
        async { Some(step.await) }.or(unwelcome).await
    }

    /// Runs what `serve` makes of this seat until it ends or is aborted.
    pub(crate) fn guard<F: Future<Output = ()>>(
        self,
        serve: impl FnOnce(Self) -> F,
    ) -> impl Future<Output = ()> {
        let (occupant, mut reachable) = (Arc::clone(&self.occupant), false);
        let aborted = std::future::poll_fn(move |cx| {
            if !std::mem::replace(&mut reachable, true) {
                *occupant.waker.lock() = Some(cx.waker().clone());
            }
            let is_aborted = occupant.order.load(Acquire) == Order::Abort as u8;
            if is_aborted { Poll::Ready(()) } else { Poll::Pending }
        });
        aborted.or(serve(self))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut room = self.connections.0.room.lock();
        room.occupants.remove(self.slot);
        room.cut_short.extend(self.arriving_from.get().filter(|_| self.order() == Order::Abort));
        if room.occupants.is_empty() {
            self.connections.0.emptied.notify_all();
        }
    }
}
