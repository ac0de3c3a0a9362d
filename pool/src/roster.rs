//! Starting and retiring workers, resizing and shutting down: all that happens under one lock.

use std::io;
use std::sync::Arc;

use crate::ledger::{Census, Verdict};
use crate::limits::{MAX_WORKERS, Sizes};
use crate::shared::Shared;
use crate::slot::Slot;
use crate::sync::atomic::Ordering::{Relaxed, Release};
use crate::{Cause, sync, worker};

pub(crate) struct Roster {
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

impl Roster {
    pub(crate) fn new(sizes: Sizes) -> Self {
        Self { sizes, members: Vec::new(), peak: 0, started: 0, threads: 0 }
    }
}

impl Shared {
    /// G1. Judges again under the lock, where the number of workers cannot change.
    #[cold]
    pub(crate) fn admit_by_growing(self: &Arc<Self>) -> Result<(), Cause> {
        let mut roster = self.roster.lock();
        match self.ledger.admit(|census| self.limits.judge(census)) {
            Verdict::Accept => Ok(()),
            Verdict::Grow => self.start_worker(&mut roster, true).map_err(Cause::Spawn),
            Verdict::Full => Err(Cause::Full),
            Verdict::Closed => Err(Cause::ShutDown),
        }
    }

    /// The thread starts before it is counted, so no task ever counts on one that was refused.
    fn start_worker(self: &Arc<Self>, roster: &mut Roster, with_place: bool) -> io::Result<()> {
        let thread = self.settings.thread(roster.started + 1)?;
        let slot = Arc::new(Slot::new(self.settings.timing.then_some(self.clock)));
        let (shared, own_slot) = (Arc::clone(self), Arc::clone(&slot));
        let name = sync::spawn(thread, move || worker::run(&shared, own_slot))?;
        self.ledger.add_worker(with_place);
        roster.members.push(Member { name, slot });
        roster.started += 1;
        roster.threads += 1;
        roster.peak = roster.peak.max(roster.members.len());
        Ok(())
    }

    /// Starts the workers that the settings ask for with no new task.
    pub(crate) fn replenish(self: &Arc<Self>, roster: &mut Roster) -> io::Result<()> {
        let sizes = roster.sizes;
        let standing = match sizes.replacements {
            0 if self.settings.prestart => sizes.core,
            0 => 0,
            _ => sizes.floor(),
        };
        loop {
            let (census, workers) = (self.ledger.census(), roster.members.len());
            let for_queue = census.queued() > 0 && workers < sizes.eager();
            let for_floor = !census.closed && workers < standing;
            if !for_queue && !for_floor {
                return Ok(());
            }
            self.start_worker(roster, false)?;
        }
    }

    /// R1. `expired` says that the worker has been idle for the keep-alive.
    pub(crate) fn retire(&self, slot: &Arc<Slot>, expired: bool) -> Retirement {
        let mut roster = self.roster.lock();
        let (workers, sizes) = (roster.members.len(), roster.sizes);
        let surplus = workers > sizes.ceiling();
        if !(surplus || self.ledger.is_closed() || (expired && workers > sizes.floor())) {
            return Retirement::Kept;
        }
        if !self.ledger.remove_worker(|now: Census| surplus || now.load < now.workers) {
            return Retirement::Needed;
        }
        roster.members.retain(|member| !Arc::ptr_eq(&member.slot, slot));
        self.surplus.store(roster.members.len() > sizes.ceiling(), Relaxed);
        Retirement::Granted
    }

    /// A retired worker's last act.
    pub(crate) fn sign_off(&self) {
        self.roster.lock().threads -= 1;
        self.termination.wake_all();
    }

    pub(crate) fn is_terminated(&self) -> bool {
        let roster = self.roster.lock();
        self.ledger.is_closed() && roster.threads == 0
    }

    pub(crate) fn reconfigure(self: &Arc<Self>, change: impl FnOnce(&mut Roster)) {
        let mut roster = self.roster.lock();
        change(&mut roster);
        self.limits.publish(&roster.sizes);
        self.surplus.store(roster.members.len() > roster.sizes.ceiling(), Relaxed);
        // A refused thread strands nothing, since queued tasks already have a worker to wait for.
        // The next submit that needs the thread tries again and reports the error.
        let _ = self.replenish(&mut roster);
        drop(roster);
        self.announce_change();
    }

    pub(crate) fn set_replacements(self: &Arc<Self>, count: usize) {
        let count = count.min(MAX_WORKERS);
        let mut roster = self.roster.lock();
        if roster.sizes.replacements == count {
            // A watchdog may repeat itself at every check, which must wake nobody.
            let _ = self.replenish(&mut roster);
            return;
        }
        drop(roster);
        self.reconfigure(|Roster { sizes, members, .. }| {
            if count > sizes.replacements {
                sizes.replaced = members.len().saturating_sub(sizes.replacements);
            }
            sizes.replacements = count;
        });
    }

    /// C1. Under the lock, so that it cannot fall between a worker's start and its task's place.
    pub(crate) fn close(&self) {
        let roster = self.roster.lock();
        self.ledger.close();
        drop(roster);
        self.announce_change();
        self.termination.wake_all();
    }

    fn announce_change(&self) {
        self.revision.fetch_add(1, Release);
        self.idle.wake_all();
        self.room.wake_all();
    }
}
