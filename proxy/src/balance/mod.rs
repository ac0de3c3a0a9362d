//! Chooses the upstream for a request, and waits until it has a worker free.

pub(crate) mod backend;
pub(crate) mod changes;
pub(crate) mod health;
pub(crate) mod inherited_slot;
mod probe;
pub(crate) mod slot;
pub(crate) mod sticky;
pub(crate) mod upstream;

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use changes::Listener;
use cofferdam_connector::reactor::{now, sleep};
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::{RequestState, poll_waiter};
use cofferdam_pool::admission::{Entry, Place, Settings};
use futures_lite::FutureExt;
use slot::{Slot, SlotWaiter};
use upstream::STALL;

use crate::pool::{PoolUpstream, PoolUpstreams};

/// For each `STALL` that an upstream has been silent, up to two, it counts as having this many more
/// requests. It is not passed over altogether: one slow request on a quiet upstream looks the same.
const STALL_HANDICAP: usize = 8;

/// How a request failed at an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It took the request and gave no answer. Its own clients stay, since it has their sessions.
    Silent,
    Unreachable,
}

impl Failure {
    /// How long the pool then passes the upstream over, unless it is heard from.
    fn cooldown(self) -> Duration {
        Duration::from_secs(if self == Self::Silent { 4 } else { 10 })
    }
}

/// A request goes to an upstream of the first rank that has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Working,
    Backup,
    Silent,
    Down,
}

/// Why a request gets no upstream.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unavailable {
    /// Every upstream has been tried, or is drained.
    NoneLeft,
    /// The client's own upstream has stopped answering, and has all the places that it may.
    Stalled,
    Refused(Refusal),
}

/// What a request asks of the balancer.
pub(crate) struct Criteria<'a> {
    /// The upstream that has the client's session.
    pub(crate) home: Option<usize>,
    pub(crate) tried: &'a [usize],
    pub(crate) request: &'a RequestState,
}

impl PoolUpstreams {
    /// Makes a client that is tied to `home` wait, before it takes a place in the pool, while that
    /// upstream has its part of the places. A frozen upstream's clients could otherwise take all.
    pub(crate) async fn wait_for_share(&self, home: usize) -> Result<Place, Refusal> {
        let (member, pool) = (&self.members[home], self.settings());
        let settings = Settings::new(self.most_places(member, pool.max));
        let places = &member.share.places;
        places.configure(settings.queue(pool.max_queue).max_wait(Duration::MAX), now());
        let mut waiter = match places.enter(0, now())? {
            Entry::Admitted(place) => return Ok(place),
            Entry::Queued(waiter) => waiter,
        };
        let mut ranks = Listener::default();
        poll_fn(|cx| {
            ranks.listen_to(&changes::RANKS, cx);
            // Once the upstream is down the client goes elsewhere, and need not wait for it.
            if !self.keeps_clients(home) {
                return Poll::Ready(Ok(places.occupy(0, now())));
            }
            poll_waiter(&mut waiter, cx)
        })
        .await
    }

    /// Returns how many of the pool's `max` places one upstream may have.
    fn most_places(&self, member: &PoolUpstream, max: usize) -> usize {
        let workers = member.backend.state.workers();
        let all_workers = self.members.iter().map(|it| it.backend.state.workers());
        if all_workers.sum::<Option<usize>>().is_some_and(|all| all <= max) {
            return workers.unwrap_or(max);
        }
        let others = self.members.iter().filter(|it| !std::ptr::eq(*it, member));
        let rivals = others.clone().filter(|it| it.rank() != Rank::Down).count();
        if rivals == 0 {
            return usize::MAX;
        }
        // Beyond an equal part it borrows, but only while it answers and a quarter stays free.
        let mut most = max / (rivals + 1);
        if !member.backend.state.is_stalled() {
            let taken: usize = others.map(|it| it.share.places.stats().running).sum();
            most = most.max(max.saturating_sub(taken + max.div_ceil(4)));
        }
        most.clamp(1, workers.unwrap_or(usize::MAX))
    }

    pub(crate) fn keeps_clients(&self, home: usize) -> bool {
        self.members[home].rank() != Rank::Down
    }

    /// Takes a worker of the best upstream that has one, or else of the first that frees one.
    pub(crate) async fn take_slot(
        &self,
        criteria: Criteria<'_>,
    ) -> Result<(usize, Slot), Unavailable> {
        if let ([only], []) = (&self.members[..], criteria.tried)
            && !only.backend.state.drained.load(Relaxed)
            && let Some(slot) = only.try_take(criteria.request)
        {
            return Ok((0, slot));
        }
        let began = now();
        let mut waiters = Vec::new();
        let (mut ranks, mut room) = (Listener::default(), Listener::default());
        poll_fn(|cx| {
            ranks.listen_to(&changes::RANKS, cx);
            if criteria.home.is_some_and(|home| self.members[home].backend.state.is_stalled()) {
                room.listen_to(&changes::ROOM, cx);
            }
            let outcome = self.poll_slot(&criteria, began, &mut waiters, cx);
            if outcome.is_pending()
                && let Some(left) = self.until_next_change(began)
            {
                _ = sleep(left).poll(cx);
            }
            outcome
        })
        .await
    }

    /// Returns how soon time alone can change the choice: by a stall, or by the end of a cooldown.
    fn until_next_change(&self, waiting_since: Instant) -> Option<Duration> {
        let of_member = |member: &PoolUpstream| {
            let cooldown = member.last_failure.lock().map(|(it, at)| at + it.cooldown() - now());
            [STALL.saturating_sub(member.backend.state.silence()), cooldown.unwrap_or_default()]
        };
        let times = self.members.iter().flat_map(of_member).chain([waiting_since + STALL - now()]);
        times.filter(|left| self.members.len() > 1 && !left.is_zero()).min()
    }

    fn poll_slot(
        &self,
        criteria: &Criteria<'_>,
        began: Instant,
        waiters: &mut Vec<(usize, Result<SlotWaiter, Refusal>)>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(usize, Slot), Unavailable>> {
        let home =
            criteria.home.filter(|it| !criteria.tried.contains(it) && self.keeps_clients(*it));
        let candidates = home.map_or_else(|| self.candidates(criteria.tried, began), |it| vec![it]);
        waiters.retain(|(index, _)| candidates.contains(index));
        let new: Vec<_> =
            candidates.into_iter().filter(|new| waiters.iter().all(|it| it.0 != *new)).collect();
        for &index in &new {
            if let Some(slot) = self.members[index].try_take(criteria.request) {
                return Poll::Ready(Ok(self.chosen(index, slot, home)));
            }
        }
        waiters.extend(
            new.into_iter().map(|index| (index, self.members[index].enqueue(criteria.request))),
        );
        for (index, waiter) in waiters.iter_mut() {
            match waiter.as_mut().map(|waiter| waiter.poll(cx)) {
                Ok(Poll::Ready(Ok(slot))) => {
                    return Poll::Ready(Ok(self.chosen(*index, slot, home)));
                }
                Ok(Poll::Ready(Err(refusal))) => *waiter = Err(refusal),
                Ok(Poll::Pending) | Err(_) => {}
            }
        }
        if waiters.iter().all(|(_, waiter)| waiter.is_err()) {
            let refusal = waiters.pop().and_then(|(_, waiter)| waiter.err());
            return Poll::Ready(Err(refusal.map_or(Unavailable::NoneLeft, Unavailable::Refused)));
        }
        if home.is_some_and(|home| now() >= began + STALL && self.hinders_others(home)) {
            return Poll::Ready(Err(Unavailable::Stalled));
        }
        Poll::Pending
    }

    fn chosen(&self, index: usize, slot: Slot, home: Option<usize>) -> (usize, Slot) {
        if home.is_none() {
            self.next.store(index + 1, Relaxed);
        }
        (index, slot)
    }

    /// Returns whether a request that waits for `home` holds a place that another upstream could use.
    fn hinders_others(&self, home: usize) -> bool {
        let has_room = |it: &PoolUpstream| it.rank() <= Rank::Backup && !it.backend.state.is_full();
        self.members[home].backend.state.is_stalled() && self.members.iter().any(has_room)
    }

    /// Returns the upstreams for a client that is tied to none, the best first.
    fn candidates(&self, tried: &[usize], waiting_since: Instant) -> Vec<usize> {
        let state = |index: usize| &self.members[index].backend.state;
        let next = self.next.load(Relaxed);
        let in_turn = (next..self.members.len()).chain(0..next);
        let open = in_turn.filter(|it| !tried.contains(it) && !state(*it).drained.load(Relaxed));
        let mut ranked: Vec<_> =
            open.map(|index| (index, self.rank_for_new_clients(index))).collect();
        let best = ranked.iter().map(|(_, rank)| *rank).min();
        ranked.retain(|(_, rank)| Some(*rank) == best);
        let mut candidates: Vec<_> = ranked.into_iter().map(|(index, _)| index).collect();
        // A short wait for an upstream that answers is better than a free worker that may be frozen.
        if now() < waiting_since + STALL && candidates.iter().any(|it| !state(*it).is_stalled()) {
            candidates.retain(|it| !state(*it).is_stalled() || state(*it).workers().is_none());
        }
        candidates.sort_by_cached_key(|&index| {
            let stalls = state(index).silence().div_duration_f32(STALL) as usize;
            state(index).outstanding() + stalls.min(2) * STALL_HANDICAP
        });
        candidates
    }

    /// An upstream that has stalled with all the places that it may have gives way to a backup.
    fn rank_for_new_clients(&self, index: usize) -> Rank {
        let member = &self.members[index];
        let is_stuck = member.backend.state.is_stalled()
            && self.members.iter().any(|it| it.backend.is_backup)
            && member.share.places.stats().running >= self.most_places(member, self.settings().max);
        if is_stuck { member.rank().max(Rank::Silent) } else { member.rank() }
    }
}

impl PoolUpstream {
    fn rank(&self) -> Rank {
        let is_current = |(failure, at): &(Failure, Instant)| {
            now() < *at + failure.cooldown() && !self.backend.state.was_heard_after(*at)
        };
        match self.last_failure.lock().filter(is_current) {
            _ if self.backend.fails_checks.load(Relaxed) => Rank::Down,
            _ if self.backend.state.removed.load(Relaxed) => Rank::Down,
            Some((Failure::Unreachable, _)) => Rank::Down,
            Some((Failure::Silent, _)) => Rank::Silent,
            None if self.backend.is_backup => Rank::Backup,
            None => Rank::Working,
        }
    }

    fn try_take(&self, request: &RequestState) -> Option<Slot> {
        Slot::try_take(&self.backend.state, &self.share, request)
    }

    fn enqueue(&self, request: &RequestState) -> Result<SlotWaiter, Refusal> {
        SlotWaiter::new(&self.backend.state, &self.share, request)
    }
}
