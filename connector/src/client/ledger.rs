//! The pool's books: which connections exist, which have room, and which calls wait.
//!
//! A call is a value that is in exactly one place: a queue, a connection's inbox, or a task. It moves
//! only under the lock, so a grant and a withdrawal cannot both get it. Tests: `tests/loom.rs`.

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
pub(super) struct SeatId(usize);

#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    lane: usize,
    number: u64,
}

/// Leave to make a connection, with the call that it is for.
pub(super) struct Opening<R, C> {
    pub(super) seat: SeatId,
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
struct Seat<C> {
    lane: usize,
    selector: Option<usize>,
    /// Calls that it can carry at once. `None` until it is connected.
    capacity: Option<usize>,
    /// Calls that it carries, with those in `inbox`.
    busy: usize,
    /// Whether it is among its lane's `spare`.
    listed: bool,
    retired: bool,
    inbox: VecDeque<C>,
    task: Option<Waker>,
}

/// One route.
struct Lane<R, C> {
    route: R,
    seats: usize,
    dialling: usize,
    /// Seats with room, the last used last, so that a surplus stays idle and expires.
    spare: Vec<usize>,
    /// By ticket number, each with the task that times it.
    queue: BTreeMap<u64, (C, Option<Waker>)>,
}

struct Books<R, C> {
    bounds: Bounds,
    seats: Slab<Seat<C>>,
    lanes: Slab<Lane<R, C>>,
    lane_of: HashMap<R, usize>,
    pending: usize,
    tickets: u64,
    dialled: u64,
    closing: bool,
}

pub(super) struct Ledger<R, C>(Mutex<Books<R, C>>);

impl<R: Clone + Eq + Hash, C> Ledger<R, C> {
    pub(super) fn new(bounds: Bounds) -> Self {
        let (seats, lanes, lane_of) = Default::default();
        let (pending, tickets, dialled, closing) = Default::default();
        Self(Mutex::new(Books {
            bounds,
            seats,
            lanes,
            lane_of,
            pending,
            tickets,
            dialled,
            closing,
        }))
    }

    /// Finds `call` a place. A caller on a `selector` gets a connection there, if the bounds allow.
    pub(super) fn admit(&self, route: R, call: C, selector: Option<usize>) -> Admission<R, C> {
        let mut books = self.0.lock();
        let lane = books.lane(route);
        let may_open = books.may_open(lane) && !books.is_full();
        if let Some(seat) = books.choose_spare(lane, selector, may_open) {
            let task = books.grant(seat, call).cloned();
            drop(books);
            task.into_iter().for_each(Waker::wake);
            return Admission::Granted;
        }
        if may_open {
            return Admission::Open(books.open(lane, call));
        }
        let makes_room = books.may_open(lane) && books.evict_one();
        if books.pending >= books.bounds.waiters && !makes_room {
            books.prune(lane);
            return Admission::Refused(call);
        }
        books.tickets += 1;
        books.pending += 1;
        let number = books.tickets;
        books.lanes[lane].queue.insert(number, (call, None));
        Admission::Queued(Ticket { lane, number })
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
        let mut books = self.0.lock();
        let lane = books.lanes.get_mut(ticket.lane);
        let Some((call, timer)) = lane.and_then(|lane| lane.queue.get_mut(&ticket.number)) else {
            return Poll::Ready(None);
        };
        *timer = Some(cx.waker().clone());
        give_up(call).map(|reason| Some((books.withdraw(ticket)?, reason)))
    }

    pub(super) fn withdraw(&self, ticket: Ticket) -> Option<C> {
        self.0.lock().withdraw(ticket)
    }

    /// Records that a connection on `selector` can carry `capacity` calls at once.
    pub(super) fn offer(
        &self,
        SeatId(seat): SeatId,
        capacity: usize,
        selector: Option<usize>,
    ) -> Vec<Opening<R, C>> {
        let mut books = self.0.lock();
        let lane = books.seats[seat].lane;
        books.seats[seat].selector = selector;
        if books.seats[seat].capacity.replace(capacity).is_none() {
            books.lanes[lane].dialling -= 1;
        }
        books.fill(seat);
        if books.bounds.dial_singly && books.is_full() && books.next_to_open().is_some() {
            books.evict_one();
        }
        books.openings()
    }

    /// Ready with a connection's next call, or with `None` once it will get no more.
    pub(super) fn poll_next(&self, SeatId(seat): SeatId, cx: &Context<'_>) -> Poll<Option<C>> {
        let seat = &mut self.0.lock().seats[seat];
        if !seat.inbox.is_empty() || seat.retired {
            return Poll::Ready(seat.inbox.pop_front());
        }
        seat.task.get_or_insert_with(|| cx.waker().clone());
        Poll::Pending
    }

    /// Records the end of one of a connection's calls.
    pub(super) fn release(&self, SeatId(seat): SeatId, reusable: bool) {
        let mut books = self.0.lock();
        books.seats[seat].busy -= 1;
        if !reusable || books.owes_its_place(seat) {
            books.retire(seat);
        }
        books.fill(seat);
        if books.closing && books.seats[seat].busy == 0 {
            books.retire(seat);
        }
    }

    /// Gives a connection no more calls.
    pub(super) fn retire(&self, SeatId(seat): SeatId) {
        self.0.lock().retire(seat);
    }

    /// Retires the idle connections on the route of `seat`.
    pub(super) fn retire_idle_beside(&self, SeatId(seat): SeatId) {
        let mut books = self.0.lock();
        let lane = books.seats[seat].lane;
        books.retire_idle(|seat| seat.lane == lane);
    }

    /// Forgets a connection. Returns the calls that it never took, and who may use its place.
    pub(super) fn remove(&self, SeatId(seat): SeatId) -> (VecDeque<C>, Vec<Opening<R, C>>) {
        let mut books = self.0.lock();
        books.set_listed(seat, false);
        let Seat { lane, capacity, inbox, .. } = books.seats.remove(seat);
        books.lanes[lane].seats -= 1;
        books.lanes[lane].dialling -= usize::from(capacity.is_none());
        books.prune(lane);
        (inbox, books.openings())
    }

    /// From now on, no connection stays idle.
    pub(super) fn close(&self) {
        let mut books = self.0.lock();
        books.closing = true;
        books.retire_idle(|_| true);
    }

    pub(super) fn stats(&self) -> PoolStats {
        let books = self.0.lock();
        let leased = books.seats.iter().filter(|(_, seat)| seat.busy > 0).count();
        let idle = books.seats.len() - leased;
        PoolStats { leased, idle, pending: books.pending, dialled: books.dialled }
    }
}

impl<R: Clone + Eq + Hash, C> Books<R, C> {
    fn lane(&mut self, route: R) -> usize {
        *self.lane_of.entry(route).or_insert_with_key(|route| {
            let (spare, queue) = Default::default();
            self.lanes.insert(Lane { route: route.clone(), seats: 0, dialling: 0, spare, queue })
        })
    }

    fn prune(&mut self, lane: usize) {
        if self.lanes[lane].seats == 0 && self.lanes[lane].queue.is_empty() {
            self.lane_of.remove(&self.lanes.remove(lane).route);
        }
    }

    fn is_full(&self) -> bool {
        self.seats.len() >= self.bounds.total
    }

    /// Whether the route's own bounds allow another connection.
    fn may_open(&self, lane: usize) -> bool {
        let Lane { seats, dialling, .. } = self.lanes[lane];
        seats < self.bounds.per_route && !(self.bounds.dial_singly && dialling > 0)
    }

    fn choose_spare(&self, lane: usize, selector: Option<usize>, may_open: bool) -> Option<usize> {
        let spare = &self.lanes[lane].spare;
        let suits = |seat: &Seat<C>| {
            selector.is_none() || seat.selector == selector || seat.capacity > Some(1)
        };
        let near = spare.iter().rfind(|&&seat| suits(&self.seats[seat]));
        near.or(spare.last().filter(|_| !may_open)).copied()
    }

    /// Returns the task to wake.
    fn grant(&mut self, seat: usize, call: C) -> Option<&Waker> {
        self.seats[seat].busy += 1;
        self.seats[seat].inbox.push_back(call);
        self.set_listed(seat, self.has_room(seat));
        self.seats[seat].task.as_ref()
    }

    fn has_room(&self, seat: usize) -> bool {
        let seat = &self.seats[seat];
        !seat.retired && Some(seat.busy) < seat.capacity
    }

    fn set_listed(&mut self, id: usize, listed: bool) {
        let seat = &mut self.seats[id];
        let spare = &mut self.lanes[seat.lane].spare;
        match (std::mem::replace(&mut seat.listed, listed), listed) {
            (false, true) => spare.push(id),
            (true, false) => {
                spare.remove(spare.iter().rposition(|&it| it == id).expect("it is listed"));
            }
            _ => {}
        }
    }

    /// Gives a connection as many of its route's waiters as it has room for.
    fn fill(&mut self, seat: usize) {
        while self.has_room(seat)
            && let Some(call) = self.dequeue(self.seats[seat].lane)
        {
            self.grant(seat, call).into_iter().for_each(Waker::wake_by_ref);
        }
        self.set_listed(seat, self.has_room(seat));
    }

    fn dequeue(&mut self, lane: usize) -> Option<C> {
        let (_, (call, timer)) = self.lanes[lane].queue.pop_first()?;
        self.pending -= 1;
        timer.into_iter().for_each(Waker::wake);
        Some(call)
    }

    fn withdraw(&mut self, Ticket { lane, number }: Ticket) -> Option<C> {
        let (call, _) = self.lanes.get_mut(lane)?.queue.remove(&number)?;
        self.pending -= 1;
        self.prune(lane);
        Some(call)
    }

    fn open(&mut self, lane: usize, call: C) -> Opening<R, C> {
        self.dialled += 1;
        self.lanes[lane].seats += 1;
        self.lanes[lane].dialling += 1;
        let (selector, capacity, listed, retired, inbox, task) = Default::default();
        let seat = Seat { lane, selector, capacity, busy: 1, listed, retired, inbox, task };
        let seat = SeatId(self.seats.insert(seat));
        Opening { seat, route: self.lanes[lane].route.clone(), call }
    }

    fn openings(&mut self) -> Vec<Opening<R, C>> {
        let mut openings = Vec::new();
        while !self.is_full()
            && let Some((_, lane)) = self.next_to_open()
            && let Some(call) = self.dequeue(lane)
        {
            openings.push(self.open(lane, call));
        }
        openings
    }

    fn first_ticket(&self, lane: usize) -> Option<u64> {
        self.lanes[lane].queue.keys().next().copied()
    }

    /// Returns the ticket and lane of the oldest call that only the total bound holds back.
    fn next_to_open(&self) -> Option<(u64, usize)> {
        if self.pending == 0 {
            return None;
        }
        let lanes = self.lanes.iter().map(|(lane, _)| lane).filter(|&lane| self.may_open(lane));
        lanes.filter_map(|lane| Some((self.first_ticket(lane)?, lane))).min()
    }

    /// Whether a call for another route has waited for this connection's place longer than its own.
    fn owes_its_place(&self, seat: usize) -> bool {
        let own = self.first_ticket(self.seats[seat].lane).unwrap_or(u64::MAX);
        self.is_full()
            && self.seats[seat].busy == 0
            && self.next_to_open().is_some_and(|(ticket, _)| ticket < own)
    }

    fn retire(&mut self, seat: usize) {
        self.set_listed(seat, false);
        self.seats[seat].retired = true;
        self.seats[seat].task.iter().for_each(Waker::wake_by_ref);
    }

    fn idle(&self) -> impl Iterator<Item = (usize, &Seat<C>)> {
        self.seats.iter().filter(|(_, seat)| seat.listed && seat.busy == 0)
    }

    fn retire_idle(&mut self, chosen: impl Fn(&Seat<C>) -> bool) {
        let seats: Vec<_> = self.idle().filter(|(_, it)| chosen(it)).map(|(id, _)| id).collect();
        seats.into_iter().for_each(|seat| self.retire(seat));
    }

    /// Returns whether there was an idle connection, whose place will now come free.
    fn evict_one(&mut self) -> bool {
        let victim = self.idle().next().map(|(seat, _)| seat);
        victim.map(|seat| self.retire(seat)).is_some()
    }
}
