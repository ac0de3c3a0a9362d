//! One watched pool: takes its sample, and carries out what the detector decides.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, thread};

use parking_lot::Mutex;

use crate::detector::Detector;
use crate::log::Entry;
use crate::outbox::Outbox;
use crate::report::one_line;
use crate::stack_cache::StackCache;
use crate::{Policy, PoolSample, Status, Watched, kernel_wait};

/// Keeps a pool under watch. Dropping it ends the watch and withdraws the replacements.
#[must_use = "the pool is watched only until this is dropped"]
pub struct Watch(pub(crate) Arc<Station>);

impl Watch {
    /// What the latest check found. Once the watchdog has stopped, nothing.
    pub fn status(&self) -> Status {
        self.0.status.lock().clone()
    }

    /// Applies another policy from the next check on. Open episodes go on.
    pub fn set_policy(&self, policy: Policy) {
        *self.0.policy.lock() = policy;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("pool", &self.0.id).field("status", &self.status()).finish()
    }
}

/// What a [`Watch`] shares with the watchdog's thread.
pub(crate) struct Station {
    id: Arc<str>,
    // These two have locks of their own, so that a `Watch` never waits for a check to use them.
    policy: Mutex<Policy>,
    status: Mutex<Status>,
    /// `None` once the watch has ended.
    duty: Mutex<Option<Duty>>,
}

struct Duty {
    pool: Arc<dyn Watched>,
    outbox: Outbox,
    detector: Detector,
    /// `None` if no stack traces are taken.
    stacks: Option<StackCache>,
    has_replacements: bool,
    has_panicked: bool,
}

impl Station {
    /// With no outbox, as from a stopped watchdog, the station is closed from the start.
    pub(crate) fn new(
        id: &str,
        pool: impl Watched,
        policy: Policy,
        outbox: Option<Outbox>,
        takes_stack_traces: bool,
    ) -> Self {
        let duty = outbox.map(|outbox| Duty {
            pool: Arc::new(pool),
            outbox,
            detector: Detector::new(id, kernel_wait),
            stacks: takes_stack_traces.then(StackCache::default),
            has_replacements: false,
            has_panicked: false,
        });
        let id = one_line(id).into();
        Self { id, policy: Mutex::new(policy), status: Mutex::default(), duty: Mutex::new(duty) }
    }

    /// Checks the pool once, and says whether it is still watched.
    pub(crate) fn check(&self) -> bool {
        // Dropped after the lock: a task's subject may be the last owner of this pool's `Watch`.
        let mut sample = None;
        let mut duty = self.duty.lock();
        let Some(duty) = duty.as_mut() else { return false };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let now = Instant::now();
            let sample = sample.insert(duty.pool.sample(now));
            self.act(duty, sample, now);
        }));
        if outcome.is_err() && !duty.has_panicked {
            duty.outbox.log(Entry::Trouble(format!("The check of pool {} panicked", self.id)));
        }
        duty.has_panicked = outcome.is_err();
        true
    }

    fn act(&self, duty: &mut Duty, sample: &mut PoolSample, now: Instant) {
        let policy = self.policy.lock().clone();
        // Before any interrupt, which would move the worker on.
        if let Some(stacks) = &mut duty.stacks {
            stacks.attach(sample, policy.limit, now);
        }
        let decision = duty.detector.check(&policy, sample, now);
        let replacements = decision.status.replacements();
        *self.status.lock() = decision.status;

        if !decision.newly_blocked.is_empty() {
            let (pool, reports) = (Arc::clone(&self.id), decision.newly_blocked);
            duty.outbox.log(Entry::Blocked { pool, reports, interrupted: policy.interrupt });
        }
        decision.alerts.into_iter().for_each(|alert| duty.outbox.post(alert));
        decision.interrupts.into_iter().for_each(|task| interrupt(&duty.pool, task));

        // Asked again at each check, because the system may have refused a thread.
        if replacements > 0 || duty.has_replacements {
            duty.has_replacements = replacements > 0;
            duty.pool.set_replacements(replacements);
        }
    }

    pub(crate) fn close(&self) {
        let Some(duty) = self.duty.lock().take() else { return };
        *self.status.lock() = Status::default();
        let alerts = duty.detector.finish(&self.policy.lock());
        alerts.into_iter().for_each(|alert| duty.outbox.post(alert));
        if duty.has_replacements {
            duty.pool.set_replacements(0);
        }
    }
}

/// An interrupt runs the task's own clean-up code, which may hang too; so it gets a thread.
fn interrupt(pool: &Arc<dyn Watched>, task: u64) {
    let shared = Arc::clone(pool);
    let thread = thread::Builder::new().name("watchdog-interrupt".to_owned());
    if thread.spawn(move || shared.interrupt(task)).is_err() {
        // With no threads to be had, freeing one is worth the risk.
        pool.interrupt(task);
    }
}
