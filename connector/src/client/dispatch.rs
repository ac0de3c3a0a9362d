//! Takes a job to a connection: one that exists, a new one, or the next that comes free.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::connection_pool::{Assignment, ConnectPermit, ConnectionPool, WaiterId};
use super::job::Job;
use super::settings::Settings;
use super::tasks::Tasks;
use super::{Error, ErrorKind};
use crate::reactor::{Handle, Reactor, after, now};
use crate::upstream::Route;

type SpawnConnection = fn(&Arc<Shared>, ConnectPermit<Route, Box<Job>>);

/// What a client shares with its tasks.
pub(super) struct Shared {
    pub(super) settings: Settings,
    pub(super) pool: ConnectionPool<Route, Box<Job>>,
    pub(super) tasks: Tasks,
    spawn_connection: SpawnConnection,
    closed: AtomicBool,
    /// Held here, so that it runs until the last task has ended.
    _own_reactor: Option<Reactor>,
}

impl Shared {
    pub(super) fn new(
        settings: Settings,
        reactor: Handle,
        own: Option<Reactor>,
        spawn_connection: SpawnConnection,
    ) -> Arc<Self> {
        Arc::new(Self {
            pool: ConnectionPool::new(settings.limits),
            tasks: Tasks::new(reactor),
            settings,
            spawn_connection,
            closed: AtomicBool::new(false),
            _own_reactor: own,
        })
    }

    pub(super) fn begin_close(&self) {
        self.closed.store(true, Relaxed);
        self.pool.close();
    }

    /// Starts a new call.
    pub(super) fn accept(self: &Arc<Self>, job: Box<Job>) {
        match job.check() {
            Ok(()) if self.closed.load(Relaxed) => self.refuse(job, Error::new(ErrorKind::Closed)),
            Ok(()) => self.dispatch(job),
            Err(error) => self.refuse(job, error),
        }
    }

    /// Starts an attempt.
    pub(super) fn dispatch(self: &Arc<Self>, job: Box<Job>) {
        let route = match Route::of(&job.head.uri) {
            Ok(route) => route,
            Err(error) => return self.refuse(job, error),
        };
        match self.pool.admit(route, job, self.tasks.reactor.current()) {
            Assignment::Granted => {}
            Assignment::Open(permit) => self.open(permit),
            Assignment::Queued(waiter) => {
                let queued = Queued { shared: Arc::clone(self), waiter };
                self.tasks.spawn(move || queued.watch());
            }
            Assignment::Refused(job) => self.refuse(job, Error::new(ErrorKind::PoolFull)),
        }
    }

    pub(super) fn open(self: &Arc<Self>, permit: ConnectPermit<Route, Box<Job>>) {
        (self.spawn_connection)(self, permit);
    }

    /// Fails in a task, so that a callback which sends again does not recurse.
    fn refuse(self: &Arc<Self>, mut job: Box<Job>, error: Error) {
        let shared = Arc::clone(self);
        self.tasks.spawn(move || async move {
            let _keeps_the_reactor = shared;
            job.fail(error);
        });
    }
}

/// Enforces the lease timeout of a queued job. Dropping it takes the job out of the queue.
struct Queued {
    shared: Arc<Shared>,
    waiter: WaiterId,
}

impl Queued {
    async fn watch(self) {
        let deadline = after(now(), self.shared.settings.lease_timeout);
        let withdrawn = poll_fn(|cx| {
            let give_up = |job: &Job| job.poll_ended_by(cx, deadline, ErrorKind::LeaseTimeout);
            self.shared.pool.poll_queued(self.waiter, cx, |job| give_up(job))
        });
        if let Some((mut job, error)) = withdrawn.await {
            job.fail(error);
        }
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.shared.pool.withdraw(self.waiter);
    }
}
