//! A pool's sizes and counts.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::histogram::Recorder;
use crate::shared::Shared;
use crate::{Histogram, Queue};

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) rejected: AtomicU64,
    pub(crate) panicked: AtomicU64,
    pub(crate) queue_wait: Recorder,
    pub(crate) run_time: Recorder,
}

/// A snapshot from [`Pool::stats`](crate::Pool::stats). Totals count from the pool's start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The core size.
    pub core: usize,
    /// The max, without replacements.
    pub max: usize,
    /// The kind and size of the queue.
    pub queue: Queue,
    /// How long a spare worker may idle.
    pub keep_alive: Duration,
    /// The count last given to [`Pool::set_replacements`](crate::Pool::set_replacements).
    pub replacements: usize,
    /// Live workers.
    pub workers: usize,
    /// Workers that are running a task, or are about to take one.
    pub active: usize,
    /// Tasks for which no worker is free.
    pub queued: usize,
    /// The most workers that were live at once.
    pub peak: usize,
    /// Tasks that a worker ran, with those that panicked.
    pub completed: u64,
    /// Tasks that panicked on a worker.
    pub panicked: u64,
    /// Times that a task was refused or given to the [`Policy`](crate::Policy).
    pub rejected: u64,
    /// Tasks that left the queue without running: cancelled, displaced or taken at shutdown.
    pub cancelled: u64,
    /// Time from submit to start. Empty without [`timing`](crate::Builder::timing).
    pub queue_wait: Histogram,
    /// Time from start to end. Empty without [`timing`](crate::Builder::timing).
    pub run_time: Histogram,
}

impl Stats {
    pub(crate) fn of(shared: &Shared) -> Self {
        let worker_set = shared.worker_set.lock();
        let (sizes, peak, counts) = (worker_set.sizes, worker_set.peak, shared.capacity.counts());
        drop(worker_set);
        Self {
            core: sizes.core,
            max: sizes.max,
            queue: sizes.queue,
            keep_alive: sizes.keep_alive,
            replacements: sizes.replacements,
            workers: counts.workers as usize,
            active: counts.load.min(counts.workers) as usize,
            queued: counts.queued() as usize,
            peak,
            completed: shared.capacity.completed(),
            panicked: shared.counters.panicked.load(Relaxed),
            rejected: shared.counters.rejected.load(Relaxed),
            cancelled: shared.capacity.withdrawn(),
            queue_wait: shared.counters.queue_wait.snapshot(),
            run_time: shared.counters.run_time.snapshot(),
        }
    }
}
