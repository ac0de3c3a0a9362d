//! What happens around each task on a worker, and the thread's record of its current task.

use std::cell::{Cell, OnceCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::Panic;
use crate::boxes::SpareBoxes;
use crate::error::contain;
use crate::shared::Shared;
use crate::slot::{Slot, TaskInfo};
use crate::sync::thread_local;
use crate::task::Interrupter;

const IDS_PER_BLOCK: u64 = 1 << 16;

thread_local! {
    static RUNNER: OnceCell<Rc<Runner>> = const { OnceCell::new() };
}

pub(crate) struct Runner {
    shared: Arc<Shared>,
    slot: Arc<Slot>,
    /// The current task's id, or the last one's.
    id: Cell<u64>,
    running: Cell<bool>,
    holds_permit: Cell<bool>,
    /// Whether the task wrote info. If not, ending it takes no lock.
    wrote_info: Cell<bool>,
    /// The last submitted task's, whose reuse spares two atomic steps on the slot's count.
    spare_interrupter: Cell<Option<Interrupter>>,
}

impl Runner {
    pub(crate) fn install(shared: Arc<Shared>, slot: Arc<Slot>) -> Rc<Self> {
        let runner = Self {
            shared,
            slot,
            id: Cell::new(0),
            running: Cell::new(false),
            holds_permit: Cell::new(false),
            wrote_info: Cell::new(false),
            spare_interrupter: Cell::new(None),
        };
        RUNNER.with(|current| Rc::clone(current.get_or_init(|| Rc::new(runner))))
    }

    /// Calls `action` if this thread is running a pool's task.
    pub(crate) fn with_current<T>(action: impl FnOnce(&Self) -> T) -> Option<T> {
        let call = |current: &OnceCell<Rc<Self>>| {
            current.get().filter(|runner| runner.running.get()).map(|runner| action(runner))
        };
        RUNNER.try_with(call).ok().flatten()
    }

    /// Makes a new task the current one. `perform` must follow.
    #[inline]
    pub(crate) fn begin(&self, queued_at: u64) {
        let mut last = self.id.get();
        if last.is_multiple_of(IDS_PER_BLOCK) {
            last = self.shared.id_blocks.fetch_add(1, Relaxed) * IDS_PER_BLOCK;
        }
        self.id.set(last + 1);
        self.running.set(true);
        self.holds_permit.set(true);
        if self.shared.settings.timing {
            let now = self.shared.clock.now();
            self.shared.counters.queue_wait.record(now.saturating_sub(queued_at));
            self.slot.set_started(now);
        }
        self.slot.begin(last + 1);
    }

    /// Runs the current task between its hooks, and ends it. The permit is free when this returns,
    /// so whoever is given the result can submit again at once.
    #[inline]
    pub(crate) fn perform<T>(&self, task: impl FnOnce() -> T) -> Result<T, Panic> {
        let hooks = &self.shared.settings.hooks;
        for hook in &hooks.before_task {
            contain(hook);
        }
        let outcome = catch_unwind(AssertUnwindSafe(task)).map_err(Panic::new);
        if outcome.is_err() {
            self.shared.counters.panicked.fetch_add(1, Relaxed);
        }
        for hook in &hooks.after_task {
            contain(|| hook(outcome.as_ref().err()));
        }
        self.end();
        outcome
    }

    #[inline]
    fn end(&self) {
        if self.shared.settings.timing {
            let ran = self.shared.clock.now().saturating_sub(self.slot.started());
            self.shared.counters.run_time.record(ran);
        }
        self.running.set(false);
        self.slot.end();
        if self.wrote_info.replace(false) {
            contain(|| self.slot.clear_info());
        }
        self.give_back_permit();
    }

    #[inline]
    pub(crate) fn give_back_permit(&self) {
        if self.holds_permit.replace(false) {
            self.shared.complete();
        }
    }

    pub(crate) fn spare_boxes(&self) -> &SpareBoxes {
        &self.shared.spare_boxes
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.slot.is_interrupted(self.id.get())
    }

    pub(crate) fn interrupter(&self) -> Interrupter {
        let spare = self.spare_interrupter.take().map(Interrupter::into_slot);
        Interrupter::new(spare.unwrap_or_else(|| Arc::clone(&self.slot)), self.id.get())
    }

    /// Takes back one that `interrupter` gave.
    #[inline]
    pub(crate) fn reuse(&self, interrupter: Option<Interrupter>) {
        self.spare_interrupter.set(interrupter);
    }

    pub(crate) fn write_info<T>(&self, write: impl FnOnce(&mut TaskInfo) -> T) -> Option<T> {
        self.wrote_info.set(true);
        self.slot.with_info(self.id.get(), write)
    }
}
