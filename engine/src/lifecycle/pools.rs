//! Starts and configures the pools of a spec, and divides the connections among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Engine;
use crate::bulkhead::{Bulkhead, HeldPlace};
use crate::request::{RequestState, Table};
use crate::spec::{AppSpec, ListenerSpec, ServerSpec};

/// A pool with no `max-queue` may hold at least this many requests. Where connections are fewer, its
/// share of them is the bound, and a burst is not refused while there is room.
const SMALLEST_DEFAULT_LIMIT: usize = 1024;

pub type Bulkheads = BTreeMap<String, Arc<Bulkhead>>;

impl Engine {
    /// Gives each pool the settings that `spec` has for it.
    pub(super) fn configure_pools(&self, spec: &ServerSpec, bulkheads: &Bulkheads) {
        let limits = spec.connections.iter().map(|it| it.limits.max_connections);
        let default_limit = (limits.max().unwrap_or(0) / 4).max(SMALLEST_DEFAULT_LIMIT);
        for pool in spec.pools() {
            let bulkhead = &bulkheads[&pool.id];
            let apps =
                spec.apps.iter().filter(|app| pool.application.is_none_or(|it| it == app.id));
            bulkhead.configure(pool.workers, spec.places_of(&pool), default_limit);
            bulkhead.update_watch(&self.watchdog);
            if pool.workers.auto_fence || self.shared.is_observed() || !spec.access_logs.is_empty()
            {
                bulkhead.learn_routes(apps.map(AppSpec::canonical_context_path));
            }
            if pool.workers.auto_fence {
                self.fences.add(bulkhead);
            }
        }
    }

    /// Returns how many connections a listener can really have, or how many links a connector has.
    pub fn connection_limit(&self, listener: &ListenerSpec) -> usize {
        self.shared.shares.connection_limit(listener.limits.max_connections)
    }

    /// Divides the descriptors, and returns how many connections of each listener and connector
    /// may carry a request.
    ///
    /// If the listeners together have more than the process has descriptors for, each gets less.
    pub(super) fn divide_connections(&self, spec: &ServerSpec) -> Vec<usize> {
        let ports = spec.connections.iter().filter(|it| it.port().is_some());
        let wanted: f64 = ports.map(|it| self.connection_limit(it) as f64).sum();
        let links = spec.connections.iter().filter_map(ListenerSpec::link_count).sum();
        let scale = (self.shared.shares.divide_descriptors(links) as f64 / wanted).min(1.0);
        let limit = |listener: &ListenerSpec| match listener.link_count() {
            Some(links) => links,
            None => (self.connection_limit(listener) as f64 * scale).ceil() as usize,
        };
        spec.connections.iter().map(limit).collect()
    }

    /// Makes each request that is at an upstream count against the pool that `table` has for it.
    pub(super) fn move_held_places(&self, table: &Table) {
        let held: Vec<Arc<HeldPlace>> =
            self.every_bulkhead().iter().flat_map(|bulkhead| bulkhead.held.all()).collect();
        for place in held {
            if let Some(state) = RequestState::of(&*place.subject)
                && let Some(bulkhead) = table.pool_for(state)
            {
                place.move_to(&bulkhead, state.labels());
            }
        }
    }

    /// Returns the running pools, and the replaced ones that still have requests.
    pub fn every_bulkhead(&self) -> Vec<Arc<Bulkhead>> {
        let replaced = self.retirement.draining().into_iter().flat_map(|it| it.bulkheads);
        self.running.load().bulkheads.values().cloned().chain(replaced).collect()
    }
}
