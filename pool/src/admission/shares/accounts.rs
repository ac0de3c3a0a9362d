//! Who holds how much, and the rule that says whether more fits.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::Holder;
use super::spare::Spare;

/// One part in this many is reserved, and split among the members.
const RESERVED_PART: usize = 4;
/// With headroom, one part in this many is kept for members that hold next to nothing.
const HEADROOM_PART: usize = 8;
/// A holder leaves one unit free for each this many that its route and its client hold. One client
/// on one route then gets eight ninths, and either of the two alone sixteen seventeenths.
const HELD_PER_FREE_UNIT: usize = 16;
/// Spare units belong to no holder, so they may be only one part in this many where that matters.
const SPARE_PART: usize = 8;
/// No sum of a few amounts up to this overflows.
const LARGEST_LIMIT: usize = usize::MAX / 8;

#[derive(Default)]
pub(super) struct Accounts {
    limit: usize,
    used: usize,
    /// What is reserved for each member.
    reserve: usize,
    /// How many members hold less than that.
    unfilled: usize,
    pub(super) first_units: Option<usize>,
    pub(super) client_limit: Option<usize>,
    pub(super) members: Slab<Account>,
    has_spares: bool,
    has_had_holders: bool,
}

#[derive(Default)]
pub(super) struct Account {
    pub(super) held: usize,
    /// The part of `held` that no lease will give back.
    pub(super) unleased: usize,
    pub(super) given_back: usize,
    pub(super) spare: Arc<Spare>,
    by_route: Holdings,
    by_client: Holdings,
}

impl Accounts {
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    /// With the spare units.
    pub(super) fn used(&self) -> usize {
        self.used
    }

    pub(super) fn spare_units(&self) -> usize {
        self.members.iter().map(|(_, account)| account.spare.units()).sum()
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.reclaim_spares();
        self.limit = limit.min(LARGEST_LIMIT);
        self.divide_reserves();
    }

    pub(super) fn join(&mut self) -> usize {
        self.reclaim_spares();
        let member = self.members.insert(Account::default());
        self.divide_reserves();
        member
    }

    pub(super) fn leave(&mut self, member: usize) {
        self.used -= self.members.remove(member).held;
        self.divide_reserves();
    }

    fn divide_reserves(&mut self) {
        self.reserve = (self.limit / RESERVED_PART / self.members.len().max(1)).max(1);
        self.unfilled = self.members.iter().filter(|(_, it)| it.held < self.reserve).count();
    }

    pub(super) fn fits(&self, member: usize, holder: Holder, units: usize) -> bool {
        if units == 0 || units > self.limit {
            return units == 0;
        }
        let account = &self.members[member];
        let by_client = account.by_client.of(holder.client);
        let wanted = units + (account.by_route.of(holder.route) + by_client) / HELD_PER_FREE_UNIT;
        self.used + wanted + self.kept_for_others(account.held, wanted) <= self.limit
            && self.client_limit.is_none_or(|limit| by_client + units <= limit)
    }

    /// What a member that holds `held` must leave free for the other members, to take `wanted`.
    fn kept_for_others(&self, held: usize, wanted: usize) -> usize {
        let headroom = match self.first_units {
            Some(first_units) if held + wanted <= first_units.max(self.reserve / 4) => return 0,
            Some(_) if self.members.len() > 1 => self.limit / HEADROOM_PART,
            _ => 0,
        };
        if held + wanted <= self.reserve {
            return headroom;
        }
        let unfilled_others = self.unfilled - usize::from(held < self.reserve);
        headroom + (unfilled_others * self.reserve).min(self.limit.div_ceil(RESERVED_PART))
    }

    pub(super) fn try_add(&mut self, member: usize, holder: Holder, units: usize) -> bool {
        let fits = self.fits(member, holder, units)
            || self.reclaim_spares() && self.fits(member, holder, units);
        if fits {
            self.add(member, holder, units);
        }
        fits
    }

    pub(super) fn add(&mut self, member: usize, holder: Holder, units: usize) {
        self.has_had_holders |= holder != Holder::default();
        self.change(member, holder, |held| held + units);
    }

    /// Makes a unit that was just given back a spare one, while there is plenty. Nobody may wait.
    pub(super) fn keep_spare(&mut self, member: usize) {
        let is_undivided = self.members.len() == 1 && !self.has_had_holders;
        let most = if is_undivided { self.limit } else { self.limit / SPARE_PART };
        if self.used < most && self.client_limit.is_none() {
            self.change(member, Holder::default(), |held| held + 1);
            self.members[member].spare.open_and_put();
            self.has_spares = true;
        }
    }

    /// Makes the counts exact. Returns false if they were.
    pub(super) fn reclaim_spares(&mut self) -> bool {
        if !std::mem::take(&mut self.has_spares) {
            return false;
        }
        let spares = self.members.iter().map(|(member, account)| (member, account.spare.close()));
        for (member, units) in spares.collect::<Vec<_>>() {
            self.change(member, Holder::default(), |held| held - units);
        }
        true
    }

    pub(super) fn remove(&mut self, member: usize, holder: Holder, units: usize) {
        self.change(member, holder, |held| held - units);
        let given_back = &mut self.members[member].given_back;
        *given_back = given_back.wrapping_add(units);
    }

    pub(super) fn remove_unleased(&mut self, member: usize, units: usize) {
        let units = units.min(self.members[member].unleased);
        self.members[member].unleased -= units;
        self.remove(member, Holder::default(), units);
    }

    fn change(&mut self, member: usize, holder: Holder, change: impl Fn(usize) -> usize) {
        let account = &mut self.members[member];
        self.unfilled -= usize::from(account.held < self.reserve);
        (self.used, account.held) = (change(self.used), change(account.held));
        self.unfilled += usize::from(account.held < self.reserve);
        account.spare.set_counted(account.held);
        account.by_route.change(holder.route, &change);
        account.by_client.change(holder.client, &change);
    }
}

/// It has an entry only for those that hold something, so the limit bounds its size.
#[derive(Default)]
struct Holdings(HashMap<u64, usize>);

impl Holdings {
    fn of(&self, key: u64) -> usize {
        self.0.get(&key).copied().unwrap_or(0)
    }

    fn change(&mut self, key: u64, change: impl Fn(usize) -> usize) {
        if key == 0 {
            return;
        }
        let mut entry = match self.0.entry(key) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(0),
        };
        match change(*entry.get()) {
            0 => entry.remove(),
            held => entry.insert(held),
        };
    }
}
