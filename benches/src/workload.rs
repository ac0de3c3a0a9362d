//! What the pools are given to do.

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::Peer;

const STRIPES: usize = 64;

/// Completed tasks, striped like Java's `LongAdder` so that counting is not what is measured.
static COMPLETED: [CachePadded<AtomicU64>; STRIPES] =
    [const { CachePadded::new(AtomicU64::new(0)) }; STRIPES];

fn count_one() {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static STRIPE: usize = THREADS.fetch_add(1, Relaxed) % STRIPES);
    COMPLETED[STRIPE.with(|stripe| *stripe)].fetch_add(1, Relaxed);
}

fn completed() -> u64 {
    COMPLETED.iter().map(|stripe| stripe.load(Relaxed)).sum()
}

/// What a task does before it counts itself.
#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Nothing.
    Empty,
    /// Nothing, but it captures a number, so that each task is an allocation.
    Capturing,
    /// It sleeps for a millisecond.
    Sleeping,
}

/// The time from the first submit until all of `tasks` have completed. Run one at a time.
pub fn time_tasks(pool: &impl Peer, body: Body, producers: u64, tasks: u64) -> Duration {
    let (goal, start) = (completed() + tasks, Instant::now());
    thread::scope(|scope| {
        for producer in 0..producers {
            scope.spawn(move || produce(pool, body, (tasks + producer) / producers));
        }
    });
    while completed() < goal {
        thread::sleep(Duration::from_micros(50));
    }
    start.elapsed()
}

fn produce(pool: &impl Peer, body: Body, tasks: u64) {
    for number in 0..tasks {
        match body {
            Body::Empty => pool.execute(count_one),
            Body::Capturing => pool.execute(move || {
                black_box(number);
                count_one();
            }),
            Body::Sleeping => pool.execute(|| {
                thread::sleep(Duration::from_millis(1));
                count_one();
            }),
        }
    }
}

/// The times from submit to result of tasks sent one after another for `span`, shortest first.
pub fn round_trips(pool: &impl Peer, span: Duration) -> Vec<Duration> {
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.is_empty() || began.elapsed() < span {
        let (value, start) = (times.len() as u64, Instant::now());
        assert_eq!(pool.round_trip(value), value);
        times.push(start.elapsed());
    }
    times.sort_unstable();
    times
}
