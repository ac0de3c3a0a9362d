//! The upstreams, as the admin API and the metrics show them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Serialize;

use crate::balance::upstream::UpstreamState;
use crate::registry::Proxies;

/// Longer than the balancer waits, so that slow requests do not raise an alarm.
const SHOWN_STALL: Duration = Duration::from_secs(5);

/// One upstream at one moment.
#[derive(Serialize)]
#[expect(missing_docs, reason = "the admin API has the same keys")]
pub struct UpstreamView {
    pub address: String,
    /// `up`, `stalled`, `down`, `draining` or `removed`.
    pub state: &'static str,
    pub workers: Option<usize>,
    /// How many requests it has been found to work on at once.
    pub found_workers: Option<usize>,
    /// Requests that it is working on, abandoned ones included.
    pub busy: usize,
    /// Requests that wait for it.
    pub queued: usize,
    pub requests: u64,
    pub failures: u64,
    /// The ids of the pools that can send it requests.
    pub pools: Vec<String>,
}

impl Proxies {
    /// Returns the upstreams in the order of their addresses.
    pub fn views(&self) -> Vec<UpstreamView> {
        self.upstreams().iter().map(UpstreamView::of).collect()
    }

    /// Returns one upstream. `address` may lack its scheme.
    pub fn view(&self, address: &str) -> Option<UpstreamView> {
        self.named(address).as_ref().map(UpstreamView::of)
    }

    /// Stops or resumes giving an upstream new clients. Returns whether it was draining, or `None`
    /// if there is no such upstream.
    pub fn set_draining(&self, address: &str, draining: bool) -> Option<bool> {
        let was_draining = self.named(address)?.drained.swap(draining, Relaxed);
        crate::balance::changes::announce();
        Some(was_draining)
    }

    fn named(&self, address: &str) -> Option<Arc<UpstreamState>> {
        let address = address.trim_end_matches('/');
        let is_named = |upstream: &Arc<UpstreamState>| {
            let bare = upstream.name.split_once("://").map(|(_, authority)| authority);
            *upstream.name == *address || bare == Some(address)
        };
        self.upstreams().into_iter().find(is_named)
    }
}

impl UpstreamView {
    fn of(upstream: &Arc<UpstreamState>) -> Self {
        let state = if upstream.removed.load(Relaxed) {
            "removed"
        } else if upstream.drained.load(Relaxed) {
            "draining"
        } else if upstream.is_down() {
            "down"
        } else if upstream.is_frozen.load(Relaxed) && upstream.is_stalled()
            || upstream.silence() >= SHOWN_STALL && upstream.outstanding() > 1
        {
            "stalled"
        } else {
            "up"
        };
        let (pools, tied_clients) = upstream.pools_and_waiting_clients();
        Self {
            address: upstream.name.to_string(),
            state,
            workers: upstream.workers(),
            found_workers: upstream.found_workers(),
            busy: upstream.outstanding(),
            queued: upstream.queued.load(Relaxed) + tied_clients,
            requests: upstream.requests.load(Relaxed),
            failures: upstream.failures.load(Relaxed),
            pools,
        }
    }
}
