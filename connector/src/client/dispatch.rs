//! Takes a job to a connection: one that exists, a new one, or the next that comes free.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::builder::Settings;
use super::connection_pool::{Admission, ConnectionPool, Opening, Ticket};
use super::dial::Dialler;
use super::job::Job;
use super::route::Route;
use super::tasks::Tasks;
use super::{Error, ErrorKind, connection};
use crate::reactor::{Handle, Reactor, after, now};

/// What a client shares with its tasks.
pub(super) struct Shared {
    pub(super) settings: Settings,
    pub(super) pool: ConnectionPool<Route, Box<Job>>,
    pub(super) tasks: Tasks,
    pub(super) dialler: Dialler,
    closed: AtomicBool,
    /// Held here, so that it runs until the last task has ended.
    _own_reactor: Option<Reactor>,
}

impl Shared {
    pub(super) fn new(settings: Settings, reactor: Handle, own: Option<Reactor>) -> Arc<Self> {
        Arc::new(Self {
            pool: ConnectionPool::new(settings.bounds),
            tasks: Tasks::new(reactor),
            dialler: Dialler::new(&settings),
            settings,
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
            Admission::Granted => {}
            Admission::Open(opening) => self.open(opening),
            Admission::Queued(ticket) => {
                let queued = Queued { shared: Arc::clone(self), ticket };
                self.tasks.spawn(move || queued.watch());
            }
            Admission::Refused(job) => self.refuse(job, Error::new(ErrorKind::PoolFull)),
        }
    }

    pub(super) fn open(self: &Arc<Self>, opening: Opening<Route, Box<Job>>) {
        let shared = Arc::clone(self);
        self.tasks.spawn(move || connection::run(shared, opening));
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

/// Times a job that waits for a connection, and ends it if dropped.
struct Queued {
    shared: Arc<Shared>,
    ticket: Ticket,
}

impl Queued {
    async fn watch(self) {
        let deadline = after(now(), self.shared.settings.lease_timeout);
        let withdrawn = poll_fn(|cx| {
            let give_up = |job: &Job| job.poll_ended_by(cx, deadline, ErrorKind::LeaseTimeout);
            self.shared.pool.poll_queued(self.ticket, cx, |job| give_up(job))
        });
        if let Some((mut job, error)) = withdrawn.await {
            job.fail(error);
        }
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.shared.pool.withdraw(self.ticket);
    }
}
