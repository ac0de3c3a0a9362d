//! The life of a worker thread: take a job, or search, sleep and at last retire.

use std::sync::Arc;
use std::time::Instant;

use crate::error::contain;
use crate::idle::IdleHandle;
use crate::job::Job;
use crate::runner::Runner;
use crate::shared::Shared;
use crate::slot::Slot;
use crate::sync::atomic::Ordering::{Acquire, Relaxed};
use crate::sync::yield_now;
use crate::worker_set::Retirement;

pub(crate) fn run(shared: &Arc<Shared>, slot: Arc<Slot>) {
    slot.record_os_thread();
    let runner = Runner::install(Arc::clone(shared), Arc::clone(&slot));
    let hooks = &shared.settings.hooks;
    contain(|| hooks.thread_start.iter().for_each(|hook| hook()));
    let mut finder = Finder { shared, slot, idle: IdleHandle::new(&shared.idle), spin_pays: true };
    while let Some(job) = finder.next() {
        // The runner catches the task's panic. This catches one from dropping what it left.
        contain(|| job.run_on(&runner));
    }
    contain(|| hooks.thread_stop.iter().for_each(|hook| hook()));
    shared.thread_ended();
}

struct Finder<'a> {
    shared: &'a Shared,
    slot: Arc<Slot>,
    idle: IdleHandle<'a>,
    /// Whether the last wait for a job was so short that a spin would have spared the sleep.
    spin_pays: bool,
}

impl Finder<'_> {
    /// The next job, or `None` once this worker has retired.
    #[inline]
    fn next(&mut self) -> Option<Job> {
        if self.shared.surplus.load(Relaxed) && self.retire(false) == Retirement::Granted {
            return None;
        }
        self.shared.queue.pop().or_else(|| self.wait())
    }

    #[cold]
    fn wait(&mut self) -> Option<Job> {
        let since = Instant::now();
        let job = self.spin(since).or_else(|| self.sleep(since));
        self.idle.end_search(|| !self.shared.queue.is_empty());
        // Twice, because a wait that ended in a sleep includes the time that waking takes.
        self.spin_pays = since.elapsed() < self.shared.settings.spin.saturating_mul(2);
        job
    }

    fn spin(&mut self, since: Instant) -> Option<Job> {
        let shared = self.shared;
        let should_spin = self.idle.start_search() && self.spin_pays;
        should_spin.then(|| shared.spin(since, shared.settings.spin, || shared.queue.pop()))?
    }

    fn sleep(&mut self, since: Instant) -> Option<Job> {
        let shared = self.shared;
        let mut kept_at = None;
        loop {
            let revision = shared.revision.load(Acquire);
            let leaving = shared.capacity.is_closed() || shared.surplus.load(Relaxed);
            let deadline = since.checked_add(shared.limits.keep_alive());
            let deadline = deadline.filter(|_| kept_at != Some(revision));
            let stay_up = || !shared.queue.is_empty() || shared.revision.load(Acquire) != revision;
            let expired = !leaving && !self.idle.sleep(deadline, stay_up);
            if leaving || expired {
                match self.retire(expired) {
                    Retirement::Granted => return None,
                    Retirement::Kept if expired => kept_at = Some(revision),
                    Retirement::Kept => {}
                    // The task is queued, or its submit is a few instructions from queueing it.
                    Retirement::Needed => yield_now(),
                }
            }
            if !shared.surplus.load(Relaxed)
                && let Some(job) = shared.queue.pop()
            {
                return Some(job);
            }
        }
    }

    fn retire(&self, expired: bool) -> Retirement {
        self.shared.retire(&self.slot, expired)
    }
}
