//! Captures the stacks of one pool's blocked workers, without doing so at every check.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::{PoolSample, Stack, WorkerSample};

/// A reminder shows a stack that is at most this old.
const FRESH_FOR: Duration = Duration::from_secs(30);

/// The stack of each blocked task, by the task's id, and when it was captured.
#[derive(Default)]
pub(crate) struct StackCache(HashMap<u64, (Instant, Stack)>);

impl StackCache {
    /// Gives a stack to each worker that has been busy for more than `limit`.
    pub(crate) fn attach(&mut self, sample: &mut PoolSample, limit: Duration, now: Instant) {
        let mut known = std::mem::take(&mut self.0);
        let (mut tasks, mut threads) = (Vec::new(), Vec::new());
        for (task, thread) in sample.workers.iter().filter_map(|it| blocked_ids(it, limit)) {
            match known.remove(&task).filter(|(captured, _)| now - *captured < FRESH_FOR) {
                Some(entry) => _ = self.0.insert(task, entry),
                None => {
                    tasks.push(task);
                    threads.push(thread);
                }
            }
        }
        let stacks = Stack::capture(&threads).into_iter().map(|stack| (now, stack));
        self.0.extend(tasks.into_iter().zip(stacks));
        for task in sample.workers.iter_mut().filter_map(|worker| worker.task.as_mut()) {
            task.stack = self.0.get(&task.id).map(|(_, stack)| stack.clone());
        }
    }
}

/// Returns the ids of the task and the thread, if the worker is blocked and has a thread.
fn blocked_ids(worker: &WorkerSample, limit: Duration) -> Option<(u64, u32)> {
    let task = worker.task.as_ref().filter(|task| task.is_past(limit))?;
    Some((task.id, worker.os_thread_id?))
}
