//! Models of the races in `src/PROTOCOL.md`, on the real code. Run them with `cargo xtask loom`.
//!
//! A stranded task shows as a deadlock. Each model waits for its tasks before it shuts the pool
//! down, because a shutdown wakes every worker and would hide a lost wake-up.
#![cfg(loom)]

#[path = "loom/admission.rs"]
mod admission;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use cofferdam_pool::{Builder, Growth, JoinError, Pool, Queue, task};
use loom::sync::{Condvar, Mutex};
use loom::thread;

/// loom has no clock: a wait either has no time at all, or never times out.
const FOREVER: Duration = Duration::MAX;

/// Tries every schedule with up to `preemptions` forced switches, or `LOOM_MAX_PREEMPTIONS`.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(preemptions);
    checker.max_branches = 10_000;
    checker.check(model);
}

fn sized(workers: RangeInclusive<usize>, queue: Queue) -> Builder {
    Pool::builder("model").workers(workers).queue(queue).keep_alive(FOREVER)
}

/// Starts the core workers and lets them fall asleep, by one schedule only.
fn asleep(builder: Builder) -> Pool {
    loom::stop_exploring();
    let pool = builder.prestart(true).build().unwrap();
    (0..8).for_each(|_| thread::yield_now());
    loom::explore();
    pool
}

/// Ends the workers by one schedule only, as shutting down has its own models.
fn finish(pool: &Pool) {
    loom::skip_branch();
    pool.shutdown();
    assert!(pool.await_termination(FOREVER));
}

/// A one-time signal to one waiter.
#[derive(Clone, Default)]
struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    fn opener(&self) -> impl FnOnce() + Send + use<> {
        let latch = self.clone();
        move || {
            *latch.0.0.lock().unwrap() = true;
            latch.0.1.notify_one();
        }
    }

    fn waiter(&self) -> impl FnOnce() + Send + use<> {
        let latch = self.clone();
        move || latch.wait()
    }

    fn wait(&self) {
        let mut open = self.0.0.lock().unwrap();
        while !*open {
            open = self.0.1.wait(open).unwrap();
        }
    }
}

/// Submits two tasks that need a worker each, as the first waits for the second.
fn run_two_at_once(pool: &Pool) {
    let (second_ran, first_ended) = (Latch::default(), Latch::default());
    let (wait, done) = (second_ran.waiter(), first_ended.opener());
    let first = || {
        wait();
        // Both tasks have a worker, so the rest need not be explored.
        loom::skip_branch();
        done();
    };
    pool.execute(first).unwrap();
    pool.execute(second_ran.opener()).unwrap();
    first_ended.wait();
}

#[test]
fn submit_against_park() {
    check(4, || {
        let pool = sized(1..=1, Queue::Bounded(1)).prestart(true).build().unwrap();
        let ran = Latch::default();
        pool.execute(ran.opener()).unwrap();
        ran.wait();
        finish(&pool);
    });
}

#[test]
fn two_submits_against_one_searcher() {
    check(2, || {
        let pool = asleep(sized(2..=2, Queue::Bounded(2)));
        run_two_at_once(&pool);
        finish(&pool);
    });
}

#[test]
fn two_submits_against_one_idle_worker() {
    check(2, || {
        let pool = asleep(sized(1..=2, Queue::Bounded(2)).growth(Growth::ThreadsFirst));
        run_two_at_once(&pool);
        finish(&pool);
    });
}

#[test]
fn grow_against_retire() {
    check(2, || {
        let pool = sized(1..=2, Queue::Bounded(2)).growth(Growth::ThreadsFirst);
        let pool = pool.core_timeout(true).keep_alive(Duration::ZERO).prestart(true);
        let pool = pool.build().unwrap();
        run_two_at_once(&pool);
        assert!(pool.stats().peak <= 2);
        finish(&pool);
    });
}

#[test]
fn last_worker_timing_out_against_submit() {
    check(2, || {
        let pool = sized(0..=1, Queue::Bounded(1)).keep_alive(Duration::ZERO).build().unwrap();
        for _ in 0..2 {
            let ran = Latch::default();
            pool.execute(ran.opener()).unwrap();
            ran.wait();
        }
        finish(&pool);
    });
}

#[test]
fn shrink_against_submit() {
    check(2, || {
        let pool = asleep(sized(2..=2, Queue::Bounded(1)));
        let ran = Latch::default();
        pool.resize(1..=1).unwrap();
        // Lets the workers go first without spending a preemption.
        thread::yield_now();
        pool.execute(ran.opener()).unwrap();
        ran.wait();
        finish(&pool);
    });
}

#[test]
fn shutdown_against_submit() {
    for (prestart, now) in [(false, false), (true, false), (false, true), (true, true)] {
        check(2, move || {
            let pool = sized(1..=1, Queue::Bounded(1)).prestart(prestart).build().unwrap();
            let runs = Arc::new(AtomicUsize::new(0));
            let (producer, counter) = (pool.clone(), Arc::clone(&runs));
            let count = move || _ = counter.fetch_add(1, SeqCst);
            let submit = thread::spawn(move || producer.execute(count).is_ok());
            let returned = if now { pool.shutdown_now().len() } else { 0 };
            pool.shutdown();
            assert!(pool.await_termination(FOREVER));
            let ran = runs.load(SeqCst);
            assert_eq!(ran + returned, usize::from(submit.join().unwrap()));
        });
    }
}

#[test]
fn shutdown_now_against_start() {
    check(3, || {
        let pool = sized(1..=1, Queue::None).build().unwrap();
        pool.execute(|| task::sleep(FOREVER).map_or((), |()| unreachable!())).unwrap();
        pool.shutdown_now();
        assert!(pool.await_termination(FOREVER));
    });
}

#[test]
fn cancel_against_start() {
    check(3, || {
        let pool = sized(1..=1, Queue::None).build().unwrap();
        let ran = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&ran);
        let handle = pool.submit(move || flag.store(true, SeqCst)).unwrap();
        let cancelled = handle.cancel();
        assert_eq!(matches!(handle.join(), Err(JoinError::Cancelled)), cancelled);
        finish(&pool);
        assert_eq!(ran.load(SeqCst), !cancelled);
        assert_eq!(pool.stats().completed + pool.stats().cancelled, 1);
    });
}

#[test]
fn overflow_against_park() {
    check(2, || {
        let pool = sized(1..=1, Queue::Bounded(1)).prestart(true).build().unwrap();
        let ran = Latch::default();
        pool.submit(|| ()).unwrap().cancel();
        pool.execute(ran.opener()).unwrap();
        ran.wait();
        finish(&pool);
    });
}

#[test]
fn overflow_against_two_submits() {
    check(2, || {
        let pool = asleep(sized(1..=1, Queue::Bounded(4)));
        let doomed = pool.submit(|| ()).unwrap();
        let cancel = thread::spawn(move || doomed.cancel());
        let first_ran = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&first_ran);
        pool.execute(move || flag.store(true, SeqCst)).unwrap();
        assert!(pool.submit(move || first_ran.load(SeqCst)).unwrap().join().unwrap());
        cancel.join().unwrap();
        finish(&pool);
    });
}

#[test]
fn interrupt_against_next_task() {
    check(3, || {
        let pool = sized(1..=1, Queue::Bounded(1)).build().unwrap();
        let first = pool.submit(|| ()).unwrap();
        let second = pool.submit(|| {
            let fired = Arc::new(AtomicBool::new(false));
            let flag = Arc::clone(&fired);
            drop(task::on_interrupt(move || flag.store(true, SeqCst)));
            task::is_interrupted() || fired.load(SeqCst)
        });
        first.interrupt();
        assert!(!second.unwrap().join().unwrap());
        finish(&pool);
    });
}

#[test]
fn interrupt_against_dropping_a_closer() {
    check(3, || {
        let pool = sized(1..=1, Queue::None).build().unwrap();
        let (dropped, late) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
        let (is_dropped, fired_late) = (Arc::clone(&dropped), Arc::clone(&late));
        let handle = pool.submit(move || {
            drop(task::on_interrupt(move || {
                thread::yield_now();
                fired_late.store(is_dropped.load(SeqCst), SeqCst);
            }));
            dropped.store(true, SeqCst);
        });
        let handle = handle.unwrap();
        handle.interrupt();
        handle.join().unwrap();
        finish(&pool);
        assert!(!late.load(SeqCst));
    });
}

#[test]
fn waiting_for_room_against_completion() {
    check(3, || {
        let pool = sized(1..=1, Queue::None).build().unwrap();
        pool.execute(|| ()).unwrap();
        pool.execute_timeout(|| (), FOREVER).unwrap();
        finish(&pool);
        assert_eq!(pool.stats().completed, 2);
    });
}

#[test]
fn resize_against_shutdown() {
    check(2, || {
        let pool = sized(0..=1, Queue::None).prestart(true).build().unwrap();
        let resizer = pool.clone();
        let resize = thread::spawn(move || resizer.resize(1..=1).unwrap());
        pool.shutdown();
        assert!(pool.await_termination(FOREVER));
        resize.join().unwrap();
        assert!(pool.is_terminated());
    });
}
