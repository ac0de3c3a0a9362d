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
pub struct Watch(pub(crate) Arc<WatchedEntry>);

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
pub(crate) struct WatchedEntry {
    id: Arc<str>,
    // These two have locks of their own, so that a `Watch` never waits for a check to use them.
    policy: Mutex<Policy>,
    status: Mutex<Status>,
    /// `None` once the watch has ended.
    state: Mutex<Option<WatchState>>,
}

struct WatchState {
    pool: Arc<dyn Watched>,
    outbox: Outbox,
    detector: Detector,
    /// `None` if no stack traces are taken.
    stacks: Option<StackCache>,
    has_replacements: bool,
    has_panicked: bool,
}

impl WatchedEntry {
    /// With no outbox, as from a stopped watchdog, the entry is closed from the start.
    pub(crate) fn new(
        id: &str,
        pool: impl Watched,
        policy: Policy,
        outbox: Option<Outbox>,
        takes_stack_traces: bool,
    ) -> Self {
        let state = outbox.map(|outbox| WatchState {
            pool: Arc::new(pool),
            outbox,
            detector: Detector::new(id, kernel_wait),
            stacks: takes_stack_traces.then(StackCache::default),
            has_replacements: false,
            has_panicked: false,
        });
        let id = one_line(id).into();
        Self { id, policy: Mutex::new(policy), status: Mutex::default(), state: Mutex::new(state) }
    }

    /// Checks the pool once, and says whether it is still watched.
    pub(crate) fn check(&self) -> bool {
        // Dropped after the lock: a task's subject may be the last owner of this pool's `Watch`.
        let mut sample = None;
        let mut state = self.state.lock();
        let Some(state) = state.as_mut() else { return false };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let now = Instant::now();
            let sample = sample.insert(state.pool.sample(now));
            self.apply_policy(state, sample, now);
        }));
        if outcome.is_err() && !state.has_panicked {
            state.outbox.log(Entry::Error(format!("The check of pool {} panicked", self.id)));
        }
        state.has_panicked = outcome.is_err();
        true
    }

    fn apply_policy(&self, state: &mut WatchState, sample: &mut PoolSample, now: Instant) {
        let policy = self.policy.lock().clone();
        // Before any interrupt, which would change the stack.
        if let Some(stacks) = &mut state.stacks {
            stacks.attach(sample, policy.limit, now);
        }
        let decision = state.detector.check(&policy, sample, now);
        let replacements = decision.status.replacements();
        *self.status.lock() = decision.status;

        if !decision.newly_blocked.is_empty() {
            let (pool, reports) = (Arc::clone(&self.id), decision.newly_blocked);
            state.outbox.log(Entry::Blocked { pool, reports, interrupted: policy.interrupt });
        }
        for alert in decision.alerts {
            state.outbox.post(alert);
        }
        for task in decision.interrupts {
            interrupt(&state.pool, task);
        }

        // Asked again at each check, because the system may have refused a thread.
        if replacements > 0 || state.has_replacements {
            state.has_replacements = replacements > 0;
            state.pool.set_replacements(replacements);
        }
    }

    pub(crate) fn close(&self) {
        let Some(state) = self.state.lock().take() else { return };
        *self.status.lock() = Status::default();
        let alerts = state.detector.finish(&self.policy.lock());
        for alert in alerts {
            state.outbox.post(alert);
        }
        if state.has_replacements {
            state.pool.set_replacements(0);
        }
    }
}

/// An interrupt runs the task's own clean-up code, which may hang too; so it gets a thread.
fn interrupt(pool: &Arc<dyn Watched>, task: u64) {
    let shared = Arc::clone(pool);
    let thread = thread::Builder::new().name("watchdog-interrupt".to_owned());
    if thread.spawn(move || shared.interrupt(task)).is_err() {
        // The system has no thread to give. Freeing a worker is then worth the risk of a hang here.
        pool.interrupt(task);
    }
}
