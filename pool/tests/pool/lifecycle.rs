//! Hooks, shutdown and termination.

use std::sync::mpsc;
use std::time::Duration;

use cofferdam_pool::{Cause, Interrupted, JoinError, Queue, task};

use crate::support::{Gate, MOMENT, PATIENCE, eventually, finish, outcome, sized};

#[test]
fn shutdown_runs_what_was_accepted_and_refuses_the_rest() {
    let pool = sized(1..=1, Queue::Bounded(1)).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    let queued = pool.submit(task::is_interrupted).unwrap();
    pool.shutdown();
    assert!(matches!(pool.execute(|| ()).unwrap_err().cause(), Cause::ShutDown));
    assert!(pool.is_shutdown() && !pool.await_termination(MOMENT));
    gate.open();
    assert!(pool.await_termination(Duration::MAX));
    assert!(!outcome(queued).unwrap());
}

#[test]
fn shutdown_now_interrupts_the_running_and_returns_the_rest() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let running = pool.submit(|| task::sleep(Duration::MAX)).unwrap();
    eventually("it starts", || pool.workers()[0].task().is_some());
    let [first, cancelled, last] = [1, 2, 3].map(|n| pool.submit(move || n).unwrap());
    assert!(cancelled.cancel());

    let mut unstarted = pool.shutdown_now();
    assert_eq!(unstarted.len(), 2);
    unstarted.remove(0).run();
    drop(unstarted);
    assert_eq!(outcome(running).unwrap(), Err(Interrupted));
    assert_eq!(outcome(first).unwrap(), 1);
    assert!(matches!(outcome(last), Err(JoinError::Cancelled)));
    assert!(pool.await_termination(PATIENCE));
}

#[test]
fn dropping_the_last_clone_shuts_down_without_waiting() {
    let (stopped, stops) = mpsc::channel();
    let pool = sized(1..=1, Queue::Bounded(1)).on_thread_stop(move || stopped.send(()).unwrap());
    let pool = pool.build().unwrap();
    let gate = Gate::holding(&pool, 1);
    drop(pool.clone());
    let queued = pool.submit(|| 1).unwrap();
    drop(pool);
    gate.open();
    stops.recv_timeout(PATIENCE).unwrap();
    assert_eq!(outcome(queued).unwrap(), 1);
}

#[test]
fn hooks_run_in_order_and_their_panics_cost_nothing() {
    let (log, events) = mpsc::channel();
    let say = |event: &'static str| {
        let log = log.clone();
        move || {
            log.send(event.to_owned()).unwrap();
            panic!("{event}");
        }
    };
    let after = log.clone();
    let pool = sized(1..=1, Queue::None)
        .on_thread_start(say("start"))
        .before_task(say("before"))
        .after_task(move |panic| after.send(format!("{panic:?}")).unwrap())
        .on_thread_stop(say("stop"))
        .build()
        .unwrap();
    pool.execute(say("task")).unwrap();
    finish(&pool);
    let expected = ["start", "before", "task", "Some(Panic(Some(\"task\")))", "stop"];
    assert_eq!(events.try_iter().collect::<Vec<_>>(), expected);
}

#[test]
fn workers_get_the_stack_that_was_asked_for() {
    let pool = sized(1..=1, Queue::None).stack_size(64 << 20).build().unwrap();
    let large_frame = || std::hint::black_box(&[1_u8; 4 << 20].clone()).len();
    assert_eq!(outcome(pool.submit(large_frame).unwrap()).unwrap(), 4 << 20);
}
