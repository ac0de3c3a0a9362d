//! One line of waiters, and who in it goes next. All times are in seconds.

use super::request::{RequestId, Requests};

/// Important requests are in tier 0. Each further tier is for clients that use twice as much.
pub(super) const TIERS: usize = 9;
/// The last is for a client that has most of the waiters.
pub(super) const LAST_TIER: usize = TIERS - 1;

/// Until a waiter has waited for this long, a line is first in, first out. So a busy client loses
/// nothing while there is room, as in `office`. After that the lowest tier goes first, as
/// `greedy_client` needs.
pub(super) const FAIR_AFTER: f64 = 0.6;

/// In an overload, a tier that has stood for this long is served newest first, so that some
/// requests start in time, as in `crowd`.
pub(super) const STANDING: f64 = 0.6;

/// Which way the queue's length is going.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Trend {
    /// It is served in order, as after a `pause`, but for a client that has most of the waiters.
    Draining,
    #[default]
    Steady,
    Overloaded,
}

#[derive(Clone, Copy, Default)]
struct Tier {
    oldest: Option<RequestId>,
    newest: Option<RequestId>,
}

#[derive(Default)]
pub(super) struct Line {
    tiers: [Tier; TIERS],
    len: usize,
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A waiter that comes from another line goes in front if it is the oldest, and else behind.
    pub(super) fn push(&mut self, id: RequestId, requests: &mut Requests) {
        let tier = &mut self.tiers[requests[id].tier];
        let is_oldest = tier.oldest.is_some_and(|it| requests[id].arrival < requests[it].arrival);
        let (older, newer) = if is_oldest { (None, tier.oldest) } else { (tier.newest, None) };
        (requests[id].older, requests[id].newer) = (older, newer);
        *older.map_or(&mut tier.oldest, |it| &mut requests[it].newer) = Some(id);
        *newer.map_or(&mut tier.newest, |it| &mut requests[it].older) = Some(id);
        self.len += 1;
    }

    pub(super) fn remove(&mut self, id: RequestId, requests: &mut Requests) {
        let tier = &mut self.tiers[requests[id].tier];
        let (older, newer) = (requests[id].older, requests[id].newer);
        *older.map_or(&mut tier.oldest, |it| &mut requests[it].newer) = newer;
        *newer.map_or(&mut tier.newest, |it| &mut requests[it].older) = older;
        self.len -= 1;
    }

    pub(super) fn next(&self, requests: &Requests, trend: Trend, now: f64) -> Option<RequestId> {
        let waited = |id: RequestId| now - requests[id].arrived_at;
        let oldest_in = |tiers: &[Tier]| {
            tiers.iter().filter_map(|tier| tier.oldest).min_by_key(|&it| requests[it].arrival)
        };
        let oldest = oldest_in(&self.tiers[..LAST_TIER]).or(self.tiers[LAST_TIER].oldest)?;
        let lowest = self.tiers.iter().find(|tier| tier.oldest.is_some())?;
        match trend {
            Trend::Overloaded if waited(lowest.oldest?) > STANDING => {
                // A waiter that would start too late anyway gives way to a fresh one of a later tier.
                let mut newest = self.tiers[..LAST_TIER].iter().filter_map(|tier| tier.newest);
                let is_important = self.tiers[0].oldest.is_some();
                newest.find(|&it| is_important || waited(it) <= STANDING).or(lowest.newest)
            }
            _ if self.tiers[0].oldest.is_some() => lowest.oldest,
            _ if trend == Trend::Draining || waited(oldest) < FAIR_AFTER => Some(oldest),
            _ => lowest.oldest,
        }
    }

    pub(super) fn has_only_last_tier(&self) -> bool {
        self.tiers[..LAST_TIER].iter().all(|tier| tier.oldest.is_none())
    }

    pub(super) fn newest(&self, requests: &Requests) -> Option<RequestId> {
        self.tiers.iter().filter_map(|tier| tier.newest).max_by_key(|&it| requests[it].arrival)
    }

    /// The waiter that would be served last, and so is given up first.
    pub(super) fn last(&self, trend: Trend) -> Option<RequestId> {
        let last = |tier: &Tier| if trend == Trend::Overloaded { tier.oldest } else { tier.newest };
        self.tiers.iter().rev().find_map(last)
    }
}
