//! A connection's entry in the pool, and each call's lease on it.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::connection_pool::ConnectionId;
use super::dispatch::Shared;
use super::job::Job;
use crate::reactor::{after, now, poll_deadline};

/// A connection's entry in the pool, given up on drop.
pub(super) struct PooledConnection {
    pub(super) shared: Arc<Shared>,
    entry: ConnectionId,
    expires_at: Instant,
    /// Calls that it has taken and not released.
    busy: Cell<usize>,
    idle_until: Cell<Instant>,
}

impl PooledConnection {
    pub(super) fn new(shared: Arc<Shared>, entry: ConnectionId) -> Self {
        let expires_at = after(now(), shared.settings.max_age);
        Self { shared, entry, expires_at, busy: Cell::new(1), idle_until: Cell::new(expires_at) }
    }

    pub(super) fn offer(&self, capacity: usize) {
        let selector = self.shared.tasks.reactor.current();
        let permits = self.shared.pool.offer(self.entry, capacity, selector);
        for permit in permits {
            self.shared.open(permit);
        }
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
        poll_deadline(if self.is_idle() { self.idle_until.get() } else { self.expires_at })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.busy.get() == 0
    }

    fn release(&self, keep_alive: Option<Duration>) {
        let idle_until = after(now(), keep_alive.unwrap_or_default()).min(self.expires_at);
        self.idle_until.set(idle_until);
        self.busy.set(self.busy.get() - 1);
        self.shared.pool.release(self.entry, idle_until > now());
    }

    pub(super) fn retire(&self) {
        self.shared.pool.retire(self.entry);
    }

    /// Finds other connections for jobs that reached a retired one, whose streams may run on for long.
    pub(super) fn redispatch_unstarted(&self) {
        let cx = Context::from_waker(std::task::Waker::noop());
        while let Poll::Ready(Some(job)) = self.poll_next(&cx) {
            self.release(None);
            self.shared.dispatch(job);
        }
    }

    /// Closes the route's idle connections. What broke this one has probably broken them too.
    pub(super) fn retire_idle_on_route(&self) {
        self.shared.pool.retire_idle_on_route(self.entry);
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
        let (unstarted, permits) = self.shared.pool.remove(self.entry);
        for permit in permits {
            self.shared.open(permit);
        }
        for job in unstarted {
            self.shared.dispatch(job);
        }
    }
}
