//! What a task can ask and say about itself.
//!
//! Each function acts on the task that the calling thread is running, and is harmless on any
//! other thread.
//!
//! Rust cannot throw into a thread, so an *interrupt* is a signal that belongs to one task and
//! stays raised until that task ends. The task can poll it. It ends this crate's waits at once,
//! and runs the *closers* that the task registered to end other waits:
//!
//! ```
//! use cofferdam_pool::{Pool, task};
//! use std::sync::mpsc;
//!
//! let pool = Pool::builder("reports").build()?;
//! let (started, has_started) = mpsc::channel();
//! let report = pool.submit(move || {
//!     let (abort, reply) = mpsc::channel();
//!     let _closer = task::on_interrupt(move || abort.send("aborted").unwrap());
//!     task::activity("waiting for the database");
//!     started.send(()).unwrap();
//!     reply.recv().unwrap()
//! })?;
//!
//! has_started.recv()?;
//! report.interrupt();
//! assert_eq!(report.join()?, "aborted");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::any::Any;
use std::borrow::Cow;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::runner::Runner;
use crate::slot::{OnceCloser, Slot, TaskInfo};
use crate::sync::Parker;
use crate::wait::{self, GaveUp};

/// Whether the current task has been interrupted. Asking does not clear it.
pub fn is_interrupted() -> bool {
    Runner::with_current(Runner::is_interrupted).unwrap_or(false)
}

/// Sleeps for `duration`.
///
/// # Errors
/// Returns at once when the task is interrupted, or if it already was.
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    match wait::block_on(&Parker::new(), wait::deadline_after(duration), || None) {
        Err(GaveUp::Interrupted) => Err(Interrupted),
        Ok(()) | Err(GaveUp::TimedOut) => Ok(()),
    }
}

/// Runs `closer` if the current task is interrupted while the guard lives, or now if it already
/// was.
///
/// The closer runs on the thread that interrupts, so it should be quick, like shutting down a
/// socket. Dropping the guard waits for a closer that is running: do not drop it while holding a
/// lock that the closer takes.
pub fn on_interrupt(closer: impl FnOnce() + Send + 'static) -> Closer {
    Closer(Runner::with_current(|runner| {
        let once = Arc::new(OnceCloser::new(closer));
        runner.write_info(|info| info.closers.push(Arc::clone(&once)));
        if runner.is_interrupted() {
            once.run();
        }
        (runner.interrupter(), once)
    }))
}

/// A way for other threads to interrupt the current task, or `None` outside a task.
pub fn interrupter() -> Option<Interrupter> {
    Runner::with_current(Runner::interrupter)
}

/// Says what the task is doing now, for [`RunningTask::activity`](crate::RunningTask::activity).
pub fn activity(label: impl Into<Cow<'static, str>>) {
    let label = label.into();
    write_info(|info| info.activity = Some(label));
}

/// Says what the task works on, for [`RunningTask::subject`](crate::RunningTask::subject). The
/// pool lets go of it when the task ends.
pub fn set_subject(subject: Arc<dyn Subject>) {
    write_info(|info| info.subject.replace(subject));
}

/// Says that the task is not stuck: [`busy_for`](crate::RunningTask::busy_for) starts from zero.
pub fn progress() {
    write_info(|info| info.watch.restart(Instant::now()));
}

/// Stops the [`busy_for`](crate::RunningTask::busy_for) clock until every such guard is dropped.
pub fn unwatched() -> Unwatched {
    write_info(|info| info.watch.pause(Instant::now()));
    Unwatched(interrupter())
}

/// Promises that the task will return without blocking again, and gives back its permit now.
///
/// Call it just before publishing a result by your own means. Whoever sees the result can then
/// submit again and is not refused on account of this task, which counts as completed.
pub fn finishing() {
    Runner::with_current(Runner::give_back_permit);
}

fn write_info<T>(write: impl FnOnce(&mut TaskInfo) -> T) -> Option<T> {
    Runner::with_current(|runner| runner.write_info(write)).flatten()
}

/// What a task works on, such as a request. It is formatted only if somebody reports it, and can
/// be upcast to [`Any`] to get the value back.
pub trait Subject: Any + Display + Send + Sync {}

impl<T: Any + Display + Send + Sync> Subject for T {}

/// A wait ended because its task was interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Interrupts one task, and never a later one on the same thread.
#[derive(Clone)]
pub struct Interrupter {
    slot: Arc<Slot>,
    task: u64,
}

impl Interrupter {
    pub(crate) fn into_slot(self) -> Arc<Slot> {
        self.slot
    }

    pub(crate) fn new(slot: Arc<Slot>, task: u64) -> Self {
        Self { slot, task }
    }

    /// Interrupts the task and runs its closers. Returns false if the task had ended.
    pub fn interrupt(&self) -> bool {
        self.slot.interrupt(self.task)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.slot.is_interrupted(self.task)
    }

    pub(crate) fn task_id(&self) -> u64 {
        self.task
    }

    fn with_info(&self, action: impl FnOnce(&mut TaskInfo)) {
        self.slot.with_info(self.task, action);
    }
}

impl Debug for Interrupter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupter").field("task", &self.task).finish()
    }
}

/// The guard from [`on_interrupt`]. Once it is dropped, its closer is not running and never will.
#[must_use = "the closer is withdrawn when this guard is dropped"]
pub struct Closer(Option<(Interrupter, Arc<OnceCloser>)>);

impl Drop for Closer {
    fn drop(&mut self) {
        if let Some((task, once)) = &self.0 {
            task.with_info(|info| info.closers.retain(|other| !Arc::ptr_eq(other, once)));
            once.cancel();
        }
    }
}

impl Debug for Closer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closer").finish_non_exhaustive()
    }
}

/// The guard from [`unwatched`].
#[derive(Debug)]
#[must_use = "the clock runs again when this guard is dropped"]
pub struct Unwatched(Option<Interrupter>);

impl Drop for Unwatched {
    fn drop(&mut self) {
        if let Some(task) = &self.0 {
            task.with_info(|info| info.watch.resume(Instant::now()));
        }
    }
}
