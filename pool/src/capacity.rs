//! Counts permits and workers, so that each decision about them is one atomic step.
//!
//! A task holds a *permit* from the moment it is accepted until it ends or is withdrawn. The
//! *load* is the number of permits held. `PROTOCOL.md` argues why this strands no task.

use crossbeam_utils::CachePadded;

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::yield_after_lost_race;

const CLOSED: u64 = 1;
const ONE_WORKER: u64 = 1 << 1;
const ACCEPTED_SHIFT: u32 = 24;
const ONE_ACCEPTED: u64 = 1 << ACCEPTED_SHIFT;

/// The count of accepted tasks wraps at 2^40, so loads must stay well below that.
pub(crate) const MAX_QUEUE: u64 = 1 << 38;

const ROOM_WANTED: u64 = 1;
const ONE_COMPLETED: u64 = 1 << 1;

/// Tasks accepted so far, live workers and whether the pool is shut down, in one word.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    fn counts(self, released: u64) -> Counts {
        // Signed, because `released` may be newer than the word.
        let load = self.0.wrapping_sub(released << ACCEPTED_SHIFT).cast_signed() >> ACCEPTED_SHIFT;
        Counts {
            load: load.max(0).cast_unsigned(),
            workers: self.0 % ONE_ACCEPTED / ONE_WORKER,
            closed: self.0 & CLOSED != 0,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub(crate) load: u64,
    pub(crate) workers: u64,
    pub(crate) closed: bool,
}

impl Counts {
    /// The tasks for which there is no worker.
    pub(crate) fn queued(self) -> u64 {
        self.load.saturating_sub(self.workers)
    }
}

/// What to do with a new task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Accept,
    Grow,
    Full,
    Closed,
}

/// Producers write one cache line and workers another.
#[derive(Default)]
pub(crate) struct Capacity {
    producers: CachePadded<ProducerLine>,
    workers: CachePadded<WorkerLine>,
}

#[derive(Default)]
struct ProducerLine {
    word: AtomicU64,
    /// An old count of released permits. It can only overstate the load, so a producer that finds
    /// room by it need not read the workers' line.
    released: AtomicU64,
}

#[derive(Default)]
struct WorkerLine {
    completed: AtomicU64,
    withdrawn: AtomicU64,
}

impl Capacity {
    /// S1. Takes a permit if `judge` accepts. Any other verdict rests on fresh counts.
    #[inline]
    pub(crate) fn admit(&self, judge: impl Fn(Counts) -> Verdict) -> Verdict {
        let ProducerLine { word, released: remembered } = &*self.producers;
        let mut released = remembered.load(Acquire);
        loop {
            let seen = word.load(Acquire);
            let verdict = judge(Word(seen).counts(released));
            if verdict == Verdict::Accept {
                let next = seen.wrapping_add(ONE_ACCEPTED);
                if word.compare_exchange(seen, next, AcqRel, Acquire).is_ok() {
                    return verdict;
                }
                yield_after_lost_race();
                continue;
            }
            let fresh = self.released();
            if fresh == released {
                return verdict;
            }
            released = fresh;
            remembered.store(fresh, Release);
        }
    }

    /// G1. Counts a worker that has started, with a permit for the task that it was started for.
    pub(crate) fn add_worker(&self, with_permit: bool) {
        self.producers.word.fetch_add(ONE_WORKER + u64::from(with_permit) * ONE_ACCEPTED, AcqRel);
    }

    /// R1. Takes a worker off the count if `may_go` agrees, with no task accepted in between.
    pub(crate) fn remove_worker(&self, may_go: impl Fn(Counts) -> bool) -> bool {
        let released = self.released();
        let without = |word| may_go(Word(word).counts(released)).then(|| word - ONE_WORKER);
        self.producers.word.fetch_update(AcqRel, Acquire, without).is_ok()
    }

    /// C1. No task is accepted after this.
    pub(crate) fn close(&self) {
        self.producers.word.fetch_or(CLOSED, AcqRel);
    }

    /// Gives back the permit of a task that ran. Returns whether a producer waits for it.
    #[inline]
    pub(crate) fn complete(&self) -> bool {
        let wanted = self.workers.completed.fetch_add(ONE_COMPLETED, AcqRel) & ROOM_WANTED != 0;
        if wanted {
            self.workers.completed.fetch_and(!ROOM_WANTED, AcqRel);
        }
        wanted
    }

    /// Gives back the permit of a task that will not run.
    pub(crate) fn withdraw(&self) {
        self.workers.withdrawn.fetch_add(1, AcqRel);
    }

    /// Makes the next `complete` return true. The flag shares a word with the count, so either
    /// the producer sees the permit or the worker sees the flag.
    pub(crate) fn want_room(&self) {
        self.workers.completed.fetch_or(ROOM_WANTED, AcqRel);
    }

    /// The counts now. While tasks are ending it may understate the load, but never overstates it.
    pub(crate) fn counts(&self) -> Counts {
        Word(self.producers.word.load(Acquire)).counts(self.released())
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.producers.word.load(Acquire) & CLOSED != 0
    }

    pub(crate) fn completed(&self) -> u64 {
        self.workers.completed.load(Acquire) / ONE_COMPLETED
    }

    pub(crate) fn withdrawn(&self) -> u64 {
        self.workers.withdrawn.load(Acquire)
    }

    fn released(&self) -> u64 {
        self.completed() + self.withdrawn()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_load_survives_the_accepted_count_wrapping() {
        let released = (1 << 40) - 2;
        let word = ((released << ACCEPTED_SHIFT) + 3 * ONE_WORKER).wrapping_add(5 * ONE_ACCEPTED);
        let counts = Word(word).counts(released);
        assert_eq!((counts.load, counts.workers, counts.closed), (5, 3, false));
        assert_eq!(Word(word).counts(released + 6).load, 0);
    }
}
