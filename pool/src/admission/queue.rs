//! The waiters: one line for each route, and the order in which the lines are served.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::task::Waker;

use super::Refusal;
use super::route::Grant;

/// Names one waiter. Numbers rise with time, so these sort by route and then oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaiterId {
    /// The route's index in the table.
    pub(super) index: usize,
    number: u64,
}

/// A line's turn to be served: the lowest priority first, and among equals the oldest waiter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    priority: usize,
    oldest: u64,
    pub(super) index: usize,
}

/// Where a line is listed. One that is in neither list waits for its own route to change.
#[derive(Clone, Copy)]
pub(super) enum List {
    /// The rule has not denied it since its route last changed.
    Ready,
    /// The rule denied it for lack of room.
    AwaitingRoom,
}

#[derive(Clone, Copy, Default)]
struct Line {
    length: usize,
    listed: Option<(List, Rank)>,
}

#[derive(Default)]
pub(super) struct WaitQueue {
    last_number: u64,
    waiting: BTreeMap<WaiterId, Option<Waker>>,
    /// Outcomes that their waiters have not collected yet.
    decided: BTreeMap<WaiterId, Result<Grant, Refusal>>,
    /// Wakers to call once the lock is released.
    wakers: Vec<Waker>,
    lines: Vec<Line>,
    lists: [BTreeSet<Rank>; 2],
    /// The length and index of each line that is not empty.
    by_length: BTreeSet<(usize, usize)>,
}

impl WaitQueue {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn line_length(&self, index: usize) -> usize {
        self.lines.get(index).map_or(0, |line| line.length)
    }

    pub(super) fn longest_line(&self) -> Option<usize> {
        self.by_length.last().map(|&(_, index)| index)
    }

    /// A route's waiters, oldest first.
    pub(super) fn line(&self, index: usize) -> impl DoubleEndedIterator<Item = WaiterId> {
        let ids = WaiterId { index, number: 0 }..=WaiterId { index, number: u64::MAX };
        self.waiting.range(ids).map(|(&id, _)| id)
    }

    pub(super) fn push(&mut self, index: usize) -> WaiterId {
        self.last_number += 1;
        let id = WaiterId { index, number: self.last_number };
        self.waiting.insert(id, None);
        self.set_length(index, self.line_length(index) + 1);
        id
    }

    /// Swaps `waker` with the one that is stored for a waiter.
    pub(super) fn swap_waker(&mut self, id: WaiterId, waker: &mut Option<Waker>) {
        if let Some(stored) = self.waiting.get_mut(&id) {
            mem::swap(stored, waker);
        }
    }

    /// Takes a waiter out of its line, and returns its waker. The line must then be listed again.
    pub(super) fn remove(&mut self, id: WaiterId) -> Option<Waker> {
        let waker = self.waiting.remove(&id)?;
        self.set_length(id.index, self.line_length(id.index) - 1);
        waker
    }

    /// Like `remove`, but keeps an outcome for the waiter and wakes it.
    pub(super) fn decide(&mut self, id: WaiterId, outcome: Result<Grant, Refusal>) {
        let waker = self.remove(id);
        self.wakers.extend(waker);
        self.decided.insert(id, outcome);
    }

    pub(super) fn collect(&mut self, id: WaiterId) -> Option<Result<Grant, Refusal>> {
        self.decided.remove(&id)
    }

    pub(super) fn take_wakers(&mut self) -> Vec<Waker> {
        mem::take(&mut self.wakers)
    }

    fn set_length(&mut self, index: usize, length: usize) {
        if index >= self.lines.len() {
            self.lines.resize(index + 1, Line::default());
        }
        let before = mem::replace(&mut self.lines[index].length, length);
        self.by_length.remove(&(before, index));
        if length > 0 {
            self.by_length.insert((length, index));
        }
    }

    /// The lines in a list, in the order of service.
    pub(super) fn listed(&self, list: List) -> impl Iterator<Item = Rank> {
        self.lists[list as usize].iter().copied()
    }

    /// Moves a line to `list`, or out of both lists if it is empty.
    pub(super) fn list(&mut self, index: usize, list: List, priority: usize) {
        self.unlist(index);
        if self.line_length(index) == 0 {
            return;
        }
        let oldest = self.line(index).next().map_or(0, |id| id.number);
        let rank = Rank { priority, oldest, index };
        self.lists[list as usize].insert(rank);
        self.lines[index].listed = Some((list, rank));
    }

    pub(super) fn unlist(&mut self, index: usize) {
        if let Some((list, rank)) = self.lines.get_mut(index).and_then(|line| line.listed.take()) {
            self.lists[list as usize].remove(&rank);
        }
    }
}
