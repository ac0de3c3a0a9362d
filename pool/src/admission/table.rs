//! The routes of one pool, with running totals over them.

use std::collections::HashMap;
use std::ops::{Index, IndexMut, Range};

use super::route::Route;
use super::rule::Demand;

/// The index of the route that requests share if fences are off, or if the table is full.
pub(super) const SHARED: usize = 0;

const MAX_ROUTES: usize = 8192;

/// The tower layer looks a route up for requests that cost only microseconds.
#[cfg(feature = "tower")]
type HashState = foldhash::fast::RandomState;
#[cfg(not(feature = "tower"))]
type HashState = std::hash::RandomState;

pub(super) struct RouteTable {
    entries: Vec<Entry>,
    by_number: HashMap<u64, usize, HashState>,
    vacant: Vec<usize>,
    total: Demand,
}

#[derive(Default)]
struct Entry {
    route: Route,
    /// What the route has added to the total.
    counted: Demand,
}

impl RouteTable {
    pub(super) fn new() -> Self {
        Self {
            entries: vec![Entry::default()],
            by_number: HashMap::default(),
            vacant: Vec::new(),
            total: Demand::default(),
        }
    }

    pub(super) fn find(&self, number: u64) -> Option<usize> {
        self.by_number.get(&number).copied()
    }

    pub(super) fn find_or_add(&mut self, number: u64, now: f64) -> usize {
        if let Some(index) = self.find(number) {
            return index;
        }
        if self.by_number.len() == MAX_ROUTES {
            return SHARED;
        }
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(Entry::default());
            self.entries.len() - 1
        });
        self[index] = Route::new(number, now);
        self.by_number.insert(number, index);
        index
    }

    /// The route must have no requests left, since they would keep its index.
    pub(super) fn remove(&mut self, index: usize) {
        if let Some(number) = self[index].number {
            self.total = self.others(index);
            self.entries[index] = Entry::default();
            self.by_number.remove(&number);
            self.vacant.push(index);
        }
    }

    pub(super) fn is_nearly_full(&self) -> bool {
        self.by_number.len() > MAX_ROUTES / 4 * 3
    }

    /// Every index, with the vacant ones. Those hold an empty route with no number.
    pub(super) fn indexes(&self) -> Range<usize> {
        0..self.entries.len()
    }

    /// The total over every route but this one.
    pub(super) fn others(&self, index: usize) -> Demand {
        self.total - self.entries[index].counted
    }

    /// Brings the total up to date with a change to one route.
    pub(super) fn recount(&mut self, index: usize, now: f64) {
        let entry = &mut self.entries[index];
        let demand = Demand::of(&entry.route, now);
        self.total += demand - entry.counted;
        entry.counted = demand;
    }

    /// Adds the total up afresh, which finds the routes that have fallen silent and clears
    /// rounding errors.
    pub(super) fn recount_all(&mut self, now: f64) {
        self.total = Demand::default();
        for entry in &mut self.entries {
            entry.counted = Demand::of(&entry.route, now);
            self.total += entry.counted;
        }
    }
}

impl Index<usize> for RouteTable {
    type Output = Route;

    fn index(&self, index: usize) -> &Route {
        &self.entries[index].route
    }
}

impl IndexMut<usize> for RouteTable {
    fn index_mut(&mut self, index: usize) -> &mut Route {
        &mut self.entries[index].route
    }
}
