//! The task of one connection, and its entry in the pool.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_lite::FutureExt;

use super::connection_pool::{ConnectionId, Opening};
use super::dispatch::Shared;
use super::job::Job;
use super::route::Route;
use super::{ErrorKind, http1, retry};
use crate::reactor::{after, now, poll_deadline};

pub(super) async fn run(shared: Arc<Shared>, opening: Opening<Route, Box<Job>>) {
    let Opening { entry, route, call: job } = opening;
    let pooled = PooledConnection::new(Arc::clone(&shared), entry);
    let deadline = after(now(), shared.settings.connect_timeout);
    let ended = poll_fn(|cx| job.poll_ended_by(cx, deadline, ErrorKind::ConnectTimeout).map(Err));
    // Boxed, so that an open connection does not keep the room that a handshake needs.
    let dial = Box::pin(shared.dialler.dial(&route, deadline));
    let dialled = ended.or(dial).await;
    match dialled {
        #[cfg(feature = "http2")]
        Ok(stream) if shared.settings.version.forces_http2() || super::dial::chose_h2(&stream) => {
            Box::pin(super::http2::serve(pooled, stream, job)).await;
        }
        Ok(stream) => http1::serve(pooled, stream, job).await,
        Err(error) => {
            drop(pooled);
            retry::after_failure(&shared, job, error, false);
        }
    }
}

/// A connection's entry in the pool, given up on drop.
pub(super) struct PooledConnection {
    pub(super) shared: Arc<Shared>,
    entry: ConnectionId,
    end_of_life: Instant,
    /// Calls that it has taken and not released.
    busy: Cell<usize>,
    idle_until: Cell<Instant>,
}

impl PooledConnection {
    fn new(shared: Arc<Shared>, entry: ConnectionId) -> Self {
        let end_of_life = after(now(), shared.settings.max_age);
        Self { shared, entry, end_of_life, busy: Cell::new(1), idle_until: Cell::new(end_of_life) }
    }

    pub(super) fn offer(&self, capacity: usize) {
        let selector = self.shared.tasks.reactor.current();
        let openings = self.shared.pool.offer(self.entry, capacity, selector);
        openings.into_iter().for_each(|opening| self.shared.open(opening));
    }

    /// Ready with the next job, or with `None` when the connection is to take no more.
    pub(super) fn poll_next(&self, cx: &Context<'_>) -> Poll<Option<Box<Job>>> {
        let mut next = self.shared.pool.poll_next(self.entry, cx);
        if next.is_pending() && self.poll_expired().is_ready() {
            self.retire();
            next = self.shared.pool.poll_next(self.entry, cx);
        }
        self.busy.set(self.busy.get() + usize::from(matches!(next, Poll::Ready(Some(_)))));
        next
    }

    fn poll_expired(&self) -> Poll<()> {
        poll_deadline(if self.is_idle() { self.idle_until.get() } else { self.end_of_life })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.busy.get() == 0
    }

    fn release(&self, keep_alive: Option<Duration>) {
        let idle_until = after(now(), keep_alive.unwrap_or_default()).min(self.end_of_life);
        self.idle_until.set(idle_until);
        self.busy.set(self.busy.get() - 1);
        self.shared.pool.release(self.entry, idle_until > now());
    }

    pub(super) fn retire(&self) {
        self.shared.pool.retire(self.entry);
    }

    /// Finds other connections for jobs that reached a retired one, whose streams may run on for long.
    #[cfg(feature = "http2")]
    pub(super) fn pass_on_untaken(&self) {
        let cx = Context::from_waker(std::task::Waker::noop());
        while let Poll::Ready(Some(job)) = self.poll_next(&cx) {
            self.release(None);
            self.shared.dispatch(job);
        }
    }

    /// Whatever silently ended this connection has probably ended the route's idle ones too.
    pub(super) fn distrust_route(&self) {
        self.shared.pool.retire_idle_beside(self.entry);
    }
}

/// One call's share of a connection. Unless it is released, the connection takes no more calls.
pub(super) struct Lease<'a> {
    pub(super) pooled: &'a PooledConnection,
    released: bool,
}

impl<'a> Lease<'a> {
    pub(super) fn new(pooled: &'a PooledConnection) -> Self {
        Self { pooled, released: false }
    }

    /// The connection may then idle for `keep_alive`, or with `None` takes no more calls.
    pub(super) fn release(&mut self, keep_alive: Option<Duration>) {
        if !std::mem::replace(&mut self.released, true) {
            self.pooled.release(keep_alive);
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.release(None);
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let (untaken, openings) = self.shared.pool.remove(self.entry);
        openings.into_iter().for_each(|opening| self.shared.open(opening));
        untaken.into_iter().for_each(|job| self.shared.dispatch(job));
    }
}
