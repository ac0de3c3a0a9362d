//! What a watchdog sees of workers and their tasks.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use cofferdam_pool::{Pool, Queue, RunningTask, task};

use crate::support::{Gate, MOMENT, eventually, finish, outcome, sized};

const HOUR: Duration = Duration::from_secs(3600);

fn running(pool: &Pool) -> RunningTask {
    pool.workers()[0].task().unwrap()
}

#[test]
fn a_sample_has_the_tasks_notes_until_it_ends() {
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let (gate, subject) = (Gate::default(), Arc::new("GET /report"));
    let (wait, attached) = (gate.task(), Arc::clone(&subject));
    let handle = pool.submit(move || {
        task::set_subject(attached);
        task::activity("query");
        wait();
    });
    gate.await_arrivals(1);
    let sample = running(&pool);
    assert_eq!(sample.activity().as_deref(), Some("query"));
    assert_eq!(sample.subject().unwrap().to_string(), "GET /report");
    assert!((sample.subject().unwrap() as Arc<dyn Any>).is::<&str>());
    gate.open();
    outcome(handle.unwrap()).unwrap();

    let gate = Gate::holding(&pool, 1);
    assert!(!sample.interrupt());
    drop(sample);
    assert_eq!((Arc::strong_count(&subject), running(&pool).activity()), (1, None));
    gate.open();
}

#[test]
fn ids_are_unique_across_workers() {
    let pool = sized(4..=4, Queue::None).build().unwrap();
    let mut ids = HashSet::new();
    for _ in 0..3 {
        let gate = Gate::holding(&pool, 4);
        ids.extend(pool.workers().iter().map(|worker| worker.task().unwrap().id()));
        gate.open();
        eventually("the pool is idle", || pool.stats().active == 0);
    }
    assert_eq!(ids.len(), 12);
}

#[test]
fn age_starts_at_the_first_sample_unless_the_pool_is_timed() {
    for timing in [false, true] {
        let pool = sized(1..=1, Queue::None).timing(timing).build().unwrap();
        let gate = Gate::holding(&pool, 1);
        thread::sleep(MOMENT);
        let before_sampling = Instant::now();
        let (first, second) = (running(&pool), running(&pool));
        assert_eq!(first.age(before_sampling) >= MOMENT, timing);
        assert_eq!(first.age(before_sampling + HOUR), second.age(before_sampling + HOUR));
        gate.open();
    }
}

#[test]
fn progress_restarts_the_watched_clock_and_unwatched_stops_it() {
    let pool = sized(1..=1, Queue::None).timing(true).build().unwrap();
    let own = pool.clone();
    let checks = pool.submit(move || {
        thread::sleep(MOMENT);
        let (outer, inner) = (task::unwatched(), task::unwatched());
        drop(inner);
        let banked = running(&own).busy_for(Instant::now() + HOUR);
        assert!((MOMENT..HOUR).contains(&banked));

        thread::sleep(MOMENT);
        let paused = Instant::now();
        drop(outer);
        assert_eq!(running(&own).busy_for(paused), banked);
        assert!(running(&own).busy_for(Instant::now() + HOUR) >= HOUR + banked);

        let before = Instant::now();
        task::progress();
        assert_eq!(running(&own).busy_for(before), Duration::ZERO);
        assert!(running(&own).age(before) >= 2 * MOMENT);
    });
    outcome(checks.unwrap()).unwrap();
}

#[test]
fn timing_fills_the_histograms() {
    for (timing, count) in [(false, 0), (true, 2)] {
        let pool = sized(1..=1, Queue::Bounded(1)).timing(timing).build().unwrap();
        let gate = Gate::holding(&pool, 1);
        pool.execute(|| ()).unwrap();
        thread::sleep(MOMENT);
        gate.open();
        finish(&pool);
        for histogram in [pool.stats().queue_wait, pool.stats().run_time] {
            assert_eq!((histogram.count(), histogram.sum() >= MOMENT), (count, timing));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn idle_workers_are_never_scheduled() {
    let pool = sized(4..=4, Queue::None).build().unwrap();
    Gate::holding(&pool, 4).open();
    let status = |worker: &cofferdam_pool::Worker| {
        let path = format!("/proc/self/task/{}/status", worker.os_thread_id().unwrap());
        let status = std::fs::read_to_string(path).unwrap();
        assert!(status.contains(worker.thread_name()));
        let wanted = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
        status.lines().filter(wanted).collect::<String>()
    };
    let sample = || pool.workers().iter().map(status).collect::<Vec<_>>();
    eventually("every worker sleeps undisturbed", || {
        let before = sample();
        thread::sleep(10 * MOMENT);
        before.iter().all(|status| status.contains("sleeping")) && before == sample()
    });
}
