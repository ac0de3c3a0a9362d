//! What one holder has of a share, and the wait for more.

use std::mem;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use super::waiting::{Turn, Waiter};
use super::{Holder, Share, Shares};

/// Units of a [`Share`]. Dropping it passes them to the longest waiter that they are enough for.
#[derive(Debug)]
#[must_use = "dropping a lease gives its units back"]
pub struct Lease {
    share: Share,
    holder: Holder,
    /// Raised after the accounts and lowered before them, so it never gives back too much.
    units: AtomicUsize,
}

impl Lease {
    pub(super) fn new(share: Share, holder: Holder, units: usize) -> Self {
        Self { share, holder, units: AtomicUsize::new(units) }
    }

    /// What it holds.
    pub fn units(&self) -> usize {
        self.units.load(Relaxed)
    }

    /// Takes `units` more if they fit now.
    #[must_use]
    pub fn try_grow(&self, units: usize) -> bool {
        let member = &self.share.0;
        let fits = member.shares.update(|it| it.accounts.try_add(member.key, self.holder, units));
        if fits {
            self.units.fetch_add(units, Relaxed);
        }
        fits
    }

    /// Waits until it has `units` more. Dropping the future leaves the queue.
    pub fn grow(&self, units: usize) -> Grow<'_> {
        Grow { lease: self, units, turn: None }
    }

    /// Takes `units` more even above the limit, for something that is already in use.
    pub fn grow_anyway(&self, units: usize) {
        let member = &self.share.0;
        member.shares.update(|state| {
            state.accounts.reclaim_spares();
            state.accounts.add(member.key, self.holder, units);
        });
        self.units.fetch_add(units, Relaxed);
    }

    /// Gives back `units`, or all that it holds if that is less.
    pub fn shrink(&self, units: usize) {
        let (Ok(before) | Err(before)) =
            self.units.fetch_update(Relaxed, Relaxed, |held| Some(held.saturating_sub(units)));
        self.give_back(units.min(before));
    }

    fn give_back(&self, units: usize) {
        let member = &self.share.0;
        if units > 0 {
            member.shares.update(|state| state.accounts.remove(member.key, self.holder, units));
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let member = &self.share.0;
        if self.units() != 1 {
            self.give_back(self.units());
        } else if self.holder != Holder::default() || !member.spare.try_put() {
            member.shares.update(|state| {
                state.accounts.remove(member.key, self.holder, 1);
                if state.waiters.waiting.is_empty() {
                    state.accounts.keep_spare(member.key);
                }
            });
        }
    }
}

/// The future of [`Lease::grow`]. It has no deadline of its own.
#[derive(Debug)]
#[must_use = "it takes nothing until it is polled"]
pub struct Grow<'a> {
    lease: &'a Lease,
    /// What the lease is still to get.
    units: usize,
    turn: Option<Turn>,
}

impl Future for Grow<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let (lease, units) = (self.lease, self.units);
        let (member, holder) = (&lease.share.0, lease.holder);
        // Wakers are cloned and dropped outside the lock, because both may run any code.
        let mut waker = context.waker().clone();
        let mut state = member.shares.0.lock();
        if let Some(turn) = self.turn {
            if let Some(waiter) = state.waiters.waiting.get_mut(&turn) {
                mem::swap(&mut waiter.waker, &mut waker);
                return Poll::Pending;
            }
        } else if !state.accounts.try_add(member.key, holder, units) {
            self.turn = Some(state.waiters.push(member.key, Waiter { holder, units, waker }));
            return Poll::Pending;
        }
        (self.turn, self.units) = (None, 0);
        lease.units.fetch_add(units, Relaxed);
        Shares::serve_waiters(state);
        Poll::Ready(())
    }
}

impl Drop for Grow<'_> {
    /// Units that came too late go to the next waiter.
    fn drop(&mut self) {
        if let Some(turn) = self.turn
            && self.lease.share.0.shares.update(|it| it.waiters.waiting.remove(&turn)).is_none()
        {
            self.lease.give_back(self.units);
        }
    }
}
