//! Divides one resource among members, so that greedy ones leave the others something.

use std::fmt::{self, Debug};
use std::sync::Arc;

use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::atomic::{AtomicIsize, AtomicUsize};

/// The top bit of a member's count says that it is included in `Totals::filled`.
const FILLED: usize = 1 << (usize::BITS - 1);

/// A limit on a resource, such as connections or bytes, that several members draw on.
///
/// A quarter is reserved and split among the members. The rest is first come, first served, and a
/// lone member may use everything. If the quarter is too small to split, it goes one unit at a
/// time to members that hold nothing. Clones share one limit.
///
/// ```
/// use cofferdam_pool::admission::Shares;
///
/// let connections = Shares::new(80);
/// let (stuck, healthy) = (connections.join(), connections.join());
/// while stuck.try_take(1) {}
/// assert_eq!(stuck.held(), 70);
/// assert!(healthy.try_take(10));
/// ```
#[derive(Clone)]
pub struct Shares(Arc<Totals>);

#[derive(Default)]
struct Totals {
    used: AtomicUsize,
    /// Members that hold their whole reserve. It can be negative for a moment, if a member
    /// empties on one thread before another thread has counted it.
    filled: AtomicIsize,
    limit: AtomicUsize,
    members: AtomicUsize,
    /// What is reserved for each member.
    reserve: AtomicUsize,
    /// Held to change the three fields above. Taking and giving back only read them.
    resizing: Mutex<()>,
    /// Set by [`Shares::with_headroom`].
    first_units: Option<usize>,
}

impl Totals {
    fn resize(&self, change: impl FnOnce(&Self)) {
        let _resizing = self.resizing.lock();
        change(self);
        let reserve = self.limit.load(Relaxed) / 4 / self.members.load(Relaxed).max(1);
        self.reserve.store(reserve.max(1), Relaxed);
    }

    /// What a member must leave free for members that hold next to nothing, if it is to hold `units`.
    /// `None` if it is such a member itself.
    fn headroom(&self, units: usize) -> Option<usize> {
        let Some(first_units) = self.first_units else { return Some(0) };
        let has_others = self.members.load(Relaxed) > 1;
        (units > first_units.max(self.reserve.load(Relaxed) / 4))
            .then(|| if has_others { self.limit.load(Relaxed) / 8 } else { 0 })
    }

    /// What a member that goes beyond its own reserve must leave free for the others.
    fn reserved_for_others(&self, own_count: &AtomicUsize) -> usize {
        let filled = self.filled.load(Acquire).max(0).cast_unsigned();
        // Read second, because a member sets its bit before it is counted. In the other order we
        // could take our own count for another's. Test: `two_takes_against_the_last_of_a_reserve`.
        let own_is_filled = own_count.load(Acquire) & FILLED != 0;
        let unfilled = self.members.load(Relaxed).saturating_sub(filled);
        let others = unfilled.saturating_sub(usize::from(!own_is_filled));
        others.saturating_mul(self.reserve.load(Relaxed)).min(self.limit.load(Relaxed).div_ceil(4))
    }
}

impl Shares {
    /// Makes a resource of `limit` units, with no members yet.
    pub fn new(limit: usize) -> Self {
        let shares = Self(Arc::default());
        shares.set_limit(limit);
        shares
    }

    /// Like [`new`](Self::new), but a further eighth is kept for members that hold at most
    /// `first_units`, or a quarter of their reserve.
    ///
    /// It serves a member that joins when the others already hold its reserve, and one whose
    /// reserve is too small to be of use.
    pub fn with_headroom(limit: usize, first_units: usize) -> Self {
        let shares = Self(Arc::new(Totals { first_units: Some(first_units), ..Totals::default() }));
        shares.set_limit(limit);
        shares
    }

    /// Changes the limit. Nothing is taken back from the members.
    pub fn set_limit(&self, limit: usize) {
        self.0.resize(|totals| totals.limit.store(limit.min(FILLED / 2), Relaxed));
    }

    /// The most that the members may hold together.
    pub fn limit(&self) -> usize {
        self.0.limit.load(Relaxed)
    }

    /// What the members hold together.
    pub fn used(&self) -> usize {
        self.0.used.load(Acquire)
    }

    /// Adds a member. If the others already hold its reserve, it gets that as they give it back.
    pub fn join(&self) -> Share {
        self.0.resize(|totals| _ = totals.members.fetch_add(1, Relaxed));
        Share { totals: Arc::clone(&self.0), count: AtomicUsize::new(0) }
    }
}

/// One member of a [`Shares`]. Dropping it gives back all that it holds, and its reserve.
///
/// Taking and giving back use no lock.
pub struct Share {
    totals: Arc<Totals>,
    /// The units held, and the `FILLED` bit.
    count: AtomicUsize,
}

impl Share {
    /// Takes `units` if they fit in this member's reserve or in what is reserved for nobody.
    #[must_use]
    pub fn try_take(&self, units: usize) -> bool {
        let totals = &*self.totals;
        let limit = totals.limit.load(Relaxed);
        if units == 0 || units > limit {
            return units == 0;
        }
        // Counted first, so that two threads cannot both use the last of this member's reserve.
        let before = self.count.fetch_add(units, AcqRel);
        let (held, reserve) = (before & !FILLED, totals.reserve.load(Relaxed));
        // A full reserve without its bit is being taken on another thread, and may not be in `used`.
        let pending = if before & FILLED == 0 && held >= reserve { reserve } else { 0 };
        let add = |used: usize| {
            let keep_free = match totals.headroom(held + units) {
                None => 0,
                Some(headroom) if held + units <= reserve => headroom,
                Some(headroom) => headroom + pending + totals.reserved_for_others(&self.count),
            };
            (used + units + keep_free <= limit).then_some(used + units)
        };
        let taken = totals.used.fetch_update(AcqRel, Acquire, add).is_ok();
        if !taken {
            self.count.fetch_sub(units, AcqRel);
        }
        self.update_filled();
        taken
    }

    /// Takes `units` even above the limit, for something that is already in use.
    pub fn take_anyway(&self, units: usize) {
        self.totals.used.fetch_add(units, AcqRel);
        self.count.fetch_add(units, AcqRel);
        self.update_filled();
    }

    /// Gives back `units`, or all that it holds if that is less.
    pub fn give_back(&self, units: usize) {
        let returned = |count: usize| units.min(count & !FILLED);
        let (Ok(before) | Err(before)) =
            self.count.fetch_update(AcqRel, Acquire, |count| Some(count - returned(count)));
        // The reserve is claimed again before the units are free, so no other member takes them.
        self.update_filled();
        self.totals.used.fetch_sub(returned(before), AcqRel);
    }

    /// What this member holds.
    pub fn held(&self) -> usize {
        self.count.load(Acquire) & !FILLED
    }

    fn update_filled(&self) {
        let reserve = self.totals.reserve.load(Relaxed);
        let flip = |count: usize| {
            let (was_filled, is_filled) = (count & FILLED != 0, count & !FILLED >= reserve);
            (was_filled != is_filled).then_some(count ^ FILLED)
        };
        if let Ok(before) = self.count.fetch_update(AcqRel, Acquire, flip) {
            self.totals.filled.fetch_add(if before & FILLED == 0 { 1 } else { -1 }, AcqRel);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.give_back(usize::MAX);
        self.totals.resize(|totals| _ = totals.members.fetch_sub(1, Relaxed));
    }
}

impl Debug for Shares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shares").field("limit", &self.limit()).field("used", &self.used()).finish()
    }
}

impl Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").field("held", &self.held()).finish()
    }
}
