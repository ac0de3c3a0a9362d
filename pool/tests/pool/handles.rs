//! Joining, cancelling and awaiting.

use std::panic::panic_any;
use std::sync::{Arc, mpsc};

use cofferdam_pool::{JoinError, Queue};
use futures_lite::future::{block_on, poll_once};

use crate::support::{Gate, MOMENT, finish, outcome, sized};

#[test]
fn a_panic_reaches_the_handle_and_costs_no_worker() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    pool.execute(|| panic!("unseen")).unwrap();
    let error = outcome(pool.submit(|| panic!("row {}", 3)).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "the task panicked: row 3");
    let Err(JoinError::Panicked(panic)) = outcome(pool.submit(|| panic_any(9_u8)).unwrap()) else {
        panic!("the panic was lost");
    };
    assert_eq!(panic.into_payload().downcast_ref(), Some(&9_u8));
    assert_eq!((pool.stats().panicked, pool.workers()[0].thread_name()), (3, "test-1"));
}

#[test]
fn a_panic_while_dropping_a_result_or_a_payload_costs_no_worker() {
    struct PanicsOnDrop;
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            panic_any(PanicsOnDrop);
        }
    }
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    drop(pool.submit(|| PanicsOnDrop).unwrap());
    pool.execute(|| panic_any(PanicsOnDrop)).unwrap();
    gate.open();
    assert_eq!(outcome(pool.submit(|| 1).unwrap()).unwrap(), 1);
}

#[test]
fn a_join_that_times_out_gives_the_handle_back() {
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let gate = Gate::default();
    let handle = pool.submit(gate.task()).unwrap().join_timeout(MOMENT).unwrap_err();
    gate.await_arrivals(1);
    assert!(!handle.cancel(), "it has started");
    gate.open();
    handle.join().unwrap();
}

#[test]
fn a_handle_can_be_awaited() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    let mut handle = pool.submit(|| 42).unwrap();
    assert!(block_on(poll_once(&mut handle)).is_none());
    gate.open();
    assert_eq!(block_on(handle).unwrap(), 42);
}

#[test]
fn cancel_frees_the_permit_and_the_closure_while_workers_are_stuck() {
    let pool = sized(1..=1, Queue::Bounded(1)).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    let payload = Arc::new(());
    let captured = Arc::clone(&payload);
    let handle = pool.submit(move || drop(captured)).unwrap();

    assert!(handle.cancel());
    assert!(!handle.cancel());
    assert_eq!((Arc::strong_count(&payload), pool.queued()), (1, 0));
    assert!(matches!(handle.join(), Err(JoinError::Cancelled)));
    pool.execute(|| ()).unwrap();
    gate.open();
    finish(&pool);
    assert_eq!((pool.stats().completed, pool.stats().cancelled), (2, 1));
}

#[test]
fn cancelling_many_tasks_keeps_the_others_in_order() {
    let pool = sized(1..=1, Queue::Bounded(101)).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    let (log, order) = mpsc::channel();
    for (number, log) in (0..100).zip(std::iter::repeat(log)) {
        pool.execute(move || log.send(number).unwrap()).unwrap();
        (0..50).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel()));
    }
    gate.open();
    assert!(order.iter().eq(0..100));
}
