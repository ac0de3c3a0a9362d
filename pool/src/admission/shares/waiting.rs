//! The queue for a resource. It has a line for each route of each member, so that the waiters of a
//! large holder keep nobody else waiting.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Bound::{Excluded, Unbounded};
use std::task::Waker;

use super::Holder;
use super::accounts::Accounts;

/// Names one waiter. Numbers rise with time, so these sort by line and then oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    member: usize,
    route: u64,
    number: u64,
}

pub(super) struct Waiter {
    pub(super) holder: Holder,
    pub(super) units: usize,
    pub(super) waker: Waker,
}

/// A waiter that is missing here has been given its units.
#[derive(Default)]
pub(super) struct Waiters {
    last_number: u64,
    pub(super) waiting: BTreeMap<Turn, Waiter>,
}

impl Waiters {
    pub(super) fn push(&mut self, member: usize, waiter: Waiter) -> Turn {
        self.last_number += 1;
        let turn = Turn { member, route: waiter.holder.route, number: self.last_number };
        self.waiting.insert(turn, waiter);
        turn
    }

    /// Gives units to the waiters that fit, oldest first, and returns the wakers to call.
    pub(super) fn serve(&mut self, accounts: &mut Accounts) -> Vec<Waker> {
        let mut wakers = Vec::new();
        while accounts.used() < accounts.limit()
            && let Some(turn) = self.oldest_that_fits(accounts)
            && let Some(Waiter { holder, units, waker }) = self.waiting.remove(&turn)
        {
            accounts.add(turn.member, holder, units);
            wakers.push(waker);
        }
        wakers
    }

    fn oldest_that_fits(&self, accounts: &Accounts) -> Option<Turn> {
        let heads = successors(self.waiting.first_key_value(), |&(turn, _)| {
            self.waiting.range((Excluded(Turn { number: u64::MAX, ..*turn }), Unbounded)).next()
        });
        let fitting = heads.filter(|(turn, it)| accounts.fits(turn.member, it.holder, it.units));
        fitting.map(|(turn, _)| *turn).min_by_key(|turn| turn.number)
    }
}
