//! Counts each client's requests in a pool, for `max-per-client`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Refusal;

#[derive(Clone, Default)]
pub(crate) struct Clients(Arc<Mutex<HashMap<IpAddr, usize>>>);

impl Clients {
    /// Counts one more request of `client`, unless it already has `limit`.
    pub(crate) fn enter(&self, client: IpAddr, limit: usize) -> Result<ClientGuard, Refusal> {
        let mut counts = self.0.lock();
        if counts.get(&client).copied().unwrap_or(0) >= limit {
            return Err(Refusal::PerClient);
        }
        *counts.entry(client).or_default() += 1;
        Ok(ClientGuard { clients: self.clone(), client })
    }
}

/// Kept as long as the place, so that a client cannot fill a pool by leaving requests that run on.
pub(crate) struct ClientGuard {
    clients: Clients,
    client: IpAddr,
}

impl Drop for ClientGuard {
    fn drop(&mut self) {
        let mut counts = self.clients.0.lock();
        match counts.get_mut(&self.client) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.remove(&self.client)),
        }
    }
}
