//! The steps that the pool takes under its lock.

use std::hash::Hash;
use std::task::Waker;

use super::{ConnectionEntry, ConnectionId, Opening, PoolState, RouteEntry, Ticket};

impl<R: Clone + Eq + Hash, C> PoolState<R, C> {
    pub(super) fn route_id(&mut self, route: R) -> usize {
        *self.ids_by_route.entry(route).or_insert_with_key(|route| {
            let (spare, queue) = Default::default();
            self.routes.insert(RouteEntry {
                route: route.clone(),
                entries: 0,
                dialling: 0,
                spare,
                queue,
            })
        })
    }

    pub(super) fn prune(&mut self, route_id: usize) {
        if self.routes[route_id].entries == 0 && self.routes[route_id].queue.is_empty() {
            self.ids_by_route.remove(&self.routes.remove(route_id).route);
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= self.bounds.total
    }

    /// Whether the route's own bounds allow another connection.
    pub(super) fn may_open(&self, route_id: usize) -> bool {
        let RouteEntry { entries, dialling, .. } = self.routes[route_id];
        entries < self.bounds.per_route && !(self.bounds.dial_singly && dialling > 0)
    }

    pub(super) fn choose_spare(
        &self,
        route_id: usize,
        selector: Option<usize>,
        may_open: bool,
    ) -> Option<usize> {
        let spare = &self.routes[route_id].spare;
        let suits = |entry: &ConnectionEntry<C>| {
            selector.is_none() || entry.selector == selector || entry.capacity > Some(1)
        };
        let near = spare.iter().rfind(|&&entry| suits(&self.entries[entry]));
        near.or(spare.last().filter(|_| !may_open)).copied()
    }

    /// Returns the task to wake.
    pub(super) fn grant(&mut self, entry: usize, call: C) -> Option<&Waker> {
        self.entries[entry].busy += 1;
        self.entries[entry].inbox.push_back(call);
        self.set_listed(entry, self.has_room(entry));
        self.entries[entry].task.as_ref()
    }

    fn has_room(&self, entry: usize) -> bool {
        let entry = &self.entries[entry];
        !entry.retired && Some(entry.busy) < entry.capacity
    }

    pub(super) fn set_listed(&mut self, id: usize, listed: bool) {
        let entry = &mut self.entries[id];
        let spare = &mut self.routes[entry.route_id].spare;
        match (std::mem::replace(&mut entry.listed, listed), listed) {
            (false, true) => spare.push(id),
            (true, false) => {
                spare.remove(spare.iter().rposition(|&it| it == id).expect("it is listed"));
            }
            _ => {}
        }
    }

    /// Gives a connection as many of its route's waiters as it has room for.
    pub(super) fn fill(&mut self, entry: usize) {
        while self.has_room(entry)
            && let Some(call) = self.dequeue(self.entries[entry].route_id)
        {
            self.grant(entry, call).into_iter().for_each(Waker::wake_by_ref);
        }
        self.set_listed(entry, self.has_room(entry));
    }

    fn dequeue(&mut self, route_id: usize) -> Option<C> {
        let (_, (call, timer)) = self.routes[route_id].queue.pop_first()?;
        self.pending -= 1;
        timer.into_iter().for_each(Waker::wake);
        Some(call)
    }

    pub(super) fn withdraw(&mut self, Ticket { route_id, number }: Ticket) -> Option<C> {
        let (call, _) = self.routes.get_mut(route_id)?.queue.remove(&number)?;
        self.pending -= 1;
        self.prune(route_id);
        Some(call)
    }

    pub(super) fn open(&mut self, route_id: usize, call: C) -> Opening<R, C> {
        self.dialled += 1;
        self.routes[route_id].entries += 1;
        self.routes[route_id].dialling += 1;
        let (selector, capacity, listed, retired, inbox, task) = Default::default();
        let entry =
            ConnectionEntry { route_id, selector, capacity, busy: 1, listed, retired, inbox, task };
        let entry = ConnectionId(self.entries.insert(entry));
        Opening { entry, route: self.routes[route_id].route.clone(), call }
    }

    pub(super) fn openings(&mut self) -> Vec<Opening<R, C>> {
        let mut openings = Vec::new();
        while !self.is_full()
            && let Some((_, route_id)) = self.next_to_open()
            && let Some(call) = self.dequeue(route_id)
        {
            openings.push(self.open(route_id, call));
        }
        openings
    }

    fn first_ticket(&self, route_id: usize) -> Option<u64> {
        self.routes[route_id].queue.keys().next().copied()
    }

    /// Returns the ticket and route of the oldest call that only the total bound holds back.
    pub(super) fn next_to_open(&self) -> Option<(u64, usize)> {
        if self.pending == 0 {
            return None;
        }
        let routes = self
            .routes
            .iter()
            .map(|(route_id, _)| route_id)
            .filter(|&route_id| self.may_open(route_id));
        routes.filter_map(|route_id| Some((self.first_ticket(route_id)?, route_id))).min()
    }

    /// Whether a call for another route has waited longer than any for this connection's.
    pub(super) fn is_needed_by_another_route(&self, entry: usize) -> bool {
        let own = self.first_ticket(self.entries[entry].route_id).unwrap_or(u64::MAX);
        self.is_full()
            && self.entries[entry].busy == 0
            && self.next_to_open().is_some_and(|(ticket, _)| ticket < own)
    }

    pub(super) fn retire(&mut self, entry: usize) {
        self.set_listed(entry, false);
        self.entries[entry].retired = true;
        self.entries[entry].task.iter().for_each(Waker::wake_by_ref);
    }

    fn idle(&self) -> impl Iterator<Item = (usize, &ConnectionEntry<C>)> {
        self.entries.iter().filter(|(_, entry)| entry.listed && entry.busy == 0)
    }

    pub(super) fn retire_idle(&mut self, chosen: impl Fn(&ConnectionEntry<C>) -> bool) {
        let entries: Vec<_> = self.idle().filter(|(_, it)| chosen(it)).map(|(id, _)| id).collect();
        entries.into_iter().for_each(|entry| self.retire(entry));
    }

    /// Returns whether there was an idle connection, which is now closing.
    pub(super) fn evict_one(&mut self) -> bool {
        let victim = self.idle().next().map(|(entry, _)| entry);
        victim.map(|entry| self.retire(entry)).is_some()
    }
}
