//! The pool's state, and the steps that it takes under its lock.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;
use std::task::Waker;

use slab::Slab;

#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolLimits {
    pub(crate) total: usize,
    pub(crate) per_route: usize,
    pub(crate) waiters: usize,
    /// Whether a route makes one connection at a time, because HTTP/2 will carry its other calls.
    pub(crate) one_dial_at_a_time: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ConnectionId(pub(super) usize);

#[derive(Clone, Copy, Debug)]
pub(crate) struct WaiterId {
    pub(super) route_id: usize,
    pub(super) number: u64,
}

/// Permission to make a connection, with the call that it is for.
pub(crate) struct ConnectPermit<R, C> {
    pub(crate) entry: ConnectionId,
    pub(crate) route: R,
    pub(crate) call: C,
}

/// One connection.
pub(super) struct ConnectionEntry<C> {
    pub(super) route_id: usize,
    pub(super) selector: Option<usize>,
    /// Calls that it can carry at once. `None` until it is connected.
    pub(super) capacity: Option<usize>,
    /// Calls that it carries, with those in `inbox`.
    pub(super) busy: usize,
    /// Whether it is among its route's `available`.
    pub(super) is_available: bool,
    pub(super) retired: bool,
    pub(super) inbox: VecDeque<C>,
    pub(super) task: Option<Waker>,
}

/// One route.
pub(super) struct RouteEntry<R, C> {
    pub(super) route: R,
    pub(super) entries: usize,
    pub(super) dialling: usize,
    /// Connections with room. The most recently used is taken first, so unneeded ones expire.
    pub(super) available: Vec<usize>,
    /// By waiter number, each with the task that times it.
    pub(super) queue: BTreeMap<u64, (C, Option<Waker>)>,
}

pub(super) struct PoolState<R, C> {
    pub(super) limits: PoolLimits,
    pub(super) entries: Slab<ConnectionEntry<C>>,
    pub(super) routes: Slab<RouteEntry<R, C>>,
    pub(super) ids_by_route: HashMap<R, usize>,
    pub(super) pending: usize,
    pub(super) last_waiter: u64,
    pub(super) dialled: u64,
    pub(super) closing: bool,
}

impl<R: Clone + Eq + Hash, C> PoolState<R, C> {
    pub(super) fn route_id(&mut self, route: R) -> usize {
        *self.ids_by_route.entry(route).or_insert_with_key(|route| {
            self.routes.insert(RouteEntry {
                route: route.clone(),
                entries: 0,
                dialling: 0,
                available: Vec::new(),
                queue: BTreeMap::new(),
            })
        })
    }

    pub(super) fn prune(&mut self, route_id: usize) {
        if self.routes[route_id].entries == 0 && self.routes[route_id].queue.is_empty() {
            self.ids_by_route.remove(&self.routes.remove(route_id).route);
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= self.limits.total
    }

    /// Whether the route's own bounds allow another connection.
    pub(super) fn may_open(&self, route_id: usize) -> bool {
        let RouteEntry { entries, dialling, .. } = self.routes[route_id];
        entries < self.limits.per_route && !(self.limits.one_dial_at_a_time && dialling > 0)
    }

    pub(super) fn choose_available(
        &self,
        route_id: usize,
        selector: Option<usize>,
        may_open: bool,
    ) -> Option<usize> {
        let available = &self.routes[route_id].available;
        let suits = |entry: &ConnectionEntry<C>| {
            selector.is_none() || entry.selector == selector || entry.capacity > Some(1)
        };
        let near = available.iter().rfind(|&&entry| suits(&self.entries[entry]));
        near.or(available.last().filter(|_| !may_open)).copied()
    }

    /// Returns the task to wake.
    pub(super) fn grant(&mut self, entry: usize, call: C) -> Option<&Waker> {
        self.entries[entry].busy += 1;
        self.entries[entry].inbox.push_back(call);
        self.set_available(entry, self.has_room(entry));
        self.entries[entry].task.as_ref()
    }

    fn has_room(&self, entry: usize) -> bool {
        let entry = &self.entries[entry];
        !entry.retired && Some(entry.busy) < entry.capacity
    }

    pub(super) fn set_available(&mut self, id: usize, is_available: bool) {
        let entry = &mut self.entries[id];
        let available = &mut self.routes[entry.route_id].available;
        match (std::mem::replace(&mut entry.is_available, is_available), is_available) {
            (false, true) => available.push(id),
            (true, false) => {
                available
                    .remove(available.iter().rposition(|&it| it == id).expect("it is available"));
            }
            _ => {}
        }
    }

    /// Gives a connection as many of its route's waiters as it has room for.
    pub(super) fn fill(&mut self, entry: usize) {
        while self.has_room(entry)
            && let Some(call) = self.dequeue(self.entries[entry].route_id)
        {
            if let Some(task) = self.grant(entry, call) {
                task.wake_by_ref();
            }
        }
        self.set_available(entry, self.has_room(entry));
    }

    fn dequeue(&mut self, route_id: usize) -> Option<C> {
        let (_, (call, timer)) = self.routes[route_id].queue.pop_first()?;
        self.pending -= 1;
        if let Some(timer) = timer {
            timer.wake();
        }
        Some(call)
    }

    pub(super) fn withdraw(&mut self, WaiterId { route_id, number }: WaiterId) -> Option<C> {
        let (call, _) = self.routes.get_mut(route_id)?.queue.remove(&number)?;
        self.pending -= 1;
        self.prune(route_id);
        Some(call)
    }

    pub(super) fn open(&mut self, route_id: usize, call: C) -> ConnectPermit<R, C> {
        self.dialled += 1;
        self.routes[route_id].entries += 1;
        self.routes[route_id].dialling += 1;
        let entry = ConnectionEntry {
            route_id,
            selector: None,
            capacity: None,
            busy: 1,
            is_available: false,
            retired: false,
            inbox: VecDeque::new(),
            task: None,
        };
        let entry = ConnectionId(self.entries.insert(entry));
        ConnectPermit { entry, route: self.routes[route_id].route.clone(), call }
    }

    pub(super) fn permits(&mut self) -> Vec<ConnectPermit<R, C>> {
        let mut permits = Vec::new();
        while !self.is_full()
            && let Some((_, route_id)) = self.next_to_open()
            && let Some(call) = self.dequeue(route_id)
        {
            permits.push(self.open(route_id, call));
        }
        permits
    }

    fn oldest_waiter(&self, route_id: usize) -> Option<u64> {
        self.routes[route_id].queue.keys().next().copied()
    }

    /// Returns the waiter and route of the oldest call that only the total bound holds back.
    pub(super) fn next_to_open(&self) -> Option<(u64, usize)> {
        if self.pending == 0 {
            return None;
        }
        let routes = self
            .routes
            .iter()
            .map(|(route_id, _)| route_id)
            .filter(|&route_id| self.may_open(route_id));
        routes.filter_map(|route_id| Some((self.oldest_waiter(route_id)?, route_id))).min()
    }

    /// Whether a call for another route has waited longer than any for this connection's.
    pub(super) fn is_needed_by_another_route(&self, entry: usize) -> bool {
        let own = self.oldest_waiter(self.entries[entry].route_id).unwrap_or(u64::MAX);
        self.is_full()
            && self.entries[entry].busy == 0
            && self.next_to_open().is_some_and(|(waiter, _)| waiter < own)
    }

    pub(super) fn retire(&mut self, entry: usize) {
        self.set_available(entry, false);
        self.entries[entry].retired = true;
        if let Some(task) = &self.entries[entry].task {
            task.wake_by_ref();
        }
    }

    fn idle(&self) -> impl Iterator<Item = (usize, &ConnectionEntry<C>)> {
        self.entries.iter().filter(|(_, entry)| entry.is_available && entry.busy == 0)
    }

    pub(super) fn retire_idle(&mut self, chosen: impl Fn(&ConnectionEntry<C>) -> bool) {
        let entries: Vec<_> = self.idle().filter(|(_, it)| chosen(it)).map(|(id, _)| id).collect();
        for entry in entries {
            self.retire(entry);
        }
    }

    /// Returns whether there was an idle connection, which is now closing.
    pub(super) fn evict_one(&mut self) -> bool {
        let victim = self.idle().next().map(|(entry, _)| entry);
        if let Some(entry) = victim {
            self.retire(entry);
        }
        victim.is_some()
    }
}
