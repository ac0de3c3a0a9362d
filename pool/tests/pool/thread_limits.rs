//! The pool when the system refuses threads, or is slow to start them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, thread};

use cofferdam_pool::{Cause, Growth, Pool, Queue};

use crate::support::{Gate, eventually, finish, outcome, sized};

/// A pool of two workers, on a system that gives it as many more threads as the counter says.
fn pool_with_spare_threads(spare: usize, queue: Queue) -> (Pool, Arc<AtomicUsize>) {
    let left = Arc::new(AtomicUsize::new(2 + spare));
    let counter = Arc::clone(&left);
    let factory = move |_| match counter.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
        Ok(_) => Ok(thread::Builder::new()),
        Err(_) => Err(io::Error::other("out of threads")),
    };
    let builder = sized(2..=2, queue).growth(Growth::ThreadsFirst).prestart(true);
    (builder.thread_factory(factory).build().unwrap(), left)
}

#[test]
fn existing_workers_and_the_queue_serve_when_no_thread_can_start() {
    for workers in [200..=200, 2..=200] {
        let (pool, _) = pool_with_spare_threads(0, Queue::Bounded(3));
        pool.resize(workers).unwrap();
        let gate = Gate::holding(&pool, 2);
        let queued: Vec<_> = (0..3).map(|task| pool.submit(move || task).unwrap()).collect();
        assert!(matches!(pool.execute(|| ()).unwrap_err().cause(), Cause::Spawn(_)));
        gate.open();
        assert!(queued.into_iter().map(|handle| outcome(handle).unwrap()).eq(0..3));
    }
}

#[test]
fn a_resize_uses_reserved_threads_and_needs_no_others() {
    let (pool, left) = pool_with_spare_threads(4, Queue::None);
    let reservation = pool.reserve_workers(6).unwrap();
    assert_eq!((left.load(SeqCst), pool.stats().workers), (0, 2));
    pool.resize(6..=6).unwrap();
    drop(reservation);
    Gate::holding(&pool, 6).open();
    finish(&pool);
}

#[test]
fn a_reservation_that_fails_or_is_dropped_changes_nothing() {
    let (pool, left) = pool_with_spare_threads(4, Queue::None);
    assert_eq!(pool.reserve_workers(7).unwrap_err().to_string(), "out of threads");
    left.store(4, SeqCst);
    drop(pool.reserve_workers(6).unwrap());
    pool.resize(6..=6).unwrap();
    assert_eq!(pool.stats().workers, 2, "no reserved thread was left for the resize");
    finish(&pool);
}

#[test]
fn a_submit_does_not_wait_for_a_resize_that_is_starting_threads() {
    let gate = Gate::default();
    let slow_system = gate.clone();
    let factory = move |number| {
        if number == 2 {
            slow_system.pass();
        }
        Ok(thread::Builder::new())
    };
    let pool = sized(1..=1, Queue::None).prestart(true).thread_factory(factory).build().unwrap();
    let (resizer, producer) = (pool.clone(), pool.clone());
    let resize = thread::spawn(move || resizer.resize(8..=8).unwrap());
    gate.await_arrivals(1);
    let submit = thread::spawn(move || outcome(producer.submit(|| 7).unwrap()).unwrap());
    eventually("the task has run", || submit.is_finished());
    gate.open();
    resize.join().unwrap();
    assert_eq!((submit.join().unwrap(), pool.stats().workers), (7, 8));
}
