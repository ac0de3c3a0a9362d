//! The threads that compress a pool's responses.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use cofferdam_pool::{Growth, Pool, Queue};

use super::Bulkhead;

impl Bulkhead {
    /// Each pool has its own, on at most half of the cores, so that it cannot starve another.
    pub(crate) fn compressors(&self) -> &Pool {
        self.compressors.get_or_init(|| {
            let cores = thread::available_parallelism().map_or(1, NonZero::get);
            // Each response has one chunk outstanding, so the connection limit bounds the queue.
            let pool = Pool::builder("gzip").workers(0..=cores.div_ceil(2)).queue(Queue::Unbounded);
            let pool = pool.growth(Growth::ThreadsFirst).keep_alive(Duration::from_secs(5));
            pool.build().expect("the sizes are valid, and no thread starts yet")
        })
    }
}
