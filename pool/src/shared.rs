//! The state that a pool's owners, handles and workers share, and a task's way through it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use crate::Cause;
use crate::boxes::SpareBoxes;
use crate::builder::Settings;
use crate::capacity::{Capacity, Verdict};
use crate::idle::Idle;
use crate::job::{Job, Tracked};
use crate::limits::{Limits, Sizes};
use crate::queue::JobQueue;
use crate::spin::Pause;
use crate::stats::Counters;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::wait::WaitList;
use crate::worker_set::WorkerSet;
use crossbeam_utils::CachePadded;

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) limits: Limits,
    pub(crate) capacity: Capacity,
    pub(crate) queue: JobQueue,
    pub(crate) spare_boxes: SpareBoxes,
    pub(crate) idle: Idle,
    pub(crate) worker_set: CachePadded<Mutex<WorkerSet>>,
    /// Whether there are more workers than the pool may have.
    pub(crate) surplus: AtomicBool,
    /// Goes up with each change of settings, so that a worker cannot sleep through one.
    pub(crate) revision: AtomicUsize,
    pub(crate) room: WaitList,
    pub(crate) termination: WaitList,
    pub(crate) counters: CachePadded<Counters>,
    /// Task ids are handed to workers a block at a time.
    pub(crate) id_blocks: AtomicU64,
    pub(crate) spin_pause: Pause,
    pub(crate) clock: Clock,
}

impl Shared {
    pub(crate) fn new(settings: Settings, sizes: Sizes) -> Self {
        let limits = Limits::default();
        limits.publish(&sizes);
        Self {
            settings,
            limits,
            capacity: Capacity::default(),
            queue: JobQueue::default(),
            spare_boxes: SpareBoxes::default(),
            idle: Idle::default(),
            worker_set: CachePadded::new(Mutex::new(WorkerSet::new(sizes))),
            surplus: AtomicBool::new(false),
            revision: AtomicUsize::new(0),
            room: WaitList::default(),
            termination: WaitList::default(),
            counters: CachePadded::default(),
            id_blocks: AtomicU64::new(0),
            spin_pause: Pause::default(),
            clock: Clock(Instant::now()),
        }
    }

    /// S1. Takes a permit for one task, which the caller must then `enqueue`.
    #[inline]
    pub(crate) fn admit(self: &Arc<Self>) -> Result<(), Cause> {
        match self.capacity.admit(|counts| self.limits.judge(counts)) {
            Verdict::Accept => Ok(()),
            Verdict::Grow => self.admit_by_growing(),
            Verdict::Full => Err(Cause::Full),
            Verdict::Closed => Err(Cause::ShutDown),
        }
    }

    /// The time on the pool's clock, if it times its tasks.
    #[inline]
    pub(crate) fn timestamp(&self) -> Option<u64> {
        self.settings.timing.then(|| self.clock.now())
    }

    /// S2 and S3.
    #[inline(always)]
    pub(crate) fn enqueue(&self, job: Job) {
        self.queue.push(job);
        self.idle.announce_job();
    }

    /// Gives back the permit of a task that ran.
    #[inline]
    pub(crate) fn complete(&self) {
        if self.capacity.complete() {
            self.room.wake_all();
        }
    }

    /// Gives back the permit of a task that was cancelled in the queue.
    pub(crate) fn cancel(&self) {
        self.withdraw();
        self.queue.note_cancel(self.capacity.counts().load);
    }

    /// Takes the oldest task that has not started out of the pool.
    pub(crate) fn evict_oldest(&self) -> Option<Job> {
        let mut jobs = std::iter::from_fn(|| self.queue.pop());
        let job = jobs.find(|job| job.tracked().is_none_or(Tracked::give_up_permit))?;
        self.withdraw();
        Some(job)
    }

    fn withdraw(&self) {
        self.capacity.withdraw();
        self.room.wake_all();
    }
}

/// Time as nanoseconds since the pool was built, which fits an atomic.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Instant);

impl Clock {
    pub(crate) fn now(self) -> u64 {
        self.nanos(Instant::now())
    }

    pub(crate) fn nanos(self, instant: Instant) -> u64 {
        instant.saturating_duration_since(self.0).as_nanos() as u64
    }

    pub(crate) fn instant(self, nanos: u64) -> Instant {
        self.0 + Duration::from_nanos(nanos)
    }
}
