//! A pool's share of a listener's connections, a connector's links, or one connection's streams.
//!
//! A front server keeps all its links busy whenever it has a backlog, so a healthy pool often
//! meets the end of its share. A request then waits for one of the pool's own to finish. It holds
//! its link meanwhile, so a pool whose requests wait in vain is refused at once until it recovers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, timeout};
use cofferdam_pool::admission::Share;
use parking_lot::Mutex;

/// The longest wait for a connection of the share.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// How often a waiter looks whether another pool has given one back.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct ConnectionShare {
    share: Share,
    /// Leases that have ended.
    released: AtomicUsize,
    /// The length of `Waiting::queue`, so that the usual request takes no lock.
    waiters: AtomicUsize,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    queue: VecDeque<oneshot::Sender<ConnectionLease>>,
    /// While requests are refused at once: when that was last decided, and `released` at that time.
    stalled: Option<(Instant, usize)>,
}

impl ConnectionShare {
    pub(crate) fn new(share: Share) -> Arc<Self> {
        let waiting = Mutex::default();
        Arc::new(Self { share, released: 0.into(), waiters: 0.into(), waiting })
    }

    pub(crate) fn try_acquire(self: &Arc<Self>) -> Option<ConnectionLease> {
        self.share.try_take(1).then(|| ConnectionLease(Arc::clone(self)))
    }

    /// Waits on a selector, after `try_acquire` has failed. `None` is a refusal.
    pub(crate) async fn wait(self: &Arc<Self>) -> Option<ConnectionLease> {
        let deadline = now() + MAX_WAIT;
        let mut granted = self.join_queue()?;
        while now() < deadline {
            let handed_over = timeout(RETRY_INTERVAL, &mut granted).await.and_then(Result::ok);
            if let Some(lease) = handed_over.or_else(|| self.try_acquire()) {
                return Some(lease);
            }
        }
        self.waiting.lock().stalled = Some((now(), self.released.load(Relaxed)));
        None
    }

    fn join_queue(&self) -> Option<oneshot::Receiver<ConnectionLease>> {
        let mut waiting = self.waiting.lock();
        if self.is_stalled(&mut waiting) {
            return None;
        }
        while waiting.queue.front().is_some_and(oneshot::Sender::is_closed) {
            waiting.queue.pop_front();
        }
        let (grant, granted) = oneshot::channel();
        waiting.queue.push_back(grant);
        self.waiters.store(waiting.queue.len(), SeqCst);
        Some(granted)
    }

    /// A pool has recovered once it finishes as many requests in `MAX_WAIT` as it holds.
    fn is_stalled(&self, waiting: &mut Waiting) -> bool {
        let Some((since, released_then)) = waiting.stalled else { return false };
        if now() >= since + MAX_WAIT {
            let released = self.released.load(Relaxed);
            let has_recovered = released.wrapping_sub(released_then) >= self.share.held().max(1);
            waiting.stalled = (!has_recovered).then(|| (now(), released));
        }
        waiting.stalled.is_some()
    }

    fn next_waiter(&self) -> Option<oneshot::Sender<ConnectionLease>> {
        if self.waiters.load(SeqCst) == 0 {
            return None;
        }
        let mut waiting = self.waiting.lock();
        let next = std::iter::from_fn(|| waiting.queue.pop_front()).find(|it| !it.is_closed());
        self.waiters.store(waiting.queue.len(), SeqCst);
        next
    }
}

/// One connection, link or stream of a share. Dropping it passes it to the longest waiter.
pub(crate) struct ConnectionLease(Arc<ConnectionShare>);

impl Drop for ConnectionLease {
    fn drop(&mut self) {
        self.0.released.fetch_add(1, Relaxed);
        match self.0.next_waiter() {
            // If the waiter has just left, this lease is dropped and goes to the next one.
            Some(waiter) => drop(waiter.send(Self(Arc::clone(&self.0)))),
            None => self.0.share.give_back(1),
        }
    }
}
