//! What a worker shows to other threads: its current task, that task's info, and interrupts.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::Subject;
use crate::error::contain;
use crate::shared::Clock;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Release};

const NO_TASK: u64 = 0;

pub(crate) struct Slot {
    /// The running task's id. Only the worker writes it, and its ids only rise.
    current: CachePadded<AtomicU64>,
    started: AtomicU64,
    /// Tasks up to this id are interrupted, so a late interrupt cannot reach the next one.
    interrupted: AtomicU64,
    info: Mutex<TaskInfo>,
    /// Present if the pool times its tasks.
    clock: Option<Clock>,
    os_thread: OnceLock<u32>,
}

/// What is known about one task. It is made when first needed, as most tasks have none.
pub(crate) struct TaskInfo {
    task: u64,
    pub(crate) watch: Stopwatch,
    pub(crate) activity: Option<Cow<'static, str>>,
    pub(crate) subject: Option<Arc<dyn Subject>>,
    pub(crate) closers: Vec<Arc<OnceCloser>>,
}

impl Slot {
    pub(crate) fn new(clock: Option<Clock>) -> Self {
        Self {
            current: CachePadded::new(AtomicU64::new(NO_TASK)),
            started: AtomicU64::new(0),
            interrupted: AtomicU64::new(NO_TASK),
            info: Mutex::new(TaskInfo::new(NO_TASK, Instant::now())),
            clock,
            os_thread: OnceLock::new(),
        }
    }

    pub(crate) fn record_os_thread(&self) {
        #[cfg(target_os = "linux")]
        self.os_thread.get_or_init(|| rustix::thread::gettid().as_raw_pid().cast_unsigned());
    }

    pub(crate) fn os_thread(&self) -> Option<u32> {
        self.os_thread.get().copied()
    }

    pub(crate) fn set_started(&self, nanos: u64) {
        self.started.store(nanos, Release);
    }

    pub(crate) fn started(&self) -> u64 {
        self.started.load(Acquire)
    }

    #[inline]
    pub(crate) fn begin(&self, task: u64) {
        self.current.store(task, Release);
    }

    #[inline]
    pub(crate) fn end(&self) {
        self.current.store(NO_TASK, Release);
    }

    pub(crate) fn current(&self) -> Option<u64> {
        Some(self.current.load(Acquire)).filter(|&task| task != NO_TASK)
    }

    /// Calls `action` on the info of `task`, unless that task has ended.
    pub(crate) fn with_info<T>(
        &self,
        task: u64,
        action: impl FnOnce(&mut TaskInfo) -> T,
    ) -> Option<T> {
        let mut info = self.info.lock();
        // Read first: if this start is already the next task's, the check below fails.
        let started = self.started();
        if self.current() != Some(task) {
            return None;
        }
        if info.task != task {
            let started = self.clock.map_or_else(Instant::now, |clock| clock.instant(started));
            *info = TaskInfo::new(task, started);
        }
        Some(action(&mut info))
    }

    /// Drops what the task attached, outside the lock.
    pub(crate) fn clear_info(&self) {
        let mut info = self.info.lock();
        let attached = (info.subject.take(), std::mem::take(&mut info.closers));
        drop(info);
        drop(attached);
    }

    pub(crate) fn is_interrupted(&self, task: u64) -> bool {
        self.interrupted.load(Acquire) >= task
    }

    /// I1. Returns whether `task` was still running.
    pub(crate) fn interrupt(&self, task: u64) -> bool {
        let closers = self.with_info(task, |info| self.raise(task, info));
        let Some(closers) = closers else { return false };
        for closer in closers {
            closer.run();
        }
        true
    }

    /// Interrupts the current task and every later one.
    pub(crate) fn interrupt_this_and_later_tasks(&self) {
        let closers = self.raise(u64::MAX, &mut self.info.lock());
        for closer in closers {
            closer.run();
        }
    }

    /// Under the info's lock, so a closer is either taken here or registered with the flag up.
    fn raise(&self, up_to: u64, info: &mut TaskInfo) -> Vec<Arc<OnceCloser>> {
        self.interrupted.fetch_max(up_to, Release);
        std::mem::take(&mut info.closers)
    }
}

impl TaskInfo {
    fn new(task: u64, started: Instant) -> Self {
        let watch = Stopwatch { started, since: started, accumulated: Duration::ZERO, pauses: 0 };
        Self { task, watch, activity: None, subject: None, closers: Vec::new() }
    }
}

/// The time that counts towards a task being blocked.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch {
    pub(crate) started: Instant,
    since: Instant,
    accumulated: Duration,
    pauses: usize,
}

impl Stopwatch {
    pub(crate) fn read(&self, now: Instant) -> Duration {
        match self.pauses {
            0 => self.accumulated + now.saturating_duration_since(self.since),
            _ => self.accumulated,
        }
    }

    pub(crate) fn restart(&mut self, now: Instant) {
        (self.since, self.accumulated) = (now, Duration::ZERO);
    }

    pub(crate) fn pause(&mut self, now: Instant) {
        self.accumulated = self.read(now);
        self.pauses += 1;
    }

    pub(crate) fn resume(&mut self, now: Instant) {
        self.since = now;
        self.pauses -= 1;
    }
}

/// A closer that runs at most once.
pub(crate) struct OnceCloser(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl OnceCloser {
    pub(crate) fn new(closer: impl FnOnce() + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::new(closer))))
    }

    /// Holds the lock while the closer runs, so that `cancel` waits for it.
    pub(crate) fn run(&self) {
        let mut pending = self.0.lock();
        if let Some(closer) = pending.take() {
            contain(closer);
        }
    }

    pub(crate) fn cancel(&self) {
        let closer = self.0.lock().take();
        drop(closer);
    }
}
