//! Starting and retiring workers, resizing and shutting down: all that happens under one lock.

use std::io;
use std::sync::Arc;

use crate::capacity::{Counts, Verdict};
use crate::limits::{MAX_WORKERS, Sizes};
use crate::shared::Shared;
use crate::slot::Slot;
use crate::sync::atomic::Ordering::{Relaxed, Release};
use crate::sync::{self, Standby};
use crate::{Cause, worker};

pub(crate) struct WorkerSet {
    pub(crate) sizes: Sizes,
    pub(crate) members: Vec<Member>,
    pub(crate) peak: usize,
    /// Threads that were reserved for a resize, and are not workers yet.
    pub(crate) standby: Vec<Standby>,
    pub(crate) reservations: usize,
    last_thread_number: usize,
    /// Threads that have not finished their stop hook, retired ones included.
    threads: usize,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) name: Arc<str>,
    pub(crate) slot: Arc<Slot>,
}

/// Whether an idle worker may end.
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
        Self {
            sizes,
            members: Vec::new(),
            peak: 0,
            standby: Vec::new(),
            reservations: 0,
            last_thread_number: 0,
            threads: 0,
        }
    }

    pub(crate) fn next_thread_number(&mut self) -> usize {
        self.last_thread_number += 1;
        self.last_thread_number
    }

    fn add(&mut self, member: Member) {
        self.members.push(member);
        self.threads += 1;
        self.peak = self.peak.max(self.members.len());
    }
}

impl Shared {
    /// G1. Judges again under the lock, where the number of workers cannot change.
    #[cold]
    pub(crate) fn admit_by_growing(self: &Arc<Self>) -> Result<(), Cause> {
        let mut set = self.worker_set.lock();
        match self.capacity.admit(|counts| self.limits.judge(counts)) {
            Verdict::Accept => Ok(()),
            Verdict::Grow => self.start_worker_for_task(&mut set).or_else(|error| {
                match self.capacity.admit(|counts| self.limits.judge_without_growing(counts)) {
                    Verdict::Accept => Ok(()),
                    _ => Err(Cause::Spawn(error)),
                }
            }),
            Verdict::Full => Err(Cause::Full),
            Verdict::Closed => Err(Cause::ShutDown),
        }
    }

    /// The thread starts before it is counted, so no task ever counts on one that was refused.
    fn start_worker_for_task(self: &Arc<Self>, set: &mut WorkerSet) -> io::Result<()> {
        let thread = self.settings.thread(set.last_thread_number + 1)?;
        let (slot, body) = self.new_worker();
        let name = sync::spawn(thread, body)?;
        set.last_thread_number += 1;
        self.capacity.add_worker(true);
        set.add(Member { name, slot });
        Ok(())
    }

    fn new_worker(self: &Arc<Self>) -> (Arc<Slot>, impl FnOnce() + Send + use<>) {
        let slot = Arc::new(Slot::new(self.settings.timing.then_some(self.clock)));
        let (shared, own_slot) = (Arc::clone(self), Arc::clone(&slot));
        (slot, move || worker::run(&shared, own_slot))
    }

    /// G2. Starts the workers that the settings ask for with no new task. There may be thousands,
    /// so each thread starts outside the lock, which a submit may need meanwhile.
    pub(crate) fn start_missing_workers(self: &Arc<Self>) -> io::Result<()> {
        let mut started = None;
        loop {
            let mut set = self.worker_set.lock();
            if !self.wants_worker(&set) {
                return Ok(());
            }
            let Some(thread) = started.take().or_else(|| set.standby.pop()) else {
                drop(set);
                started = Some(self.start_standby()?);
                continue;
            };
            let (slot, body) = self.new_worker();
            self.capacity.add_worker(false);
            set.add(Member { name: thread.name(), slot });
            drop(set);
            thread.run(body);
        }
    }

    fn wants_worker(&self, set: &WorkerSet) -> bool {
        let (sizes, workers, counts) = (set.sizes, set.members.len(), self.capacity.counts());
        let standing = match sizes.replacements {
            0 if self.settings.prestart || !set.standby.is_empty() => sizes.core,
            0 => 0,
            _ => sizes.floor(),
        };
        let for_queue = counts.queued() > 0 && workers < sizes.eager();
        for_queue || (!counts.closed && workers < standing)
    }

    /// R1. `expired` says that the worker has been idle for the keep-alive.
    pub(crate) fn retire(&self, slot: &Arc<Slot>, expired: bool) -> Retirement {
        let mut set = self.worker_set.lock();
        let (workers, sizes) = (set.members.len(), set.sizes);
        let surplus = workers > sizes.ceiling();
        if !(surplus || self.capacity.is_closed() || (expired && workers > sizes.floor())) {
            return Retirement::Kept;
        }
        if !self.capacity.remove_worker(|now: Counts| surplus || now.load < now.workers) {
            return Retirement::Needed;
        }
        set.members.retain(|member| !Arc::ptr_eq(&member.slot, slot));
        self.surplus.store(set.members.len() > sizes.ceiling(), Relaxed);
        Retirement::Granted
    }

    /// A retired worker calls it just before its thread ends.
    pub(crate) fn thread_ended(&self) {
        self.worker_set.lock().threads -= 1;
        self.termination.wake_all();
    }

    pub(crate) fn is_terminated(&self) -> bool {
        let set = self.worker_set.lock();
        self.capacity.is_closed() && set.threads == 0
    }

    pub(crate) fn reconfigure(self: &Arc<Self>, change: impl FnOnce(&mut WorkerSet)) {
        let mut set = self.worker_set.lock();
        change(&mut set);
        self.limits.publish(&set.sizes);
        self.surplus.store(set.members.len() > set.sizes.ceiling(), Relaxed);
        drop(set);
        self.announce_change();
        // A refused thread strands nothing, since queued tasks already have a worker to wait for.
        // The next submit that needs the thread tries again.
        let _ = self.start_missing_workers();
    }

    pub(crate) fn set_replacements(self: &Arc<Self>, count: usize) {
        let count = count.min(MAX_WORKERS);
        if self.worker_set.lock().sizes.replacements == count {
            // A watchdog may repeat itself at every check, which must wake nobody.
            let _ = self.start_missing_workers();
            return;
        }
        self.reconfigure(|WorkerSet { sizes, members, .. }| {
            if count > sizes.replacements {
                sizes.replaced = members.len().saturating_sub(sizes.replacements);
            }
            sizes.replacements = count;
        });
    }

    /// C1. Under the lock, so that it cannot fall between a worker's start and its task's permit.
    pub(crate) fn close(&self) {
        let set = self.worker_set.lock();
        self.capacity.close();
        drop(set);
        self.announce_change();
        self.termination.wake_all();
    }

    fn announce_change(&self) {
        self.revision.fetch_add(1, Release);
        self.idle.wake_all();
        self.room.wake_all();
    }
}
