//! Threads that are started ahead of need, so that starting them holds no lock and can be undone.

use std::fmt::{self, Debug};
use std::io;
use std::mem;
use std::sync::Arc;

use crate::limits::MAX_WORKERS;
use crate::shared::Shared;
use crate::sync::Standby;

/// Threads that wait to become workers, from [`Pool::reserve_workers`](crate::Pool::reserve_workers).
///
/// Dropping a pool's last reservation ends the threads that no resize has used, and waits for that.
#[must_use = "dropping a reservation ends its threads"]
pub struct Reservation(Arc<Shared>);

impl Shared {
    pub(crate) fn reserve_workers(self: &Arc<Self>, core: usize) -> io::Result<Reservation> {
        let mut set = self.worker_set.lock();
        let missing = core.min(MAX_WORKERS).saturating_sub(set.members.len() + set.standby.len());
        set.reservations += 1;
        drop(set);
        let reservation = Reservation(Arc::clone(self));
        let threads = (0..missing).map(|_| self.start_standby()).collect::<io::Result<Vec<_>>>()?;
        self.worker_set.lock().standby.extend(threads);
        Ok(reservation)
    }

    pub(crate) fn start_standby(&self) -> io::Result<Standby> {
        let number = self.worker_set.lock().next_thread_number();
        Standby::start(self.settings.thread(number)?)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut set = self.0.worker_set.lock();
        set.reservations -= 1;
        let unused = if set.reservations == 0 { mem::take(&mut set.standby) } else { Vec::new() };
        // Ending the threads takes time, so the lock goes first.
        drop(set);
        drop(unused);
    }
}

impl Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation").finish_non_exhaustive()
    }
}
