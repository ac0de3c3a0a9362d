//! What each worker was doing at one moment, for a watchdog or a thread dump.

use std::borrow::Cow;
use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Subject;
use crate::slot::{Slot, Stopwatch};
use crate::task::Interrupter;
use crate::worker_set::Member;

/// One worker, as [`Pool::workers`](crate::Pool::workers) found it.
#[derive(Clone, Debug)]
pub struct Worker {
    thread_name: Arc<str>,
    os_thread_id: Option<u32>,
    task: Option<RunningTask>,
}

impl Worker {
    pub(crate) fn sample(Member { name, slot }: Member) -> Self {
        let task = RunningTask::sample(&slot);
        Self { thread_name: name, os_thread_id: slot.os_thread(), task }
    }

    /// The thread's whole name, which the operating system may have cut short.
    pub fn thread_name(&self) -> &str {
        &self.thread_name
    }

    /// On Linux, the thread's id under `/proc/self/task`, once the thread has begun to run.
    pub fn os_thread_id(&self) -> Option<u32> {
        self.os_thread_id
    }

    /// The task that it was running, or `None` if it was idle.
    pub fn task(&self) -> Option<RunningTask> {
        self.task.clone()
    }
}

/// A task that was running when its [`Worker`] was sampled.
///
/// A pool without [`timing`](crate::Builder::timing) reads no clock when a task starts. There the
/// start is the first time that the task was sampled or said something about itself.
#[derive(Clone)]
pub struct RunningTask {
    interrupter: Interrupter,
    watch: Stopwatch,
    activity: Option<Cow<'static, str>>,
    subject: Option<Arc<dyn Subject>>,
}

impl RunningTask {
    fn sample(slot: &Arc<Slot>) -> Option<Self> {
        let id = slot.current()?;
        slot.with_info(id, |info| Self {
            interrupter: Interrupter::new(Arc::clone(slot), id),
            watch: info.watch,
            activity: info.activity.clone(),
            subject: info.subject.clone(),
        })
    }

    /// A number that no other task of this pool has.
    pub fn id(&self) -> u64 {
        self.interrupter.task_id()
    }

    /// The time since it started, without its time in the queue.
    pub fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.watch.started)
    }

    /// The time since it started or last reported [`progress`](crate::task::progress), without
    /// the time that it spent [`unwatched`](crate::task::unwatched).
    pub fn busy_for(&self, now: Instant) -> Duration {
        self.watch.read(now)
    }

    /// Its latest [`activity`](crate::task::activity) label.
    pub fn activity(&self) -> Option<String> {
        self.activity.as_deref().map(str::to_owned)
    }

    /// What it gave to [`set_subject`](crate::task::set_subject).
    pub fn subject(&self) -> Option<Arc<dyn Subject>> {
        self.subject.clone()
    }

    /// Whether it has been interrupted.
    pub fn is_interrupted(&self) -> bool {
        self.interrupter.is_interrupted()
    }

    /// Interrupts this task and no other. Returns false if it has ended.
    pub fn interrupt(&self) -> bool {
        self.interrupter.interrupt()
    }
}

impl Debug for RunningTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunningTask")
            .field("id", &self.id())
            .field("activity", &self.activity)
            .finish_non_exhaustive()
    }
}
