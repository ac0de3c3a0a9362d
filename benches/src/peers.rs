//! The Rust pools, each with its default settings and a fixed number of workers.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cofferdam_pool::{Cause, Queue};

/// The bound of our queue and Java's. The Rust peers cannot bound theirs.
const QUEUE: usize = 65_536;

/// A thread pool under test.
pub trait Peer: Sync {
    /// Its name in reports.
    const NAME: &str;

    /// A pool of this many workers.
    fn start(workers: usize) -> Self;

    /// Runs `task` on a worker, in the cheapest way that the pool has.
    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Runs `task` on a worker, and returns a function that waits for its result.
    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64;

    /// Has a worker return `value`, and waits for it.
    fn round_trip(&self, value: u64) -> u64 {
        self.submit(move || value)()
    }
}

/// Something to do with each kind of pool, compiled for each so that no call is indirect.
pub trait Visitor {
    /// Does it with `P`.
    fn visit<P: Peer>(&mut self);
}

/// Visits every Rust pool.
pub fn visit_peers(visitor: &mut impl Visitor) {
    visitor.visit::<cofferdam_pool::Pool>();
    visitor.visit::<threadpool::ThreadPool>();
    visitor.visit::<rusty_pool::ThreadPool>();
    visitor.visit::<tokio::runtime::Runtime>();
    visitor.visit::<rayon::ThreadPool>();
}

impl Peer for cofferdam_pool::Pool {
    const NAME: &str = "cofferdam";

    fn start(workers: usize) -> Self {
        let builder = Self::builder("bench").workers(workers..=workers);
        builder.queue(Queue::Bounded(QUEUE)).build().expect("the sizes are possible")
    }

    fn execute(&self, mut task: impl FnOnce() + Send + 'static) {
        while let Err(rejected) = self.execute(task) {
            assert!(matches!(rejected.cause(), Cause::Full), "{rejected}");
            task = rejected.into_task();
            thread::yield_now();
        }
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.submit(task).expect("there is room");
        move || handle.join().expect("it does not panic")
    }
}

impl Peer for threadpool::ThreadPool {
    const NAME: &str = "threadpool";

    fn start(workers: usize) -> Self {
        Self::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        submit_with_channel(self, task)
    }
}

impl Peer for rusty_pool::ThreadPool {
    const NAME: &str = "rusty_pool";

    fn start(workers: usize) -> Self {
        Self::new(workers, workers, Duration::from_secs(60))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.evaluate(task);
        move || handle.await_complete()
    }
}

impl Peer for tokio::runtime::Runtime {
    const NAME: &str = "tokio";

    fn start(workers: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.max_blocking_threads(workers).build().expect("a runtime can start")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.spawn_blocking(task);
        move || futures_lite::future::block_on(handle).expect("it does not panic")
    }
}

impl Peer for rayon::ThreadPool {
    const NAME: &str = "rayon";

    fn start(workers: usize) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(workers).build().expect("threads can start")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }

    fn submit(&self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        submit_with_channel(self, task)
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.install(|| value)
    }
}

/// For a pool that has no handles of its own.
fn submit_with_channel(
    pool: &impl Peer,
    task: impl FnOnce() -> u64 + Send + 'static,
) -> impl FnOnce() -> u64 {
    let (sender, receiver) = mpsc::sync_channel(1);
    pool.execute(move || sender.send(task()).expect("the caller waits"));
    move || receiver.recv().expect("the task sends")
}
