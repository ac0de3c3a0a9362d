//! What a full pool does with one more task.

use std::thread;
use std::time::Duration;

use cofferdam_pool::{Cause, JoinError, Policy, Pool, Queue, task};

use crate::support::{Gate, MOMENT, PATIENCE, eventually, outcome, sized};

fn with_stuck_worker(queue: Queue, policy: Policy) -> (Pool, Gate) {
    let pool = sized(1..=1, queue).rejection(policy).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    (pool, gate)
}

#[test]
fn abort_gives_the_task_back() {
    let (pool, gate) = with_stuck_worker(Queue::None, Policy::Abort);
    let rejected = pool.submit(|| 5).unwrap_err();
    assert_eq!(rejected.to_string(), "the task was refused: the pool is full");
    assert_eq!(rejected.into_task()(), 5);
    gate.open();
}

#[test]
fn caller_runs_uses_the_submitting_thread() {
    let (pool, gate) = with_stuck_worker(Queue::None, Policy::CallerRuns);
    let ran_on = pool.submit(|| thread::current().id()).unwrap();
    assert_eq!(outcome(ran_on).unwrap(), thread::current().id());
    let panicked = pool.submit(|| panic!("in the caller")).unwrap();
    assert!(matches!(outcome(panicked), Err(JoinError::Panicked(_))));
    gate.open();
}

#[test]
fn a_discarded_task_resolves_its_handle_at_once() {
    for (policy, survivor) in [(Policy::Discard, 0), (Policy::DiscardOldest, 1)] {
        let (pool, gate) = with_stuck_worker(Queue::Bounded(1), policy);
        let mut handles = Vec::from([0, 1].map(|n| pool.submit(move || n).unwrap()));
        let kept = handles.remove(survivor);
        assert!(handles[0].is_finished());
        assert!(matches!(handles.remove(0).join(), Err(JoinError::Rejected)));
        gate.open();
        assert_eq!(outcome(kept).unwrap(), survivor);
    }
}

#[test]
fn discard_oldest_with_no_queue_drops_the_new_task() {
    let (pool, gate) = with_stuck_worker(Queue::None, Policy::DiscardOldest);
    assert!(matches!(outcome(pool.submit(|| ()).unwrap()), Err(JoinError::Rejected)));
    gate.open();
}

#[test]
fn a_handle_follows_its_task_to_another_pool() {
    let spare = Pool::builder("spare").workers(1..=1).build().unwrap();
    let spare_gate = Gate::holding(&spare, 1);
    let spill = Policy::custom(move |task, _| spare.execute(|| task.run()).unwrap());
    let (pool, gate) = with_stuck_worker(Queue::None, spill);

    let [kept, cancelled] = [(); 2].map(|()| pool.submit(thread::current).unwrap());
    assert!(cancelled.cancel());
    assert_eq!(pool.stats().active, 1, "a spilled task has no permit here to give back");
    spare_gate.open();
    assert_eq!(outcome(kept).unwrap().name(), Some("spare-1"));
    gate.open();
}

#[test]
fn no_policy_hides_a_shutdown() {
    for policy in [Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest] {
        let pool = sized(1..=1, Queue::None).rejection(policy).build().unwrap();
        pool.shutdown();
        assert!(matches!(pool.execute(|| ()).unwrap_err().cause(), Cause::ShutDown));
    }
}

#[test]
fn a_caller_that_waits_for_each_result_is_never_refused() {
    let pool = sized(1..=1, Queue::None).build().unwrap();
    for round in 0..100_000 {
        assert_eq!(outcome(pool.submit(move || round).unwrap()).unwrap(), round);
    }
}

#[test]
fn finishing_gives_the_permit_back_once() {
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let (gate, next) = (Gate::default(), Gate::default());
    let linger = gate.task();
    let finish_early = || {
        task::finishing();
        task::finishing();
        linger();
    };
    pool.execute(finish_early).unwrap();
    gate.await_arrivals(1);
    pool.execute(next.task()).unwrap();
    gate.open();
    next.await_arrivals(1);
    assert!(pool.execute(|| ()).is_err());
    next.open();
}

#[test]
fn waiting_for_room_times_out_and_skips_the_policy() {
    let (pool, gate) = with_stuck_worker(Queue::None, Policy::Discard);
    for timeout in [Duration::ZERO, MOMENT] {
        assert!(matches!(pool.execute_timeout(|| (), timeout).unwrap_err().cause(), Cause::Full));
    }
    gate.open();
}

#[test]
fn every_way_of_making_room_ends_the_wait() {
    for way in ["finish", "cancel", "queue", "resize", "shutdown"] {
        let (pool, gate) = with_stuck_worker(Queue::Bounded(1), Policy::Abort);
        let queued = pool.submit(|| ()).unwrap();
        let producer = pool.clone();
        let waiter = thread::spawn(move || producer.submit_timeout(|| (), 2 * PATIENCE).is_ok());
        thread::sleep(MOMENT);
        match way {
            "finish" => gate.open(),
            "cancel" => assert!(queued.cancel()),
            "queue" => pool.set_queue(Queue::Bounded(2)),
            "resize" => pool.resize(1..=2).unwrap(),
            _ => pool.shutdown(),
        }
        eventually(way, || waiter.is_finished());
        assert_eq!(waiter.join().unwrap(), way != "shutdown", "{way}");
        gate.open();
    }
}
