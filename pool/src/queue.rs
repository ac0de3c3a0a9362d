//! The jobs that wait for a worker, oldest first.
//!
//! They pass through crossbeam's lock-free `Injector`. A cancelled job cannot be taken out of its
//! middle, so cancels could fill the memory while every worker is stuck. When they pile up, new
//! jobs go to a locked overflow list instead, which can be swept, until the workers catch up.
//!
//! The injector allocates 4 KiB for every 63 jobs, and frees it as they start. So large bursts pay
//! for page faults if the allocator returns that memory in between. With glibc,
//! `MALLOC_TRIM_THRESHOLD_` sets how much it keeps.

use std::collections::VecDeque;
use std::hint::spin_loop;

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;

use crate::job::{Job, Tracked};
use crate::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, fence};
use crate::sync::{Injector, Mutex, fence_after_push};

/// How far cancelled entries may outnumber live tasks.
const CANCELLED_SLACK: u64 = 64;
/// Two workers that share a cache line are slower than one, so the loser of a race stands back. A
/// yield could cost it a time slice while jobs wait.
const SPINS_AFTER_LOST_RACE: u32 = 64;

#[derive(Default)]
pub(crate) struct JobQueue {
    injector: Injector<Job>,
    /// Whether new jobs go to `overflow`. It is written under that lock.
    overflowing: CachePadded<AtomicBool>,
    /// Jobs that are newer than those in the injector.
    overflow: Mutex<VecDeque<Job>>,
}

impl JobQueue {
    /// S2. Its fence pairs with W2 and W3: the submit sees that nobody searches, or the last
    /// searcher sees the job. Test: `submit_against_park`.
    // Inlined, like its callers, because each further call would copy the job once more.
    #[inline(always)]
    pub(crate) fn push(&self, job: Job) {
        if self.overflowing.load(Acquire) {
            self.push_overflow(job);
        } else {
            self.injector.push(job);
            fence_after_push();
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Job> {
        if self.overflowing.load(Acquire) { self.pop_overflowing() } else { self.steal() }
    }

    /// An overflow counts as a job, so that a worker comes to end it.
    pub(crate) fn is_empty(&self) -> bool {
        !self.overflowing.load(Acquire) && self.injector.is_empty()
    }

    /// Q1. Bounds the entries that cancelled jobs leave behind. A sweep drops at least half of the
    /// list, so each cancel pays a constant share of it.
    pub(crate) fn note_cancel(&self, load: u64) {
        // A model has too few tasks to pile up, so there every cancel counts as enough.
        let mostly_cancelled =
            |entries: usize| cfg!(loom) || entries as u64 >= 2 * load + CANCELLED_SLACK;
        if self.overflowing.load(Acquire) || mostly_cancelled(self.injector.len()) {
            let mut overflow = self.overflow.lock();
            self.overflowing.store(true, Release);
            if mostly_cancelled(overflow.len()) {
                overflow.retain(|job| job.tracked().is_none_or(Tracked::is_waiting));
            }
        }
    }

    #[inline(always)]
    fn steal(&self) -> Option<Job> {
        loop {
            match self.injector.steal() {
                Steal::Success(job) => return Some(job),
                Steal::Empty => return None,
                Steal::Retry => (0..SPINS_AFTER_LOST_RACE).for_each(|_| spin_loop()),
            }
        }
    }

    #[cold]
    fn push_overflow(&self, job: Job) {
        let mut overflow = self.overflow.lock();
        // A worker may have ended the overflow meanwhile.
        self.overflowing.store(true, Release);
        overflow.push_back(job);
        fence(SeqCst);
    }

    /// Q2. The injector is read under the lock, or two jobs could come after that, one to
    /// each list, and the newer would start first. Test: `overflow_against_two_submits`.
    #[cold]
    fn pop_overflowing(&self) -> Option<Job> {
        let mut overflow = self.overflow.lock();
        let job = self.steal().or_else(|| overflow.pop_front());
        if overflow.is_empty() && self.injector.is_empty() {
            *overflow = VecDeque::new();
            self.overflowing.store(false, Release);
        }
        job
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;

    use crate::{Pool, Queue};

    #[test]
    fn cancelled_entries_stay_bounded_and_order_holds_while_every_worker_is_stuck() {
        let pool = Pool::builder("stuck").workers(1..=1).queue(Queue::Bounded(12)).build().unwrap();
        let ((release, stuck), (sender, ran)) = (mpsc::channel::<()>(), mpsc::channel());
        pool.execute(move || _ = stuck.recv()).unwrap();
        let queue = &pool.shared().queue;
        for number in 0..10 {
            let sender = sender.clone();
            pool.execute(move || sender.send(number).unwrap()).unwrap();
            for _ in 0..1000 {
                assert!(pool.submit(|| ()).unwrap().cancel());
                assert!(queue.injector.len() + queue.overflow.lock().len() < 200);
            }
        }
        drop((release, sender));
        assert_eq!(Vec::from_iter(ran), Vec::from_iter(0..10));
        pool.submit(|| ()).unwrap().join().unwrap();
        assert!(queue.is_empty(), "the overflow has not ended");
        assert_eq!(queue.overflow.lock().capacity(), 0);
    }
}
