//! Records which connections exist, which have room, and which calls wait.
//!
//! A call is a value that is in exactly one place: a queue, a connection's inbox, or a task. It moves
//! only under the lock, so a grant and a withdrawal cannot both get it. Tests: `tests/loom.rs`.

mod state;

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::task::{Context, Poll};

use slab::Slab;
pub(super) use state::{ConnectPermit, ConnectionId, PoolLimits, WaiterId};
use state::{ConnectionEntry, PoolState};

use super::Mutex;

/// The state of a client's pool at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Connections that carry a call, or are being made for one.
    pub leased: usize,
    /// Connections that carry none.
    pub idle: usize,
    /// Calls that wait for a connection.
    pub pending: usize,
    /// Connections attempted since the start.
    pub dialled: u64,
}

pub(super) enum Assignment<R, C> {
    /// The call is in the inbox of a connection.
    Granted,
    Open(ConnectPermit<R, C>),
    Queued(WaiterId),
    Refused(C),
}

pub(super) struct ConnectionPool<R, C>(Mutex<PoolState<R, C>>);

impl<R: Clone + Eq + Hash, C> ConnectionPool<R, C> {
    pub(super) fn new(limits: PoolLimits) -> Self {
        Self(Mutex::new(PoolState {
            limits,
            entries: Slab::new(),
            routes: Slab::new(),
            ids_by_route: HashMap::new(),
            pending: 0,
            last_waiter: 0,
            dialled: 0,
            closing: false,
        }))
    }

    /// Finds `call` a connection or a turn in the queue. A caller on a `selector` gets a
    /// connection there, if the bounds allow.
    pub(super) fn admit(&self, route: R, call: C, selector: Option<usize>) -> Assignment<R, C> {
        let mut state = self.0.lock();
        let route_id = state.route_id(route);
        let may_open = state.may_open(route_id) && !state.is_full();
        if let Some(entry) = state.choose_available(route_id, selector, may_open) {
            let task = state.grant(entry, call).cloned();
            drop(state);
            if let Some(task) = task {
                task.wake();
            }
            return Assignment::Granted;
        }
        if may_open {
            return Assignment::Open(state.open(route_id, call));
        }
        let makes_room = state.may_open(route_id) && state.evict_one();
        if state.pending >= state.limits.waiters && !makes_room {
            state.prune(route_id);
            return Assignment::Refused(call);
        }
        state.last_waiter += 1;
        state.pending += 1;
        let number = state.last_waiter;
        state.routes[route_id].queue.insert(number, (call, None));
        Assignment::Queued(WaiterId { route_id, number })
    }

    /// Ready when the call has left its queue: with `None` if it was granted a connection, or with
    /// the call if `give_up` was ready first.
    ///
    /// `give_up` runs under the lock, so it cannot displace the waker of a connection that has the call.
    pub(super) fn poll_queued<E>(
        &self,
        waiter: WaiterId,
        cx: &Context<'_>,
        give_up: impl FnOnce(&C) -> Poll<E>,
    ) -> Poll<Option<(C, E)>> {
        let mut state = self.0.lock();
        let route = state.routes.get_mut(waiter.route_id);
        let Some((call, timer)) = route.and_then(|route| route.queue.get_mut(&waiter.number))
        else {
            return Poll::Ready(None);
        };
        *timer = Some(cx.waker().clone());
        give_up(call).map(|reason| Some((state.withdraw(waiter)?, reason)))
    }

    pub(super) fn withdraw(&self, waiter: WaiterId) -> Option<C> {
        self.0.lock().withdraw(waiter)
    }

    /// Records that a connection on `selector` can carry `capacity` calls at once.
    pub(super) fn offer(
        &self,
        ConnectionId(entry): ConnectionId,
        capacity: usize,
        selector: Option<usize>,
    ) -> Vec<ConnectPermit<R, C>> {
        let mut state = self.0.lock();
        let route_id = state.entries[entry].route_id;
        state.entries[entry].selector = selector;
        if state.entries[entry].capacity.replace(capacity).is_none() {
            state.routes[route_id].dialling -= 1;
        }
        state.fill(entry);
        if state.limits.one_dial_at_a_time && state.is_full() && state.next_to_open().is_some() {
            state.evict_one();
        }
        state.permits()
    }

    /// Ready with a connection's next call, or with `None` once it will get no more.
    pub(super) fn poll_next(
        &self,
        ConnectionId(entry): ConnectionId,
        cx: &Context<'_>,
    ) -> Poll<Option<C>> {
        let entry = &mut self.0.lock().entries[entry];
        if !entry.inbox.is_empty() || entry.retired {
            return Poll::Ready(entry.inbox.pop_front());
        }
        entry.task.get_or_insert_with(|| cx.waker().clone());
        Poll::Pending
    }

    /// Records the end of one of a connection's calls.
    pub(super) fn release(&self, ConnectionId(entry): ConnectionId, reusable: bool) {
        let mut state = self.0.lock();
        state.entries[entry].busy -= 1;
        if !reusable || state.is_needed_by_another_route(entry) {
            state.retire(entry);
        }
        state.fill(entry);
        if state.closing && state.entries[entry].busy == 0 {
            state.retire(entry);
        }
    }

    /// Counts a connection that is made in the place of another.
    pub(super) fn count_dial(&self) {
        self.0.lock().dialled += 1;
    }

    /// Gives a connection no more calls.
    pub(super) fn retire(&self, ConnectionId(entry): ConnectionId) {
        self.0.lock().retire(entry);
    }

    /// Retires the idle connections on the route of `entry`.
    pub(super) fn retire_idle_on_route(&self, ConnectionId(entry): ConnectionId) {
        let mut state = self.0.lock();
        let route_id = state.entries[entry].route_id;
        state.retire_idle(|entry| entry.route_id == route_id);
    }

    /// Forgets a connection. Returns the calls that it never took, and the connections to make instead.
    pub(super) fn remove(
        &self,
        ConnectionId(entry): ConnectionId,
    ) -> (VecDeque<C>, Vec<ConnectPermit<R, C>>) {
        let mut state = self.0.lock();
        state.set_available(entry, false);
        let ConnectionEntry { route_id, capacity, inbox, .. } = state.entries.remove(entry);
        state.routes[route_id].entries -= 1;
        state.routes[route_id].dialling -= usize::from(capacity.is_none());
        state.prune(route_id);
        (inbox, state.permits())
    }

    /// From now on, no connection stays idle.
    pub(super) fn close(&self) {
        let mut state = self.0.lock();
        state.closing = true;
        state.retire_idle(|_| true);
    }

    pub(super) fn stats(&self) -> PoolStats {
        let state = self.0.lock();
        let leased = state.entries.iter().filter(|(_, entry)| entry.busy > 0).count();
        let idle = state.entries.len() - leased;
        PoolStats { leased, idle, pending: state.pending, dialled: state.dialled }
    }
}
