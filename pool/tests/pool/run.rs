//! Awaiting a closure with `Pool::run`.

use std::sync::mpsc;

use cofferdam_pool::{Cause, Policy, Queue, RunError, task};
use futures_lite::future::block_on;

use crate::support::{Gate, PATIENCE, finish, sized};

#[test]
fn dropping_the_future_interrupts_a_running_task_and_cancels_a_queued_one() {
    let pool = sized(1..=1, Queue::Bounded(1)).build().unwrap();
    let (sender, events) = mpsc::channel();
    let second = sender.clone();
    let running = pool.run(move || {
        sender.send("started").unwrap();
        sender.send(if task::sleep(PATIENCE).is_err() { "interrupted" } else { "slept" }).unwrap();
    });
    let queued = pool.run(move || second.send("the second ran").unwrap());
    assert_eq!(events.recv(), Ok("started"));
    let subject = pool.workers()[0].task().unwrap().subject().unwrap().to_string();
    assert!(subject.starts_with(file!()), "{subject}");

    drop(queued);
    assert_eq!(pool.queued(), 0);
    drop(running);
    finish(&pool);
    assert_eq!(Vec::from_iter(events), ["interrupted"]);
}

#[test]
fn a_full_pool_refuses_rather_than_block_the_runtime() {
    let pool = sized(1..=1, Queue::None).rejection(Policy::CallerRuns).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    assert!(matches!(block_on(pool.run(|| ())), Err(RunError::Rejected(Cause::Full))));
    gate.open();
    finish(&pool);
    assert!(matches!(block_on(pool.run(|| ())), Err(RunError::Rejected(Cause::ShutDown))));
}

#[test]
fn a_panic_comes_back_with_its_message() {
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let error = block_on(pool.run(|| panic!("no such table"))).unwrap_err();
    assert_eq!(error.to_string(), "the task panicked: no such table");
}
