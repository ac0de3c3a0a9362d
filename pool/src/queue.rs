//! The jobs that wait for a worker, oldest first.
//!
//! Producers add to one list and workers take from another, each under its own short lock. A worker
//! that finds its list empty swaps the two. So the sides seldom meet, and the memory is reused.
//!
//! The lock-free queues are slower here. A linked one frees its blocks after each burst, and the
//! next burst pays for the page faults. In a ring, a worker spins for a whole time slice on the slot
//! of a producer that was preempted.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;

use crate::job::{Job, Tracked};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How far cancelled entries may outnumber live tasks before they are swept out.
const SWEEP_SLACK: u64 = if cfg!(loom) { 0 } else { 64 };
/// A list that has drained keeps room for at most this many jobs.
const KEPT_CAPACITY: usize = 65_536;

#[derive(Default)]
pub(crate) struct JobQueue {
    /// The older jobs. It is locked before `back`.
    front: CachePadded<Mutex<VecDeque<Job>>>,
    back: CachePadded<Mutex<VecDeque<Job>>>,
    has_jobs: CachePadded<Flags>,
    cancels_since_sweep: CachePadded<AtomicU64>,
}

/// Which lists have jobs, so that an idle worker can look without a lock. Each flag is written
/// under the lock of its list.
#[derive(Default)]
struct Flags {
    front: AtomicBool,
    back: AtomicBool,
}

impl JobQueue {
    // Inlined, like its callers, because each further call would copy the job once more.
    #[inline(always)]
    pub(crate) fn push(&self, job: Job) {
        let mut back = self.back.lock();
        back.push_back(job);
        if back.len() == 1 {
            self.has_jobs.back.store(true, Release);
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Job> {
        if self.is_empty() {
            return None;
        }
        let mut front = self.front.lock();
        if front.is_empty() {
            self.swap_with_back(&mut front);
        }
        let job = front.pop_front();
        if front.is_empty() {
            self.mark_drained(&mut front);
        }
        job
    }

    /// Q1 raises the front's flag before it lowers the back's, so this order misses no job.
    pub(crate) fn is_empty(&self) -> bool {
        !self.has_jobs.back.load(Acquire) && !self.has_jobs.front.load(Acquire)
    }

    /// A cancelled job stays in the queue as an empty entry. They are swept out after as many
    /// cancels as there are live tasks, so each cancel pays a constant share of the sweep.
    pub(crate) fn note_cancel(&self, load: u64) {
        if self.cancels_since_sweep.fetch_add(1, Relaxed) + 1 >= load + SWEEP_SLACK {
            self.cancels_since_sweep.store(0, Relaxed);
            self.sweep();
        }
    }

    fn sweep(&self) {
        let (mut front, mut newer) = (self.front.lock(), VecDeque::new());
        self.swap_with_back(&mut newer);
        front.append(&mut newer);
        front.retain(|job| job.tracked().is_none_or(Tracked::is_waiting));
        if front.is_empty() {
            self.mark_drained(&mut front);
        }
    }

    /// Q1. Takes the back's jobs in exchange for an empty list. The caller holds the front's lock.
    fn swap_with_back(&self, empty: &mut VecDeque<Job>) {
        let mut back = self.back.lock();
        mem::swap(empty, &mut back);
        self.has_jobs.front.store(true, Release);
        self.has_jobs.back.store(false, Release);
    }

    fn mark_drained(&self, front: &mut VecDeque<Job>) {
        self.has_jobs.front.store(false, Release);
        // The next jobs then start at the first slot, which is likely to be in the cache.
        front.clear();
        front.shrink_to(KEPT_CAPACITY);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;

    use super::*;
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
            assert!(queue.front.lock().len() + queue.back.lock().len() < 100);
        }
    }

    #[test]
    fn the_memory_of_a_long_backlog_is_freed_once_it_has_drained() {
        let queue = JobQueue::default();
        for _ in 0..4 * KEPT_CAPACITY {
            queue.push(Job::plain(|| (), None));
        }
        assert_eq!(std::iter::from_fn(|| queue.pop()).count(), 4 * KEPT_CAPACITY);
        assert!(queue.is_empty());
        assert_eq!(queue.front.lock().capacity() + queue.back.lock().capacity(), KEPT_CAPACITY);
    }
}
