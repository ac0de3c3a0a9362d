//! The jobs that wait for a worker, oldest first.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;

use crate::job::{Job, Tracked};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Fifo, Mutex};

/// How far cancelled entries may outnumber live tasks before they are swept out.
const SWEEP_SLACK: u64 = if cfg!(loom) { 0 } else { 64 };

/// A `Fifo` cannot remove from its middle, so a cancelled job stays in it as an empty entry. A
/// sweep drops those entries and moves the rest to `swept`, which is served first.
pub(crate) struct JobQueue {
    fresh: Fifo<Job>,
    swept: Mutex<VecDeque<Job>>,
    has_swept: AtomicBool,
    cancels_since_sweep: CachePadded<AtomicU64>,
}

impl JobQueue {
    pub(crate) fn new() -> Self {
        Self {
            fresh: Fifo::new(),
            swept: Mutex::default(),
            has_swept: AtomicBool::new(false),
            cancels_since_sweep: CachePadded::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn push(&self, job: Job) {
        self.fresh.push(job);
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Job> {
        if self.has_swept.load(Acquire) { self.pop_under_lock() } else { self.fresh.pop() }
    }

    /// Like `pop`, but cannot miss a job that a sweep is moving.
    #[cold]
    pub(crate) fn pop_under_lock(&self) -> Option<Job> {
        let mut swept = self.swept.lock();
        let oldest = swept.pop_front();
        self.has_swept.store(!swept.is_empty(), Release);
        oldest.or_else(|| self.fresh.pop())
    }

    /// A sweep raises its flag before it takes a job, so reading in this order misses none.
    pub(crate) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && !self.has_swept.load(Acquire)
    }

    /// Notes a cancel, and returns whether it led to a sweep. There is one only after as many
    /// cancels as there are live tasks, so each cancel pays a constant share of it.
    pub(crate) fn note_cancel(&self, load: u64) -> bool {
        let due = self.cancels_since_sweep.fetch_add(1, Relaxed) + 1 >= load + SWEEP_SLACK;
        if due {
            self.cancels_since_sweep.store(0, Relaxed);
            self.sweep();
        }
        due
    }

    fn sweep(&self) {
        let mut swept = self.swept.lock();
        self.has_swept.store(true, Release);
        swept.extend((0..self.fresh.len()).map_while(|_| self.fresh.pop()));
        swept.retain(|job| job.tracked().is_none_or(Tracked::is_waiting));
        self.has_swept.store(!swept.is_empty(), Release);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;

    use crate::{Pool, Queue};

    #[test]
    fn cancelled_entries_stay_bounded_while_every_worker_is_stuck() {
        let pool = Pool::builder("stuck").workers(1..=1).queue(Queue::Bounded(2)).build().unwrap();
        let (_release, stuck) = mpsc::channel::<()>();
        pool.execute(move || _ = stuck.recv()).unwrap();
        pool.execute(|| ()).unwrap();
        let queue = &pool.shared().queue;
        for _ in 0..10_000 {
            assert!(pool.submit(|| ()).unwrap().cancel());
            assert!(queue.fresh.len() + queue.swept.lock().len() < 100);
        }
    }
}
