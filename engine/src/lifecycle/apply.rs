//! Makes a spec the running one, whole or not at all.
//!
//! Every step that can fail comes first, and is undone by dropping its result. The steps after
//! that cannot fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_connector::Budget;
use cofferdam_pool::Reservation;

use super::deployment::PreparedDeployments;
use super::handlers::HandlerRegistry;
use super::listeners::PreparedListener;
use super::pools::Bulkheads;
use super::{Change, Deployment, Engine, Running, host_name};
use crate::ServerError;
use crate::bulkhead::{Bulkhead, ServerShares};
use crate::request::{Shared, Table, WellKnown};
use crate::spec::ServerSpec;

/// What to start again although its spec is unchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renew<'a> {
    Nothing,
    /// What was read from files that the spec does not name.
    Files,
    /// This application and its pools. The old version's stuck workers then cost the new one nothing.
    App(&'a str),
}

impl Engine {
    /// Finds the reasons to refuse `spec` that show without starting anything.
    pub(super) fn validate(&self, spec: &ServerSpec) -> Result<(), ServerError> {
        if self.shutdown.has_begun() {
            return Err(ServerError::Stopping);
        }
        if spec.io_threads != self.running.load().spec.io_threads {
            return Err(ServerError::server("io-threads can change only with a restart"));
        }
        if spec.spin != self.running.load().spec.spin {
            return Err(ServerError::server("spin-micros can change only with a restart"));
        }
        spec.validate().first()
    }

    pub(super) fn apply(&self, spec: ServerSpec, renew: Renew<'_>) -> Result<(), ServerError> {
        self.validate(&spec)?;
        let old = self.running.load_full();
        let change =
            Change { engine: self, old: &old.spec, new: &spec, is_reload: renew == Renew::Files };
        let commits = self.settings.extensions.iter().map(|extension| extension.prepare(change));
        let commits = commits.collect::<Result<Vec<_>, _>>()?;
        let well_known = self.prepare_well_known(&spec)?;
        let listeners = PreparedListener::prepare_all(self, &spec, &old)?;
        let bulkheads = prepare_bulkheads(&spec, &old, renew, &self.shared.shares)?;
        let reserved_threads = reserve_threads(&spec, &old, &bulkheads)?;
        let deployments = prepare_deployments(&spec, &old, renew, &self.handlers, &self.shared)?;
        let router = spec.router(
            |id| Arc::clone(&bulkheads[&id]),
            |app| deployments.0[app].fallback(),
            |app, mount| Arc::clone(&deployments.0[app].mounts[mount]),
        );
        let router = router.map_err(ServerError::server)?;

        let deployments = deployments.commit();
        self.configure_pools(&spec, &bulkheads);
        drop(reserved_threads);
        self.watchdog.set_origin(&host_name(), spec.name.as_deref());
        self.shared.own_files.store(Arc::new(self.settings.own_files(&spec)));
        commits.into_iter().for_each(|commit| commit());
        self.shared.shares.memory.set_limit(spec.buffer_budget.unwrap_or(Budget::DEFAULT_LIMIT));
        self.shared.well_known.store(well_known);
        self.shared.change_routing(Table { router, blocked: spec.blocked.clone() }, |table| {
            self.configure_dispatchers(&spec, &listeners, &bulkheads);
            self.move_held_places(table);
        });
        self.settings.extensions.iter().for_each(|it| it.before_serving(self, &bulkheads));
        if let Some(upgrades) = &self.settings.upgrades {
            upgrades.before_serving(&self.shared, &bulkheads)?;
        }
        let connections = listeners.into_iter().map(|listener| listener.commit(self)).collect();
        let new = Arc::new(Running { spec, connections, deployments, bulkheads });
        self.running.store(Arc::clone(&new));
        self.retirement.retire(Arc::unwrap_or_clone(old), &new);
        Ok(())
    }

    fn prepare_well_known(&self, spec: &ServerSpec) -> Result<Option<Arc<WellKnown>>, ServerError> {
        if spec.well_known_root == self.running.load().spec.well_known_root {
            return Ok(self.shared.well_known.load_full());
        }
        spec.well_known_root.as_deref().map(|root| WellKnown::new(root).map(Arc::new)).transpose()
    }
}

fn prepare_bulkheads(
    spec: &ServerSpec,
    old: &Running,
    renew: Renew<'_>,
    shares: &ServerShares,
) -> Result<Bulkheads, ServerError> {
    let mut bulkheads = BTreeMap::new();
    for pool in spec.pools() {
        let is_renewed = pool.application.is_some_and(|id| renew == Renew::App(id));
        let bulkhead = match old.bulkheads.get(&pool.id) {
            Some(kept) if !is_renewed => Arc::clone(kept),
            replaced => Arc::new(Bulkhead::start(
                &pool.id,
                pool.workers,
                spec.spin,
                replaced.map(Arc::as_ref),
                shares,
            )?),
        };
        bulkheads.insert(pool.id, bulkhead);
    }
    Ok(bulkheads)
}

/// Starts the threads of each kept pool whose min rises. A new pool has started its own.
fn reserve_threads(
    spec: &ServerSpec,
    old: &Running,
    bulkheads: &Bulkheads,
) -> Result<Vec<Reservation>, ServerError> {
    let old_mins: BTreeMap<_, _> =
        old.spec.pools().map(|pool| (pool.id, *pool.workers.size.start())).collect();
    let mut reservations = Vec::new();
    for pool in spec.pools() {
        let min = *pool.workers.size.start();
        if old_mins.get(&pool.id).is_some_and(|old_min| min > *old_min) {
            reservations.push(bulkheads[&pool.id].pool.reserve_workers(min).map_err(|cause| {
                let cause = format!("the system refused the threads for a min of {min}: {cause}");
                ServerError::part("pool", &pool.id, cause)
            })?);
        }
    }
    Ok(reservations)
}

fn prepare_deployments(
    spec: &ServerSpec,
    old: &Running,
    renew: Renew<'_>,
    handlers: &HandlerRegistry,
    shared: &Shared,
) -> Result<PreparedDeployments, ServerError> {
    handlers.forget_ended();
    let running: BTreeMap<_, _> = old.deployments.iter().map(|it| (&it.spec.id, it)).collect();
    let mut prepared = PreparedDeployments::default();
    for app in &spec.apps {
        prepared.0.push(match running.get(&app.id) {
            Some(kept) if renew != Renew::App(&app.id) && kept.spec.is_same_version(app) => {
                Arc::clone(kept)
            }
            _ => Arc::new(Deployment::start(app, handlers, shared)?),
        });
    }
    Ok(prepared)
}
