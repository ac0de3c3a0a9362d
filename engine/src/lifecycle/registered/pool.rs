//! A thread pool of the program. Each task is shown as a request whose method is `TASK`.

use std::ops::RangeInclusive;
use std::time::Instant;

use cofferdam_monitor::journal::Reading;
use cofferdam_pool::{Pool, Queue, RunningTask, Worker};
use http::Method;

use super::Source;
use crate::error::Cause;
use crate::lifecycle::PoolSnapshot;
use crate::lifecycle::{RunningRequest, ThreadInfo};

/// In characters.
const LONGEST_SUBJECT: usize = 200;

impl Source for Pool {
    fn threads(&self, blocked: &[u64]) -> Vec<ThreadInfo> {
        let describe = |worker: Worker| ThreadInfo {
            name: worker.thread_name().into(),
            pool: String::new(),
            os_thread_id: worker.os_thread_id(),
            request: worker.task().map(|task| describe_task(&task, blocked)),
        };
        self.workers().into_iter().map(describe).collect()
    }

    fn resize(
        &self,
        size: RangeInclusive<usize>,
        queue: Option<Option<usize>>,
    ) -> Result<(), Cause> {
        Pool::resize(self, size)?;
        match queue {
            Some(Some(0)) => self.set_queue(Queue::None),
            Some(Some(limit)) => self.set_queue(Queue::Bounded(limit)),
            Some(None) => self.set_queue(Queue::Unbounded),
            None => {}
        }
        Ok(())
    }

    fn snapshot(&self) -> PoolSnapshot {
        let stats = self.stats();
        PoolSnapshot {
            min: stats.core,
            max: stats.max,
            max_queue: match stats.queue {
                Queue::None => Some(0),
                Queue::Bounded(limit) => Some(limit),
                _ => None,
            },
            idle: stats.workers - stats.active,
            busy: stats.active,
            replacements: stats.replacements,
            queued: stats.queued,
            rejections: [("full", stats.rejected)].into(),
            panics: stats.panicked,
            queue_wait: stats.queue_wait,
            service_time: stats.run_time,
            ..PoolSnapshot::default()
        }
    }

    fn totals(&self) -> Reading {
        let stats = self.stats();
        Reading {
            finished: stats.completed,
            answered: stats.completed,
            failed: stats.panicked,
            refused: stats.rejected,
            abandoned: stats.cancelled,
            answer_time: stats.queue_wait.sum() + stats.run_time.sum(),
            ..Reading::default()
        }
    }
}

fn describe_task(task: &RunningTask, blocked: &[u64]) -> RunningRequest {
    let subject = task.subject().map_or_else(|| "with no subject".into(), |it| it.to_string());
    let subject =
        subject.chars().take(LONGEST_SUBJECT).collect::<String>().escape_debug().to_string();
    RunningRequest {
        id: task.id().to_string(),
        method: Method::from_bytes(b"TASK").expect("it is a token"),
        route: Some(subject.clone()),
        url: subject,
        activity: task.activity(),
        age: task.age(Instant::now()),
        blocked: blocked.contains(&task.id()),
        interrupted: task.is_interrupted(),
        upstream: None,
    }
}
