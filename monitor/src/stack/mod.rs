//! Stack traces of other threads of this process.
//!
//! A trace has two steps. [`Stack::capture`] copies a thread's registers and stack, which is
//! quick. The first reader turns the copy into names, which may have to read the program's file.

#[cfg_attr(
    not(all(feature = "stack-traces", target_os = "linux", target_arch = "x86_64")),
    path = "unsupported.rs"
)]
#[cfg_attr(
    all(feature = "stack-traces", target_os = "linux", target_arch = "x86_64"),
    path = "linux/mod.rs"
)]
mod platform;

use std::fmt;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

/// The names of the functions, or why there are none.
type Frames = Result<Vec<String>, String>;
type Unwind = Box<dyn FnOnce() -> Frames + Send>;

/// Where a thread was at one moment. It prints as a line for each function.
#[derive(Clone)]
pub struct Stack(Arc<LazyLock<Frames, Unwind>>);

impl Stack {
    /// Captures the stack of each thread, given by its kernel id. It takes at most about a second.
    pub fn capture(os_thread_ids: &[u32]) -> Vec<Self> {
        if os_thread_ids.is_empty() {
            return Vec::new();
        }
        let defer = |snapshot: Result<platform::Snapshot, String>| {
            let unwind = move || {
                let outcome = catch_unwind(AssertUnwindSafe(|| snapshot?.function_names()));
                outcome.unwrap_or_else(|_| Err("the unwinder failed".to_owned()))
            };
            Self(Arc::new(LazyLock::new(Box::new(unwind))))
        };
        platform::snapshots(os_thread_ids).into_iter().map(defer).collect()
    }

    /// The names of the functions, innermost first. The first call may read the program's file.
    ///
    /// # Errors
    /// Why there is no trace, such as that the system forbids it.
    pub fn frames(&self) -> Result<&[String], &str> {
        self.0.as_deref().map_err(String::as_str)
    }

    /// Sorts items by their stacks: each different stack once, the most common first.
    pub fn group<'a, T>(items: impl IntoIterator<Item = (&'a Self, T)>) -> Vec<(&'a Self, Vec<T>)> {
        let mut groups: Vec<(&Self, Vec<T>)> = Vec::new();
        for (stack, item) in items {
            match groups.iter_mut().find(|(known, _)| *known == stack) {
                Some((_, members)) => members.push(item),
                None => groups.push((stack, vec![item])),
            }
        }
        groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        groups
    }
}

// The unwinder's panics are caught, so the cell is never left poisoned.
impl UnwindSafe for Stack {}
impl RefUnwindSafe for Stack {}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        self.frames() == other.frames()
    }
}

impl Eq for Stack {}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.frames() {
            Ok(frames) => frames.iter().try_for_each(|frame| writeln!(f, "    at {frame}")),
            Err(cause) => writeln!(f, "    no stack trace: {cause}"),
        }
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack").finish_non_exhaustive()
    }
}
