//! What is known about one blocked worker, as text that is safe to print.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::{Stack, TaskSample, WorkerSample};

/// Longer text is cut, so that a client cannot choose the size of a mail.
const LONGEST_TEXT: usize = 2000;

/// Says what the thread with a kernel id waits on. Tests pass one that reads no file.
pub(crate) type KernelProbe = fn(u32) -> Option<String>;

/// A blocked worker. It prints as one line.
///
/// In all its text, control characters are escaped, and more than 2,000 characters are cut.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    thread_name: String,
    task_id: u64,
    busy_for: Duration,
    subject: Option<String>,
    activity: Option<String>,
    kernel_wait: Option<String>,
    stack: Option<Stack>,
}

impl Report {
    pub(crate) fn new(worker: &WorkerSample, task: &TaskSample, probe: KernelProbe) -> Self {
        Self {
            thread_name: one_line(&worker.thread_name),
            task_id: task.id,
            busy_for: task.busy_for,
            subject: task.subject.as_deref().and_then(print),
            activity: task.activity.as_deref().map(one_line),
            kernel_wait: worker.os_thread_id.and_then(probe),
            stack: task.stack.clone(),
        }
    }

    /// The name of the worker's thread.
    pub fn thread_name(&self) -> &str {
        &self.thread_name
    }

    /// The id of its task.
    pub fn task_id(&self) -> u64 {
        self.task_id
    }

    /// How long the task had been busy when the report was made.
    pub fn busy_for(&self) -> Duration {
        self.busy_for
    }

    /// What the task is, such as a request's method, URL and id.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// The task's latest label for what it is doing.
    pub fn activity(&self) -> Option<&str> {
        self.activity.as_deref()
    }

    /// What [`kernel_wait`](crate::kernel_wait) said of the thread.
    pub fn kernel_wait(&self) -> Option<&str> {
        self.kernel_wait.as_deref()
    }

    /// Where the thread was, if the watchdog takes stack traces. It is not part of the one line.
    pub fn stack(&self) -> Option<&Stack> {
        self.stack.as_ref()
    }
}

/// Returns each different stack once, with a heading that counts and names its workers.
pub(crate) fn distinct_stacks(reports: &[Report]) -> Vec<(String, &Stack)> {
    let stacks = reports.iter().filter_map(|report| Some((report.stack()?, report.thread_name())));
    let heading = |names: &[&str]| match names {
        [name] => format!("Stack of 1 worker ({name})"),
        _ => format!("Stack of {} workers ({})", names.len(), names.join(", ")),
    };
    Stack::group(stacks).into_iter().map(|(stack, names)| (heading(&names), stack)).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thread {} has spent {} ms on ", self.thread_name, self.busy_for.as_millis())?;
        match &self.subject {
            Some(subject) => f.write_str(subject)?,
            None => write!(f, "task {}", self.task_id)?,
        }
        if let Some(activity) = &self.activity {
            write!(f, "; activity: {activity}")?;
        }
        if let Some(wait) = &self.kernel_wait {
            write!(f, "; kernel: {wait}")?;
        }
        Ok(())
    }
}

/// A subject that panics when printed must not stop its pool's interrupts and replacements.
fn print(subject: &(impl fmt::Display + ?Sized)) -> Option<String> {
    catch_unwind(AssertUnwindSafe(|| one_line(&subject.to_string()))).ok()
}

/// `text` as part of one line: it can start no other, and send a terminal no command.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::new();
    let mut characters = text.chars();
    for character in characters.by_ref().take(LONGEST_TEXT) {
        // Unicode's line and paragraph separators, and its overrides of the writing direction.
        let moves_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || moves_text {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line.extend(characters.next().map(|_| '…'));
    line
}
