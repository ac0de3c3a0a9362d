//! A pool's share of a listener's connections, a connector's links, or one connection's streams.
//!
//! A front server keeps all its links busy whenever it has a backlog, so a healthy pool often
//! meets the end of its share. A request then waits for one of the pool's own to finish. It holds
//! its link meanwhile, and the front server's backlog moves only as fast as the pool does. So a
//! pool that stays at the end of its share and is slow has its requests refused at once.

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

/// The pool's speed is judged over this much time.
const WINDOW: Duration = Duration::from_secs(1);
/// A pool that finishes fewer requests a second would keep others waiting at the front server.
const LEAST_RATE: f64 = 100.0;
/// But a pool whose requests are quicker than this is only short of links, and is not slow.
const QUICK: Duration = Duration::from_millis(250);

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
    /// When the current window began, and `released` at that time.
    window: Option<(Instant, usize)>,
    is_slow: bool,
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
        None
    }

    fn join_queue(&self) -> Option<oneshot::Receiver<ConnectionLease>> {
        let mut waiting = self.waiting.lock();
        if self.is_slow(&mut waiting) {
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

    fn is_slow(&self, waiting: &mut Waiting) -> bool {
        let released = self.released.load(Relaxed);
        let (began, released_then) = *waiting.window.get_or_insert((now(), released));
        let elapsed = now() - began;
        if elapsed >= WINDOW {
            let rate = released.wrapping_sub(released_then) as f64 / elapsed.as_secs_f64();
            let is_quick = self.share.held() as f64 <= rate * QUICK.as_secs_f64();
            // After a whole window in which no request met the end of the share, it starts afresh.
            waiting.is_slow = elapsed < 2 * WINDOW && rate < LEAST_RATE && !is_quick;
            waiting.window = Some((now(), released));
        }
        waiting.is_slow
    }

    fn next_waiter(&self) -> Option<oneshot::Sender<ConnectionLease>> {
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
        let owner = &self.0;
        owner.released.fetch_add(1, Relaxed);
        // It is given back first, so that a pool above a share that has shrunk comes down to it.
        owner.share.give_back(1);
        if owner.waiters.load(SeqCst) > 0 && owner.share.try_take(1) {
            match owner.next_waiter() {
                // If the waiter has just left, this lease is dropped and goes to the next one.
                Some(waiter) => drop(waiter.send(Self(Arc::clone(owner)))),
                None => owner.share.give_back(1),
            }
        }
    }
}
