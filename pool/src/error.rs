//! Why a pool could not be built, and why a task gave no value.

use std::any::Any;
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::{io, mem};

use crate::limits::MAX_WORKERS;

/// Why a pool could not be built or resized.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// The max is 0, below the core size, or above a million.
    #[non_exhaustive]
    Size {
        /// The core size that was asked for.
        core: usize,
        /// The max that was asked for.
        max: usize,
    },
    /// This name holds a NUL character, which a thread's name cannot.
    Name(String),
    /// The system refused a thread that was to start at once.
    Spawn(io::Error),
}

impl Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size { core, max } => write!(
                f,
                "a pool cannot have core {core} and max {max}: \
                 max must be from 1 to {MAX_WORKERS}, and no less than core"
            ),
            Self::Name(name) => write!(f, "the pool name {name:?} holds a NUL character"),
            Self::Spawn(error) => write!(f, "the system refused a thread: {error}"),
        }
    }
}

impl Error for BuildError {}

/// Why a [`Handle`](crate::Handle) gave no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum JoinError {
    /// The task panicked.
    Panicked(Panic),
    /// The task was cancelled before it started.
    Cancelled,
    /// The pool was full, and its [`Policy`](crate::Policy) dropped the task.
    Rejected,
    /// The task that was waiting was interrupted. The task that it waited for goes on.
    Interrupted,
    /// The time given to [`invoke_all_timeout`](crate::Pool::invoke_all_timeout) ran out first.
    TimedOut,
}

impl Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => panic.describe(f),
            Self::Cancelled => f.write_str("the task was cancelled before it started"),
            Self::Rejected => f.write_str("the task was dropped because the pool was full"),
            Self::Interrupted => f.write_str("the wait for the task was interrupted"),
            Self::TimedOut => f.write_str("the task did not finish in time"),
        }
    }
}

impl Error for JoinError {}

/// A panic that was caught in a task.
pub struct Panic(Box<Caught>);

struct Caught {
    message: Option<String>,
    /// The mutex makes the error `Sync`, which a payload need not be.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl Panic {
    pub(crate) fn new(payload: Box<dyn Any + Send>) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        Self(Box::new(Caught { message, payload: Mutex::new(payload) }))
    }

    /// The panic's message, if it was text.
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    pub(crate) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "the task panicked: {message}"),
            None => f.write_str("the task panicked"),
        }
    }

    /// The value that was thrown, for [`std::panic::resume_unwind`].
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0.payload.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}

/// Runs users' code, and ignores a panic in it. The panic hook has already reported that.
#[inline]
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code))
        && let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
    {
        // Dropping this one could panic as well, without end.
        mem::forget(second);
    }
}
