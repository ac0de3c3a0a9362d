//! Models of the client's lease and cancel race, and of a selector's wake-up, which run the crate's
//! own code. See `cargo xtask loom`.
#![cfg(loom)]

#[allow(dead_code, unreachable_pub, reason = "the models use a part")]
#[path = "../src/client/connection_pool/mod.rs"]
mod connection_pool;
#[path = "../src/client/flag.rs"]
mod flag;
#[allow(dead_code, reason = "the model uses a part")]
#[path = "../src/reactor/sleep_flag.rs"]
mod sleep_flag;

use std::future::poll_fn;
use std::sync::Arc;

use connection_pool::{Assignment, ConnectionId, ConnectionPool, PoolLimits, WaiterId};
use flag::Flag;
use loom::future::block_on;
use loom::sync::atomic::{self, AtomicUsize, Ordering::Relaxed};
use loom::thread;
use sleep_flag::SleepFlag;

#[derive(Debug, Default)]
struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// A call is its cancel flag.
type Call = Arc<Flag>;
type Pool = Arc<ConnectionPool<&'static str, Call>>;

/// A pool of one connection, which is busy.
fn busy_pool() -> (Pool, ConnectionId) {
    let pool = ConnectionPool::new(PoolLimits {
        total: 1,
        per_route: 1,
        waiters: 8,
        one_dial_at_a_time: false,
    });
    let Assignment::Open(opening) = pool.admit("a", Call::default(), None) else { panic!() };
    assert!(pool.offer(opening.entry, 1, None).is_empty());
    (pool.into(), opening.entry)
}

fn enqueue(pool: &Pool, route: &'static str) -> (Call, WaiterId) {
    let call = Call::default();
    let Assignment::Queued(waiter) = pool.admit(route, call.clone(), None) else { panic!() };
    (call, waiter)
}

/// Cancels the call on one thread and watches its waiter on another, which tells if it got the call.
fn cancel_and_watch(pool: &Pool, call: Call, waiter: WaiterId) -> thread::JoinHandle<bool> {
    let pool = pool.clone();
    thread::spawn(move || call.set());
    thread::spawn(move || {
        block_on(poll_fn(|cx| pool.poll_queued(waiter, cx, |call| call.poll(cx)))).is_some()
    })
}

fn leased_and_pending(pool: &Pool) -> (usize, usize) {
    (pool.stats().leased, pool.stats().pending)
}

#[test]
fn a_call_cancelled_as_it_is_granted_ends_once_and_leaks_no_lease() {
    loom::model(|| {
        let (pool, entry) = busy_pool();
        let (call, waiter) = enqueue(&pool, "a");
        let watcher = cancel_and_watch(&pool, call, waiter);
        pool.release(entry, true);
        pool.close();
        let granted = block_on(poll_fn(|cx| pool.poll_next(entry, cx)));
        if let Some(call) = &granted {
            // A lost wake-up shows here, as a deadlock.
            block_on(poll_fn(|cx| call.poll(cx)));
            pool.release(entry, true);
        }
        assert_ne!(watcher.join().unwrap(), granted.is_some());
        assert_eq!(leased_and_pending(&pool), (0, 0));
    });
}

#[test]
fn a_place_that_a_cancelled_call_misses_goes_to_the_next() {
    loom::model(|| {
        let (pool, entry) = busy_pool();
        let (call, waiter) = enqueue(&pool, "b");
        enqueue(&pool, "c");
        let watcher = cancel_and_watch(&pool, call, waiter);
        pool.release(entry, true);
        assert!(block_on(poll_fn(|cx| pool.poll_next(entry, cx))).is_none());
        let routes: Vec<_> = pool.remove(entry).1.iter().map(|opening| opening.route).collect();
        let expected = if watcher.join().unwrap() { ("c", 0) } else { ("b", 1) };
        assert_eq!((routes, pool.stats().pending), (vec![expected.0], expected.1));
    });
}

#[test]
fn a_call_that_meets_a_closing_connection_is_not_lost() {
    loom::model(|| {
        let (pool, entry) = busy_pool();
        pool.release(entry, true);
        let caller = pool.clone();
        let caller = thread::spawn(move || caller.admit("a", Call::default(), None));
        pool.retire(entry);
        let (untaken, openings) = pool.remove(entry);
        let expected = match caller.join().unwrap() {
            Assignment::Granted => (1, 0),
            Assignment::Queued(_) => (0, 1),
            Assignment::Open(_) => (0, 0),
            Assignment::Refused(_) => panic!("there was room to wait"),
        };
        assert_eq!((untaken.len(), openings.len()), expected);
    });
}

/// A counter stands for the inbox, and `park` for the wait on the sockets. A lost wake-up deadlocks.
#[test]
fn a_selector_never_sleeps_through_a_message() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let inbox = Arc::new((AtomicUsize::new(0), SleepFlag::default()));
        let posters = [(); 2].map(|()| {
            let (inbox, selector) = (Arc::clone(&inbox), thread::current());
            thread::spawn(move || {
                inbox.0.fetch_add(1, Relaxed);
                if inbox.1.claim_wake() {
                    selector.unpark();
                }
            })
        });
        let (messages, flag) = &*inbox;
        let mut taken = 0;
        while taken < posters.len() {
            flag.announce_sleep();
            if messages.load(Relaxed) == taken {
                thread::park();
            }
            flag.clear();
            taken = messages.load(Relaxed);
        }
    });
}
