//! What the pools are given to do.

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::Peer;

const STRIPES: usize = 64;
const JOIN_BATCH: usize = 256;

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
    /// It adds up the 24 bytes that it captured.
    Capturing,
    /// The same with 128 bytes, which no pool stores in its queue.
    Large,
    /// It returns the sum of 24 bytes. The producer submits a batch, and then joins each task.
    Joined,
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
    match body {
        Body::Capturing => execute_capturing::<3>(pool, tasks),
        Body::Large => execute_capturing::<16>(pool, tasks),
        Body::Joined => submit_and_join(pool, tasks),
        Body::Sleeping => {
            for _ in 0..tasks {
                pool.execute(|| {
                    thread::sleep(Duration::from_millis(1));
                    count_one();
                });
            }
        }
    }
}

fn sum_and_count(numbers: &[u64]) -> u64 {
    count_one();
    black_box(numbers.iter().sum())
}

fn execute_capturing<const WORDS: usize>(pool: &impl Peer, tasks: u64) {
    for number in 0..tasks {
        let numbers = [number; WORDS];
        pool.execute(move || _ = sum_and_count(&numbers));
    }
}

fn submit_and_join(pool: &impl Peer, tasks: u64) {
    let mut joins = Vec::with_capacity(JOIN_BATCH);
    for number in 0..tasks {
        let numbers = [number; 3];
        joins.push((number, pool.submit(move || sum_and_count(&numbers))));
        if joins.len() == JOIN_BATCH || number + 1 == tasks {
            for (number, join) in joins.drain(..) {
                assert_eq!(join(), 3 * number);
            }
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
