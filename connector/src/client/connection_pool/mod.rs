//! Records which connections exist, which have room, and which calls wait.
//!
//! A call is a value that is in exactly one place: a queue, a connection's inbox, or a task. It moves
//! only under the lock, so a grant and a withdrawal cannot both get it. Tests: `tests/loom.rs`.

mod state;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;
use std::task::{Context, Poll, Waker};

use slab::Slab;

use super::Mutex;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) total: usize,
    pub(super) per_route: usize,
    pub(super) waiters: usize,
    /// Whether a connection that is being made is expected to carry its route's other calls too.
    pub(super) dial_singly: bool,
}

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

#[derive(Clone, Copy, Debug)]
pub(super) struct ConnectionId(usize);

#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    route_id: usize,
    number: u64,
}

/// Permission to make a connection, with the call that it is for.
pub(super) struct Opening<R, C> {
    pub(super) entry: ConnectionId,
    pub(super) route: R,
    pub(super) call: C,
}

pub(super) enum Admission<R, C> {
    /// The call is in the inbox of a connection.
    Granted,
    Open(Opening<R, C>),
    Queued(Ticket),
    Refused(C),
}

/// One connection.
struct ConnectionEntry<C> {
    route_id: usize,
    selector: Option<usize>,
    /// Calls that it can carry at once. `None` until it is connected.
    capacity: Option<usize>,
    /// Calls that it carries, with those in `inbox`.
    busy: usize,
    /// Whether it is among its route's `spare`.
    listed: bool,
    retired: bool,
    inbox: VecDeque<C>,
    task: Option<Waker>,
}

/// One route.
struct RouteEntry<R, C> {
    route: R,
    entries: usize,
    dialling: usize,
    /// Connections with room, the last used last, so that a surplus stays idle and expires.
    spare: Vec<usize>,
    /// By ticket number, each with the task that times it.
    queue: BTreeMap<u64, (C, Option<Waker>)>,
}

struct PoolState<R, C> {
    bounds: Bounds,
    entries: Slab<ConnectionEntry<C>>,
    routes: Slab<RouteEntry<R, C>>,
    ids_by_route: HashMap<R, usize>,
    pending: usize,
    tickets: u64,
    dialled: u64,
    closing: bool,
}

pub(super) struct ConnectionPool<R, C>(Mutex<PoolState<R, C>>);

impl<R: Clone + Eq + Hash, C> ConnectionPool<R, C> {
    pub(super) fn new(bounds: Bounds) -> Self {
        let (entries, routes, ids_by_route) = Default::default();
        let (pending, tickets, dialled, closing) = Default::default();
        Self(Mutex::new(PoolState {
            bounds,
            entries,
            routes,
            ids_by_route,
            pending,
            tickets,
            dialled,
            closing,
        }))
    }

    /// Finds `call` a connection or a turn in the queue. A caller on a `selector` gets a connection there, if the bounds allow.
    pub(super) fn admit(&self, route: R, call: C, selector: Option<usize>) -> Admission<R, C> {
        let mut state = self.0.lock();
        let route_id = state.route_id(route);
        let may_open = state.may_open(route_id) && !state.is_full();
        if let Some(entry) = state.choose_spare(route_id, selector, may_open) {
            let task = state.grant(entry, call).cloned();
            drop(state);
            task.into_iter().for_each(Waker::wake);
            return Admission::Granted;
        }
        if may_open {
            return Admission::Open(state.open(route_id, call));
        }
        let makes_room = state.may_open(route_id) && state.evict_one();
        if state.pending >= state.bounds.waiters && !makes_room {
            state.prune(route_id);
            return Admission::Refused(call);
        }
        state.tickets += 1;
        state.pending += 1;
        let number = state.tickets;
        state.routes[route_id].queue.insert(number, (call, None));
        Admission::Queued(Ticket { route_id, number })
    }

    /// Ready when the call has left its queue: with `None` if it was granted a connection, or with
    /// the call if `give_up` was ready first.
    ///
    /// `give_up` runs under the lock, so it cannot displace the waker of a connection that has the call.
    pub(super) fn poll_queued<E>(
        &self,
        ticket: Ticket,
        cx: &Context<'_>,
        give_up: impl FnOnce(&C) -> Poll<E>,
    ) -> Poll<Option<(C, E)>> {
        let mut state = self.0.lock();
        let route_id = state.routes.get_mut(ticket.route_id);
        let Some((call, timer)) =
            route_id.and_then(|route_id| route_id.queue.get_mut(&ticket.number))
        else {
            return Poll::Ready(None);
        };
        *timer = Some(cx.waker().clone());
        give_up(call).map(|reason| Some((state.withdraw(ticket)?, reason)))
    }

    pub(super) fn withdraw(&self, ticket: Ticket) -> Option<C> {
        self.0.lock().withdraw(ticket)
    }

    /// Records that a connection on `selector` can carry `capacity` calls at once.
    pub(super) fn offer(
        &self,
        ConnectionId(entry): ConnectionId,
        capacity: usize,
        selector: Option<usize>,
    ) -> Vec<Opening<R, C>> {
        let mut state = self.0.lock();
        let route_id = state.entries[entry].route_id;
        state.entries[entry].selector = selector;
        if state.entries[entry].capacity.replace(capacity).is_none() {
            state.routes[route_id].dialling -= 1;
        }
        state.fill(entry);
        if state.bounds.dial_singly && state.is_full() && state.next_to_open().is_some() {
            state.evict_one();
        }
        state.openings()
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

    /// Gives a connection no more calls.
    pub(super) fn retire(&self, ConnectionId(entry): ConnectionId) {
        self.0.lock().retire(entry);
    }

    /// Retires the idle connections on the route of `entry`.
    pub(super) fn retire_idle_beside(&self, ConnectionId(entry): ConnectionId) {
        let mut state = self.0.lock();
        let route_id = state.entries[entry].route_id;
        state.retire_idle(|entry| entry.route_id == route_id);
    }

    /// Forgets a connection. Returns the calls that it never took, and the connections to make instead.
    pub(super) fn remove(
        &self,
        ConnectionId(entry): ConnectionId,
    ) -> (VecDeque<C>, Vec<Opening<R, C>>) {
        let mut state = self.0.lock();
        state.set_listed(entry, false);
        let ConnectionEntry { route_id, capacity, inbox, .. } = state.entries.remove(entry);
        state.routes[route_id].entries -= 1;
        state.routes[route_id].dialling -= usize::from(capacity.is_none());
        state.prune(route_id);
        (inbox, state.openings())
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
