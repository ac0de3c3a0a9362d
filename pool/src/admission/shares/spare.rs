//! Units that a member keeps between two leases, so that those need no lock.

use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const CLOSED: usize = 0;
const EMPTY: usize = 1;

/// The accounts count these units as held by the member, and by no route or client.
///
/// It is opened and closed under the resource's lock, and is closed while anybody waits.
#[derive(Default)]
pub(super) struct Spare {
    /// `CLOSED`, or `EMPTY` plus the units.
    state: AtomicUsize,
    /// A copy of what the accounts say that the member holds, with these units.
    counted: AtomicUsize,
    /// How many leases have ended here. It wraps.
    returns: AtomicUsize,
}

impl Spare {
    pub(super) fn try_take(&self) -> bool {
        self.state.fetch_update(AcqRel, Acquire, |it| (it > EMPTY).then(|| it - 1)).is_ok()
    }

    pub(super) fn try_put(&self) -> bool {
        let put = self.state.fetch_update(AcqRel, Acquire, |it| (it != CLOSED).then(|| it + 1));
        put.map(|_| self.returns.fetch_add(1, Relaxed)).is_ok()
    }

    pub(super) fn returns(&self) -> usize {
        self.returns.load(Relaxed)
    }

    pub(super) fn open_and_put(&self) {
        _ = self.state.fetch_update(AcqRel, Acquire, |it| Some(it.max(EMPTY) + 1));
    }

    /// Returns the units that it had.
    pub(super) fn close(&self) -> usize {
        self.state.swap(CLOSED, AcqRel).saturating_sub(EMPTY)
    }

    pub(super) fn units(&self) -> usize {
        self.state.load(Acquire).saturating_sub(EMPTY)
    }

    pub(super) fn set_counted(&self, held: usize) {
        self.counted.store(held, Release);
    }

    /// What the member really uses.
    pub(super) fn in_use(&self) -> usize {
        self.counted.load(Acquire).saturating_sub(self.units())
    }
}
