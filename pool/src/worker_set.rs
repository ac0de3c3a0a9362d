//! Starting and retiring workers, resizing and shutting down: all that happens under one lock.

use std::io;
use std::sync::Arc;

use crate::capacity::{Counts, Verdict};
use crate::limits::{MAX_WORKERS, Sizes};
use crate::shared::Shared;
use crate::slot::Slot;
use crate::sync::atomic::Ordering::{Relaxed, Release};
use crate::{Cause, sync, worker};

pub(crate) struct WorkerSet {
    pub(crate) sizes: Sizes,
    pub(crate) members: Vec<Member>,
    pub(crate) peak: usize,
    started: usize,
    /// Threads that have not finished their stop hook, retired ones included.
    threads: usize,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) name: Arc<str>,
    pub(crate) slot: Arc<Slot>,
}

/// The answer to a worker that offers to go.
#[derive(PartialEq, Eq)]
pub(crate) enum Retirement {
    Granted,
    /// The pool keeps this worker until its settings change.
    Kept,
    /// A task that has been accepted counts on this worker.
    Needed,
}

impl WorkerSet {
    pub(crate) fn new(sizes: Sizes) -> Self {
        Self { sizes, members: Vec::new(), peak: 0, started: 0, threads: 0 }
    }
}

impl Shared {
    /// G1. Judges again under the lock, where the number of workers cannot change.
    #[cold]
    pub(crate) fn admit_by_growing(self: &Arc<Self>) -> Result<(), Cause> {
        let mut worker_set = self.worker_set.lock();
        match self.capacity.admit(|counts| self.limits.judge(counts)) {
            Verdict::Accept => Ok(()),
            Verdict::Grow => self.start_worker(&mut worker_set, true).map_err(Cause::Spawn),
            Verdict::Full => Err(Cause::Full),
            Verdict::Closed => Err(Cause::ShutDown),
        }
    }

    /// The thread starts before it is counted, so no task ever counts on one that was refused.
    fn start_worker(
        self: &Arc<Self>,
        worker_set: &mut WorkerSet,
        with_permit: bool,
    ) -> io::Result<()> {
        let thread = self.settings.thread(worker_set.started + 1)?;
        let slot = Arc::new(Slot::new(self.settings.timing.then_some(self.clock)));
        let (shared, own_slot) = (Arc::clone(self), Arc::clone(&slot));
        let name = sync::spawn(thread, move || worker::run(&shared, own_slot))?;
        self.capacity.add_worker(with_permit);
        worker_set.members.push(Member { name, slot });
        worker_set.started += 1;
        worker_set.threads += 1;
        worker_set.peak = worker_set.peak.max(worker_set.members.len());
        Ok(())
    }

    /// Starts the workers that the settings ask for with no new task.
    pub(crate) fn replenish(self: &Arc<Self>, worker_set: &mut WorkerSet) -> io::Result<()> {
        let sizes = worker_set.sizes;
        let standing = match sizes.replacements {
            0 if self.settings.prestart => sizes.core,
            0 => 0,
            _ => sizes.floor(),
        };
        loop {
            let (counts, workers) = (self.capacity.counts(), worker_set.members.len());
            let for_queue = counts.queued() > 0 && workers < sizes.eager();
            let for_floor = !counts.closed && workers < standing;
            if !for_queue && !for_floor {
                return Ok(());
            }
            self.start_worker(worker_set, false)?;
        }
    }

    /// R1. `expired` says that the worker has been idle for the keep-alive.
    pub(crate) fn retire(&self, slot: &Arc<Slot>, expired: bool) -> Retirement {
        let mut worker_set = self.worker_set.lock();
        let (workers, sizes) = (worker_set.members.len(), worker_set.sizes);
        let surplus = workers > sizes.ceiling();
        if !(surplus || self.capacity.is_closed() || (expired && workers > sizes.floor())) {
            return Retirement::Kept;
        }
        if !self.capacity.remove_worker(|now: Counts| surplus || now.load < now.workers) {
            return Retirement::Needed;
        }
        worker_set.members.retain(|member| !Arc::ptr_eq(&member.slot, slot));
        self.surplus.store(worker_set.members.len() > sizes.ceiling(), Relaxed);
        Retirement::Granted
    }

    /// A retired worker's last act.
    pub(crate) fn thread_ended(&self) {
        self.worker_set.lock().threads -= 1;
        self.termination.wake_all();
    }

    pub(crate) fn is_terminated(&self) -> bool {
        let worker_set = self.worker_set.lock();
        self.capacity.is_closed() && worker_set.threads == 0
    }

    pub(crate) fn reconfigure(self: &Arc<Self>, change: impl FnOnce(&mut WorkerSet)) {
        let mut worker_set = self.worker_set.lock();
        change(&mut worker_set);
        self.limits.publish(&worker_set.sizes);
        self.surplus.store(worker_set.members.len() > worker_set.sizes.ceiling(), Relaxed);
        // A refused thread strands nothing, since queued tasks already have a worker to wait for.
        // The next submit that needs the thread tries again and reports the error.
        let _ = self.replenish(&mut worker_set);
        drop(worker_set);
        self.announce_change();
    }

    pub(crate) fn set_replacements(self: &Arc<Self>, count: usize) {
        let count = count.min(MAX_WORKERS);
        let mut worker_set = self.worker_set.lock();
        if worker_set.sizes.replacements == count {
            // A watchdog may repeat itself at every check, which must wake nobody.
            let _ = self.replenish(&mut worker_set);
            return;
        }
        drop(worker_set);
        self.reconfigure(|WorkerSet { sizes, members, .. }| {
            if count > sizes.replacements {
                sizes.replaced = members.len().saturating_sub(sizes.replacements);
            }
            sizes.replacements = count;
        });
    }

    /// C1. Under the lock, so that it cannot fall between a worker's start and its task's permit.
    pub(crate) fn close(&self) {
        let worker_set = self.worker_set.lock();
        self.capacity.close();
        drop(worker_set);
        self.announce_change();
        self.termination.wake_all();
    }

    fn announce_change(&self) {
        self.revision.fetch_add(1, Release);
        self.idle.wake_all();
        self.room.wake_all();
    }
}
