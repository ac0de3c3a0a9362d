//! What each worker is doing, and the interrupt of one request.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use cofferdam_pool::{RunningTask, Worker};
use cofferdam_router::ClientId;

use super::{Engine, Registered};
use crate::ServerError;
use crate::bulkhead::{Bulkhead, HeldPlace, Interrupt};
use crate::request::RequestState;

/// One worker at one moment, from `Server::threads`.
///
/// A proxied request has a place and no thread, and is listed as a worker too.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The thread's name.
    pub name: String,
    /// The id of its pool.
    pub pool: String,
    /// On Linux, its id for [`monitor::kernel_wait`](cofferdam_monitor::kernel_wait).
    pub os_thread_id: Option<u32>,
    /// What it serves, unless it is idle.
    pub request: Option<RunningRequest>,
}

/// A request whose handler is running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningRequest {
    /// The id that `Server::interrupt` takes.
    pub id: String,
    /// Its method.
    pub method: http::Method,
    /// Its host and raw target, escaped to ASCII and cut to a readable length.
    pub url: String,
    /// The handler's latest [`activity`](cofferdam_pool::task::activity) label.
    pub activity: Option<String>,
    /// The time since the handler started.
    pub age: Duration,
    /// Whether the watchdog has found it past its limit.
    pub blocked: bool,
    /// Whether it has been asked to stop.
    pub interrupted: bool,
    /// Its learned route, such as `GET /api/users/{id}`, if its pool learns routes.
    pub route: Option<String>,
    /// The upstream that works on it, if it is proxied.
    pub upstream: Option<String>,
}

impl Engine {
    /// Returns every worker: the blocked ones, the busy ones, then the idle ones; oldest request first.
    pub fn threads(&self) -> Vec<ThreadInfo> {
        let mut threads: Vec<_> =
            self.every_bulkhead().iter().flat_map(|it| threads_of(it)).collect();
        threads.extend(self.registered.iter().flat_map(Registered::threads));
        threads.sort_by_key(|it| Reverse(it.request.as_ref().map(|it| (it.blocked, it.age))));
        threads
    }

    /// Returns the client of each request that has a place.
    pub fn running_clients(&self) -> Vec<ClientId> {
        let mut clients = Vec::new();
        for bulkhead in self.every_bulkhead() {
            let held = bulkhead.held.all();
            clients.extend(held.iter().filter_map(|it| RequestState::of(&*it.subject)?.client()));
            let tasks = bulkhead.pool.workers().into_iter().filter_map(|worker| worker.task());
            clients.extend(tasks.filter_map(|task| with_request(&task, RequestState::client)?));
        }
        clients
    }

    pub fn interrupt(&self, request_id: &str) -> Result<(), ServerError> {
        let has_id = |state: &RequestState| state.meta.id.to_string() == request_id;
        if !self.every_bulkhead().iter().any(|bulkhead| interrupt_in(bulkhead, has_id))
            && !self.registered.iter().any(|pool| pool.interrupt(request_id))
        {
            return Err(ServerError::unknown("running request", request_id));
        }
        tracing::info!("interrupting request {request_id}");
        Ok(())
    }
}

/// Interrupts the request that `is_it` picks, and returns whether the pool has one.
fn interrupt_in(bulkhead: &Bulkhead, is_it: impl Fn(&RequestState) -> bool) -> bool {
    let mut held = bulkhead.held.all().into_iter();
    if let Some(place) = held.find(|it| RequestState::of(&*it.subject).is_some_and(&is_it)) {
        place.interrupt(Interrupt::Release);
        return true;
    }
    let mut tasks = bulkhead.pool.workers().into_iter().filter_map(|worker| worker.task());
    let Some(task) = tasks.find(|task| with_request(task, &is_it) == Some(true)) else {
        return false;
    };
    bulkhead.interrupt_in_background(move || _ = task.interrupt());
    true
}

/// Returns the workers and the held places of one pool.
pub fn threads_of(bulkhead: &Bulkhead) -> Vec<ThreadInfo> {
    let (status, now) = (bulkhead.status(), Instant::now());
    let is_blocked = |id| status.blocked_tasks().contains(&id);
    let describe_task = |task: RunningTask| {
        with_request(&task, |state| RunningRequest {
            activity: task.activity(),
            age: task.age(now),
            blocked: is_blocked(task.id()),
            interrupted: task.is_interrupted(),
            ..RunningRequest::of(state)
        })
    };
    let describe_worker = |worker: Worker| ThreadInfo {
        name: worker.thread_name().into(),
        pool: bulkhead.id().into(),
        os_thread_id: worker.os_thread_id(),
        request: worker.task().and_then(describe_task),
    };
    let describe_place = |held: &HeldPlace| {
        let place = held.sample(now)?;
        let request = RunningRequest {
            activity: place.activity,
            age: place.age,
            blocked: is_blocked(place.id),
            interrupted: place.interrupted,
            ..RunningRequest::of(RequestState::of(&*held.subject)?)
        };
        let (name, pool) = (place.name, bulkhead.id().into());
        Some(ThreadInfo { name, pool, os_thread_id: None, request: Some(request) })
    };
    let held = bulkhead.held.all();
    let workers = bulkhead.visible_workers(held.len()).into_iter().map(describe_worker);
    workers.chain(held.iter().filter_map(|place| describe_place(place))).collect()
}

impl RunningRequest {
    fn of(state: &RequestState) -> Self {
        Self {
            id: state.meta.id.to_string(),
            method: state.meta.method.clone(),
            url: state.url().to_string(),
            route: state.route.bulkhead.route_name(state.route.key),
            upstream: state.upstream().map(|upstream| upstream.to_string()),
            activity: None,
            age: Duration::ZERO,
            blocked: false,
            interrupted: false,
        }
    }
}

/// Looks at the request that `task` serves.
pub(super) fn with_request<T>(
    task: &RunningTask,
    look: impl FnOnce(&RequestState) -> T,
) -> Option<T> {
    RequestState::of(&*task.subject()?).map(look)
}
