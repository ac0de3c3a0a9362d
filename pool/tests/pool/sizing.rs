//! When the pool grows, queues and shrinks.

use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use cofferdam_pool::{BuildError, Cause, Growth, Pool, Queue};

use crate::support::{Gate, MOMENT, PATIENCE, eventually, finish, outcome, sized};

#[test]
fn task_56_starts_the_sixth_worker_and_task_61_is_rejected() {
    let pool = sized(5..=10, Queue::Bounded(50)).build().unwrap();
    let gate = Gate::default();
    for task in 1..=60 {
        pool.execute(gate.task()).unwrap();
        let workers = if task <= 55 { task.min(5) } else { task - 50 };
        assert_eq!((pool.stats().workers, pool.queued()), (workers, task - workers), "task {task}");
    }
    assert!(matches!(pool.execute(gate.task()).unwrap_err().cause(), Cause::Full));
    gate.open();
    finish(&pool);
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.rejected, stats.peak, stats.workers), (60, 1, 10, 0));
}

#[test]
fn racing_producers_get_exactly_max_plus_queue_permits() {
    for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
        let pool = sized(1..=6, Queue::Bounded(500)).growth(growth).build().unwrap();
        let gate = Gate::default();
        let fill = || (0..1000).filter(|_| pool.execute(gate.task()).is_ok()).count();
        let accepted: usize = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(fill)).map(|filler| filler.join().unwrap()).iter().sum()
        });
        gate.await_arrivals(6);
        assert_eq!((accepted, pool.queued()), (506, 500), "{growth:?}");
        gate.open();
    }
}

#[test]
fn threads_first_reuses_an_idle_worker_before_it_grows() {
    let pool = sized(0..=8, Queue::Bounded(8)).growth(Growth::ThreadsFirst).build().unwrap();
    (0..100).for_each(|_| outcome(pool.submit(|| ()).unwrap()).unwrap());
    assert_eq!(pool.stats().peak, 1);
    Gate::holding(&pool, 8).open();
}

#[test]
fn an_unbounded_queue_does_not_put_max_out_of_reach() {
    let pool = sized(2..=8, Queue::Unbounded).build().unwrap();
    Gate::holding(&pool, 8).open();
    assert_eq!(pool.stats().peak, 8);
}

#[test]
fn tasks_start_in_the_order_that_they_came() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let (log, order) = mpsc::channel();
    for (number, log) in (0..1000).zip(std::iter::repeat(log)) {
        pool.execute(move || log.send(number).unwrap()).unwrap();
    }
    assert!(order.iter().eq(0..1000));
}

#[test]
fn one_idle_worker_is_never_counted_for_two_tasks() {
    for queue in [Queue::None, Queue::Bounded(4)].into_iter().cycle().take(300) {
        let pool = sized(1..=2, queue).growth(Growth::ThreadsFirst).prestart(true).build().unwrap();
        let meeting = Arc::new(Barrier::new(2));
        let meet = |meeting: Arc<Barrier>| pool.submit(move || meeting.wait().is_leader()).unwrap();
        let [first, second] = [Arc::clone(&meeting), meeting].map(meet);
        assert_ne!(outcome(first).unwrap(), outcome(second).unwrap());
    }
}

#[test]
fn a_refused_thread_is_reported_and_strands_nothing() {
    let refusing = Arc::new(AtomicBool::new(true));
    let refuse = Arc::clone(&refusing);
    // No system has the memory for this stack.
    let stack = move || if refuse.load(SeqCst) { usize::MAX / 4 } else { 1 << 20 };
    let factory = move |_| Ok(thread::Builder::new().stack_size(stack()));
    let pool = sized(0..=2, Queue::Bounded(4)).thread_factory(factory).build().unwrap();

    let rejected = pool.submit(|| 7).unwrap_err();
    assert!(matches!(rejected.cause(), Cause::Spawn(_)), "{rejected}");
    assert_eq!((pool.queued(), pool.stats().workers), (0, 0));

    refusing.store(false, SeqCst);
    assert_eq!(outcome(pool.submit(rejected.into_task()).unwrap()).unwrap(), 7);
}

#[test]
fn a_refused_prestart_fails_the_build_and_ends_the_other_workers() {
    let (stopped, stops) = mpsc::channel();
    let built = sized(3..=3, Queue::None)
        .prestart(true)
        .thread_factory(|n| {
            if n < 3 { Ok(thread::Builder::new()) } else { Err(io::Error::other("no")) }
        })
        .on_thread_stop(move || stopped.send(()).unwrap())
        .build();
    assert_eq!(built.unwrap_err().to_string(), "the system refused a thread: no");
    (0..2).for_each(|_| stops.recv_timeout(PATIENCE).unwrap());
}

#[test]
fn a_task_that_comes_as_the_last_worker_expires_still_runs() {
    let pool =
        sized(0..=1, Queue::Bounded(4)).keep_alive(Duration::from_millis(1)).build().unwrap();
    for round in 0..500 {
        assert_eq!(outcome(pool.submit(move || round).unwrap()).unwrap(), round);
        thread::sleep(Duration::from_micros(850 + round % 25 * 10));
    }
}

#[test]
fn a_trickle_of_tasks_does_not_keep_a_burst_of_workers_alive() {
    let pool = sized(2..=50, Queue::None).keep_alive(Duration::from_millis(200)).build().unwrap();
    Gate::holding(&pool, 50).open();
    eventually("the burst ends", || pool.stats().active == 0);
    eventually("the pool is near its core size", || {
        outcome(pool.submit(|| ()).unwrap()).unwrap();
        thread::sleep(Duration::from_millis(2));
        pool.stats().workers <= 4
    });
}

#[test]
fn only_core_timeout_lets_core_workers_end() {
    for (core_timeout, kept) in [(false, 2), (true, 0)] {
        let pool = sized(2..=4, Queue::None).core_timeout(core_timeout).build().unwrap();
        Gate::holding(&pool, 4).open();
        thread::sleep(MOMENT);
        assert_eq!(pool.stats().workers, 4);
        pool.set_keep_alive(Duration::from_millis(1));
        eventually("idle workers end", || pool.stats().workers == kept);
        thread::sleep(MOMENT);
        assert_eq!(pool.stats().workers, kept);
    }
}

#[test]
fn resizing_under_load_loses_no_task() {
    let pool = sized(2..=4, Queue::Bounded(16)).build().unwrap();
    let (ran, stop) = (Arc::new(AtomicU64::new(0)), AtomicBool::new(false));
    let submit_one = || {
        let ran = Arc::clone(&ran);
        pool.execute_timeout(move || _ = ran.fetch_add(1, SeqCst), PATIENCE).unwrap();
    };
    let sent = thread::scope(|scope| {
        let rounds = (0..).take_while(|_| !stop.load(SeqCst));
        let producer = scope.spawn(|| rounds.map(|_: u64| submit_one()).count());
        for workers in [8..=16, 1..=1] {
            pool.resize(workers.clone()).unwrap();
            eventually("the size follows", || workers.contains(&pool.stats().workers));
        }
        stop.store(true, SeqCst);
        producer.join().unwrap()
    });
    finish(&pool);
    assert_eq!(ran.load(SeqCst), sent as u64);
}

#[test]
fn a_larger_pool_takes_queued_tasks_at_once() {
    let pool = sized(1..=1, Queue::Bounded(2)).build().unwrap();
    let gate = Gate::holding(&pool, 1);
    (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
    pool.resize(8..=8).unwrap();
    gate.await_arrivals(3);
    assert_eq!(pool.stats().workers, 3);
    gate.open();
}

#[test]
fn impossible_settings_are_errors_that_name_the_values() {
    let pool = sized(2..=4, Queue::None).build().unwrap();
    for (core, max) in [(5, 3), (0, 0), (1, usize::MAX)] {
        let workers = RangeInclusive::new(core, max);
        let words = format!(
            "a pool cannot have core {core} and max {max}: \
             max must be from 1 to 1000000, and no less than core"
        );
        assert_eq!(pool.resize(workers.clone()).unwrap_err().to_string(), words);
        assert_eq!(sized(workers, Queue::None).build().unwrap_err().to_string(), words);
    }
    assert_eq!((pool.stats().core, pool.stats().max), (2, 4));
    assert!(matches!(Pool::builder("a\0b").build(), Err(BuildError::Name(_))));
}

#[test]
fn replacements_start_above_max_and_retire_when_withdrawn() {
    let pool = sized(1..=3, Queue::None).keep_alive(Duration::from_millis(1)).build().unwrap();
    let stuck = Gate::holding(&pool, 3);
    pool.set_replacements(2);
    thread::sleep(MOMENT);
    assert_eq!(pool.stats().workers, 5, "they start at once and outlive the keep-alive");

    let busy = Gate::holding(&pool, 2);
    assert!(pool.execute(|| ()).is_err());
    pool.set_keep_alive(Duration::MAX);
    pool.set_replacements(0);
    busy.open();
    eventually("the surplus retires", || pool.stats().workers == 3);
    stuck.open();
}
