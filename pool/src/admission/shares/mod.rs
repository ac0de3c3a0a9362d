//! Divides one resource among members, and within each member among routes and clients.

mod accounts;
mod lease;
mod spare;
mod waiting;

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::task::Waker;

use accounts::Accounts;
pub use lease::{Grow, Lease};
use spare::Spare;
use waiting::Waiters;

use crate::sync::{Mutex, MutexGuard};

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
pub struct Shares(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    accounts: Accounts,
    waiters: Waiters,
}

/// Whom a [`Lease`] is charged to within its member. Each is any number, or 0 if it is unknown.
///
/// A holder must leave free a sixteenth of what its route holds, and as much again for its client.
/// So when the resource runs short, the largest holders are refused first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holder {
    /// The same for requests of one kind.
    pub route: u64,
    /// The same for the requests of one client.
    pub client: u64,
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
        let shares = Self::new(limit);
        shares.update(|state| state.accounts.first_units = Some(first_units));
        shares
    }

    /// Changes the limit. Waiters get new room at once, and nothing is taken back.
    pub fn set_limit(&self, limit: usize) {
        self.update(|state| state.accounts.set_limit(limit));
    }

    /// Sets the most that one client may hold in one member.
    pub fn set_client_limit(&self, limit: Option<usize>) {
        self.update(|state| {
            state.accounts.reclaim_spares();
            state.accounts.client_limit = limit;
        });
    }

    /// The most that the members may hold together.
    pub fn limit(&self) -> usize {
        self.0.lock().accounts.limit()
    }

    /// What the members hold together.
    pub fn used(&self) -> usize {
        let accounts = &self.0.lock().accounts;
        accounts.used().saturating_sub(accounts.spare_units())
    }

    /// Adds a member. If the others already hold its reserve, it gets that as they give it back.
    pub fn join(&self) -> Share {
        let (key, spare) = self.update(|State { accounts, .. }| {
            let key = accounts.join();
            (key, Arc::clone(&accounts.members[key].spare))
        });
        Share(Arc::new(Member { shares: self.clone(), key, spare }))
    }

    /// Changes the state, serves the waiters that now fit, and wakes them. A waker may run any
    /// code, so it is called after the lock is released.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let result = change(&mut state);
        Self::serve_waiters(state);
        result
    }

    /// A take can make room too: a member that fills its reserve frees what was kept for it.
    fn serve_waiters(mut state: MutexGuard<'_, State>) {
        let State { accounts, waiters } = &mut *state;
        let wakers = waiters.serve(accounts);
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// One member of a [`Shares`]. Clones are the same member.
///
/// It leaves, and gives back its reserve and all that it took, when its last clone and its last
/// lease have been dropped.
#[derive(Clone)]
pub struct Share(Arc<Member>);

struct Member {
    shares: Shares,
    key: usize,
    spare: Arc<Spare>,
}

impl Share {
    /// Starts a lease of no units.
    pub fn lease(&self, holder: Holder) -> Lease {
        Lease::new(self.clone(), holder, 0)
    }

    /// Returns a lease of one unit, if that fits now.
    ///
    /// While at most an eighth of the resource is in use, a member keeps the units of such leases
    /// for its next ones. Those take no lock, and are charged to no holder.
    pub fn try_lease_one(&self, holder: Holder) -> Option<Lease> {
        if self.0.spare.try_take() {
            return Some(Lease::new(self.clone(), Holder::default(), 1));
        }
        Some(self.lease(holder)).filter(|lease| lease.try_grow(1))
    }

    /// Waits for a lease of one unit. Dropping the future leaves the queue.
    pub async fn lease_one(&self, holder: Holder) -> Lease {
        let lease = self.lease(holder);
        lease.grow(1).await;
        lease
    }

    /// Takes `units` with no lease, if they fit in this member's reserve or in what is reserved
    /// for nobody.
    #[must_use]
    pub fn try_take(&self, units: usize) -> bool {
        self.0.shares.update(|State { accounts, .. }| {
            let fits = accounts.try_add(self.0.key, Holder::default(), units);
            accounts.members[self.0.key].unleased += if fits { units } else { 0 };
            fits
        })
    }

    /// Gives back `units` of what [`try_take`](Self::try_take) took, or all of it if that is less.
    pub fn give_back(&self, units: usize) {
        self.0.shares.update(|state| state.accounts.remove_unleased(self.0.key, units));
    }

    /// What this member holds.
    pub fn held(&self) -> usize {
        self.0.spare.in_use()
    }

    /// How many units this member has given back so far. The count wraps.
    pub fn given_back(&self) -> usize {
        let under_lock = self.0.shares.0.lock().accounts.members[self.0.key].given_back;
        under_lock.wrapping_add(self.0.spare.returns())
    }

    /// The resource that this is a member of.
    pub fn shares(&self) -> &Shares {
        &self.0.shares
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.shares.update(|state| state.accounts.leave(self.key));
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
