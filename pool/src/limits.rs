//! The sizes of a pool, and the rule that turns them into accept, grow or refuse.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::BuildError;
use crate::capacity::{Counts, MAX_QUEUE, Verdict};
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

/// Twice this, for replacements, fits the count of workers in the capacity word.
pub(crate) const MAX_WORKERS: usize = 1_000_000;

/// Where tasks wait for a worker. They leave it first in, first out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queue {
    /// Exactly this many tasks may wait. Memory is taken as they come.
    Bounded(usize),
    /// Any number may wait. It never fills, so the pool grows as with [`Growth::ThreadsFirst`].
    Unbounded,
    /// None may wait: a task is accepted only if a worker is free or can be started.
    None,
}

/// What a pool at its core size does with a task when every worker is busy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Growth {
    /// Queue it, and start a worker only when the queue is full, as Java does.
    #[default]
    QueueFirst,
    /// Start a worker, and queue it only when the pool is at its max.
    ThreadsFirst,
}

/// The settings that can change while the pool runs.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) queue: Queue,
    pub(crate) growth: Growth,
    pub(crate) keep_alive: Duration,
    pub(crate) core_timeout: bool,
    pub(crate) replacements: usize,
    /// The workers that the pool had, replacements apart, when it was last given more of them.
    pub(crate) replaced: usize,
}

impl Sizes {
    pub(crate) fn check(workers: &RangeInclusive<usize>) -> Result<(usize, usize), BuildError> {
        let (core, max) = (*workers.start(), *workers.end());
        if max == 0 || max < core || max > MAX_WORKERS {
            return Err(BuildError::Size { core, max });
        }
        Ok((core, max))
    }

    pub(crate) fn ceiling(&self) -> usize {
        self.max + self.replacements
    }

    /// The number of workers that the pool keeps however long they idle.
    pub(crate) fn floor(&self) -> usize {
        match self.replacements {
            0 if self.core_timeout => 0,
            0 => self.core,
            extra => self.replaced.clamp(self.core, self.max) + extra,
        }
    }

    /// Up to this many workers, a task does not wait in the queue.
    pub(crate) fn eager(&self) -> usize {
        if self.growth == Growth::ThreadsFirst || self.queue == Queue::Unbounded {
            self.ceiling()
        } else {
            self.core.max(self.floor()).max(1)
        }
    }

    fn queue_size(&self) -> u64 {
        match self.queue {
            Queue::Bounded(queue_size) => (queue_size as u64).min(MAX_QUEUE),
            Queue::Unbounded => MAX_QUEUE,
            Queue::None => 0,
        }
    }
}

/// A copy of [`Sizes`] that a submit reads with no lock.
///
/// A submit that races a change may see some of each. It starts a worker only after judging
/// again under the worker set's lock, where the copy is whole.
#[derive(Default)]
pub(crate) struct Limits {
    core: AtomicU64,
    eager: AtomicU64,
    ceiling: AtomicU64,
    queue_size: AtomicU64,
    keep_alive_nanos: AtomicU64,
}

impl Limits {
    pub(crate) fn publish(&self, sizes: &Sizes) {
        self.core.store(sizes.core as u64, Relaxed);
        self.eager.store(sizes.eager() as u64, Relaxed);
        self.ceiling.store(sizes.ceiling() as u64, Relaxed);
        self.queue_size.store(sizes.queue_size(), Relaxed);
        let keep_alive = u64::try_from(sizes.keep_alive.as_nanos()).unwrap_or(u64::MAX);
        self.keep_alive_nanos.store(keep_alive, Relaxed);
    }

    pub(crate) fn keep_alive(&self) -> Duration {
        Duration::from_nanos(self.keep_alive_nanos.load(Relaxed))
    }

    pub(crate) fn has_queue(&self) -> bool {
        self.queue_size.load(Relaxed) > 0
    }

    /// The rule for when the system has refused a thread: the workers that exist go on serving.
    pub(crate) fn judge_without_growing(&self, counts: Counts) -> Verdict {
        let serving = counts.workers.min(self.ceiling.load(Relaxed));
        let has_room = serving > 0 && counts.load < serving + self.queue_size.load(Relaxed);
        if has_room { Verdict::Accept } else { Verdict::Full }
    }

    #[inline]
    pub(crate) fn judge(&self, Counts { load, workers, closed }: Counts) -> Verdict {
        let ceiling = self.ceiling.load(Relaxed);
        if closed {
            Verdict::Closed
        } else if workers < self.core.load(Relaxed)
            || (workers < self.eager.load(Relaxed) && load >= workers)
        {
            Verdict::Grow
        } else if load < workers.min(ceiling) + self.queue_size.load(Relaxed) {
            Verdict::Accept
        } else if workers < ceiling {
            Verdict::Grow
        } else {
            Verdict::Full
        }
    }
}
