//! The engine's part in an upgrade: how it ends when a new process has taken over.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::{Bulkheads, Engine};
use crate::ServerError;
use crate::bulkhead::Bulkhead;
use crate::request::Shared;

/// How long idle connections stay open after an upgrade, if that is within half the grace period.
const KEEP_IDLE: Duration = Duration::from_secs(5);

/// The exchange with the process before this one, and with the one after it.
pub trait UpgradeHooks: Send + Sync {
    /// Runs in each change, before its new listeners accept. It can fail only at the start.
    fn before_serving(
        &self,
        shared: &Arc<Shared>,
        bulkheads: &Bulkheads,
    ) -> Result<(), ServerError>;

    /// Returns the id of the new process.
    fn upgrade(&self, engine: &Arc<Engine>) -> Result<u32, ServerError>;

    /// Whether the process before this one still runs, and may ask for places.
    fn has_predecessor(&self) -> bool;

    /// Runs at the end of the shutdown.
    fn close(&self);
}

impl Engine {
    /// Returns once the new process serves, or has failed.
    pub fn hand_over(self: &Arc<Self>) -> Result<u32, ServerError> {
        let missing = || ServerError::server("this program has not turned upgrades on");
        self.settings.upgrades.as_ref().ok_or_else(missing)?.upgrade(self)
    }

    /// Makes changes wait, so that the sockets stay as they were handed over.
    ///
    /// Returns `None` if a change that is under way takes longer than `timeout`.
    pub fn pause_changes(&self, timeout: Duration) -> Option<MutexGuard<'_, ()>> {
        self.changing.try_lock_for(timeout)
    }

    /// Leaves new connections to the new process, and begins to drain the open ones.
    pub fn stop_accepting_for_successor(&self) {
        let deadline = Instant::now() + KEEP_IDLE.min(self.settings.grace / 2);
        for listener in &self.running.load_full().connections {
            // A connector agrees on the close of a link with its gateway.
            if let Some(connections) = listener.address.and(listener.connections.as_ref()) {
                connections.keep_idle_until(deadline);
            }
            listener.close();
        }
    }

    /// Whether the new process would overfill an upstream if this one ended now. Only this one can
    /// see an upstream finish a request whose client has gone.
    pub(super) fn is_needed_by_successor(&self, bulkheads: &[&Arc<Bulkhead>]) -> bool {
        let has_predecessor =
            || self.settings.upgrades.as_ref().is_some_and(|it| it.has_predecessor());
        self.shared.has_successor()
            && (has_predecessor() || bulkheads.iter().any(|it| it.held.len() > 0))
    }
}
