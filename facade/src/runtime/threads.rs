//! What each worker is doing, and the interrupt of one request.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_pool::{RunningTask, Worker};

use super::Engine;
use crate::ServerError;
use crate::bulkhead::Bulkhead;
use crate::request::RequestState;

/// One worker at one moment, from [`Server::threads`](crate::Server::threads).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The thread's name.
    pub name: String,
    /// The id of its pool.
    pub pool: String,
    /// On Linux, its id for [`monitor::kernel_wait`](crate::monitor::kernel_wait).
    pub os_thread_id: Option<u32>,
    /// What it serves, unless it is idle.
    pub request: Option<RunningRequest>,
}

/// A request whose handler is running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningRequest {
    /// The id that [`Server::interrupt`](crate::Server::interrupt) takes.
    pub id: String,
    /// Its method.
    pub method: http::Method,
    /// Its host and raw target, escaped to ASCII and cut to a readable length.
    pub url: String,
    /// The handler's latest [`activity`](crate::task::activity) label.
    pub activity: Option<String>,
    /// The time since the handler started.
    pub age: Duration,
    /// Whether the watchdog has found it past its limit.
    pub blocked: bool,
}

impl Engine {
    /// Returns every worker: the blocked ones, the busy ones, then the idle ones; oldest request first.
    pub(crate) fn threads(&self) -> Vec<ThreadInfo> {
        let mut threads: Vec<_> =
            self.every_bulkhead().iter().flat_map(|it| it.threads()).collect();
        threads.sort_by_key(|it| Reverse(it.request.as_ref().map(|it| (it.blocked, it.age))));
        threads
    }

    pub(crate) fn interrupt(&self, request_id: &str) -> Result<(), ServerError> {
        let serves_it = |task: &RunningTask| {
            with_request(task, |visit| visit.meta.id.to_string() == request_id) == Some(true)
        };
        let bulkheads = self.every_bulkhead();
        let workers = bulkheads.iter().flat_map(|bulkhead| bulkhead.pool.workers());
        let task = workers.filter_map(|worker| worker.task()).find(serves_it);
        let task = task.ok_or_else(|| ServerError::unknown("running request", request_id))?;
        tracing::info!("interrupting request {request_id}");
        // An interrupt runs the user's closers, which could hang.
        let interrupting = self.shared.background.execute(move || _ = task.interrupt());
        interrupting.map_err(|rejected| ServerError::server(rejected.to_string()))
    }

    /// Returns the running pools, and the replaced ones that still have requests.
    fn every_bulkhead(&self) -> Vec<Arc<Bulkhead>> {
        let retired = self.retirement.retirees().into_iter().flat_map(|it| it.bulkheads);
        self.running.load().bulkheads.values().cloned().chain(retired).collect()
    }
}

impl Bulkhead {
    pub(crate) fn threads(&self) -> Vec<ThreadInfo> {
        let (status, now) = (self.status(), Instant::now());
        let request = |task: RunningTask| {
            with_request(&task, |visit| RunningRequest {
                id: visit.meta.id.to_string(),
                method: visit.meta.method.clone(),
                url: visit.url().to_string(),
                activity: task.activity(),
                age: task.age(now),
                blocked: status.blocked_tasks().contains(&task.id()),
            })
        };
        let thread = |worker: Worker| ThreadInfo {
            name: worker.thread_name().into(),
            pool: self.id().into(),
            os_thread_id: worker.os_thread_id(),
            request: worker.task().and_then(request),
        };
        self.pool.workers().into_iter().map(thread).collect()
    }
}

/// Looks at the request that `task` serves.
pub(crate) fn with_request<T>(
    task: &RunningTask,
    look: impl FnOnce(&RequestState) -> T,
) -> Option<T> {
    RequestState::of(&*task.subject()?).map(look)
}
