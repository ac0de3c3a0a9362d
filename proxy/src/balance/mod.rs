//! Applies the [`choice`] of upstream to a request, and waits until a candidate has a worker free.

pub(crate) mod backend;
pub(crate) mod changes;
mod choice;
pub(crate) mod health;
pub(crate) mod inherited_slot;
pub(crate) mod outage;
mod probe;
pub(crate) mod slot;
pub(crate) mod sticky;
pub(crate) mod upstream;

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use changes::Listener;
use choice::{Choice, Facts};
pub(crate) use choice::{Criteria, Failure};
use cofferdam_connector::reactor::{now, sleep};
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::request::{RequestState, poll_waiter};
use cofferdam_pool::admission::{Entry, Place, Settings};
use futures_lite::FutureExt;
use slot::{Slot, SlotWaiter};

use crate::pool::{PoolUpstream, PoolUpstreams};

/// Why a request gets no upstream.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unavailable {
    /// Every upstream has been tried, or is drained.
    NoneLeft,
    /// The client's own upstream has stopped answering, and has all the places that it may.
    Stalled,
    Refused(Refusal),
}

impl PoolUpstreams {
    /// Makes a client that is tied to `home` wait, before it takes a place in the pool, while that
    /// upstream has its part of the places. A frozen upstream's clients could otherwise take all.
    pub(crate) async fn wait_for_share(&self, home: usize) -> Result<Place, Refusal> {
        let (member, pool) = (&self.members[home], self.settings());
        let settings = Settings::new(self.choice().most_places(home));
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
            if !member.facts().keeps_clients(now()) {
                return Poll::Ready(Ok(places.occupy(0, now())));
            }
            poll_waiter(&mut waiter, cx)
        })
        .await
    }

    /// Takes a worker of the best upstream that has one, or else of the first that frees one.
    pub(crate) async fn take_slot(
        &self,
        criteria: Criteria<'_>,
        request: &RequestState,
    ) -> Result<(usize, Slot), Unavailable> {
        if let ([only], []) = (&self.members[..], criteria.tried)
            && !only.backend.state.drained.load(Relaxed)
            && let Some(slot) = only.try_take(request)
        {
            return Ok((0, slot));
        }
        let mut waiters = Vec::new();
        let (mut ranks, mut room) = (Listener::default(), Listener::default());
        poll_fn(|cx| {
            ranks.listen_to(&changes::RANKS, cx);
            if criteria.home.is_some_and(|home| self.members[home].backend.state.is_stalled()) {
                room.listen_to(&changes::ROOM, cx);
            }
            let choice = self.choice();
            match self.poll_candidates(choice.candidates(&criteria), request, &mut waiters, cx)? {
                Poll::Ready((index, slot)) => {
                    if choice.home(&criteria).is_none() {
                        self.next.store(index + 1, Relaxed);
                    }
                    Poll::Ready(Ok((index, slot)))
                }
                Poll::Pending if choice.hinders_others(&criteria) => {
                    Poll::Ready(Err(Unavailable::Stalled))
                }
                Poll::Pending => {
                    if let Some(left) = choice.until_next_change(&criteria) {
                        _ = sleep(left).poll(cx);
                    }
                    Poll::Pending
                }
            }
        })
        .await
    }

    fn choice(&self) -> Choice {
        Choice {
            now: now(),
            upstreams: self.members.iter().map(PoolUpstream::facts).collect(),
            max: self.settings().max,
            next: self.next.load(Relaxed),
        }
    }

    /// Keeps the request in the queue of each candidate, and of no other upstream.
    fn poll_candidates(
        &self,
        mut candidates: Vec<usize>,
        request: &RequestState,
        waiters: &mut Vec<(usize, Result<SlotWaiter, Refusal>)>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(usize, Slot), Unavailable>> {
        waiters.retain(|(index, _)| candidates.contains(index));
        candidates.retain(|new| waiters.iter().all(|(index, _)| index != new));
        for &index in &candidates {
            if let Some(slot) = self.members[index].try_take(request) {
                return Poll::Ready(Ok((index, slot)));
            }
        }
        waiters.extend(candidates.into_iter().map(|it| (it, self.members[it].enqueue(request))));
        for (index, waiter) in waiters.iter_mut() {
            match waiter.as_mut().map(|waiter| waiter.poll(cx)) {
                Ok(Poll::Ready(Ok(slot))) => return Poll::Ready(Ok((*index, slot))),
                Ok(Poll::Ready(Err(refusal))) => *waiter = Err(refusal),
                Ok(Poll::Pending) | Err(_) => {}
            }
        }
        if waiters.iter().all(|(_, waiter)| waiter.is_err()) {
            let refusal = waiters.pop().and_then(|(_, waiter)| waiter.err());
            return Poll::Ready(Err(refusal.map_or(Unavailable::NoneLeft, Unavailable::Refused)));
        }
        Poll::Pending
    }
}

impl PoolUpstream {
    /// Has the pool pass it over for a while.
    pub(crate) fn record_failure(&self, failure: Failure) {
        let mut facts = self.facts();
        let before = facts.rank(now());
        facts.failure = Some((failure, now()));
        *self.last_failure.lock() = facts.failure;
        self.backend.state.is_unreachable.store(failure == Failure::Unreachable, Relaxed);
        // In an outage every request fails, and each would otherwise wake every waiter.
        if facts.rank(now()) != before {
            changes::announce();
        }
    }

    fn facts(&self) -> Facts {
        let (backend, state) = (&self.backend, &self.backend.state);
        let last_failure = *self.last_failure.lock();
        Facts {
            is_backup: backend.is_backup,
            is_drained: state.drained.load(Relaxed),
            is_out: backend.fails_checks.load(Relaxed) || state.removed.load(Relaxed),
            failure: last_failure.filter(|(_, at)| !state.was_heard_after(*at)),
            silence: state.silence(),
            workers: state.workers(),
            outstanding: state.outstanding(),
            places: self.share.places.stats().running,
        }
    }

    fn try_take(&self, request: &RequestState) -> Option<Slot> {
        Slot::try_take(&self.backend.state, &self.share, request)
    }

    fn enqueue(&self, request: &RequestState) -> Result<SlotWaiter, Refusal> {
        SlotWaiter::new(&self.backend.state, &self.share, request)
    }
}
