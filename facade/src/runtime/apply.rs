//! Makes a plan the running one, whole or not at all.
//!
//! All that can fail comes first, and is undone by being dropped. The rest cannot fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_connector::Budget;

use super::deployment::MountTransaction;
use super::listeners::PreparedListener;
use super::{Deployment, Engine, Running, Table};
use crate::ServerError;
use crate::bulkhead::Bulkhead;
use crate::spec::Plan;

/// What to make anew although the plan for it is unchanged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renew<'a> {
    Nothing,
    /// This application, with its pools, so that the old version's stuck workers cost the new one nothing.
    App(&'a str),
    Certificates,
}

impl Engine {
    /// Finds the objections to `plan` that need nothing to be started.
    pub(super) fn check(&self, plan: &Plan) -> Result<(), ServerError> {
        if self.shutdown.has_begun() {
            return Err(ServerError::Stopping);
        }
        if plan.io_threads != self.running.load().plan.io_threads {
            return Err(ServerError::server("io-threads can change only with a restart"));
        }
        plan.check()
    }

    pub(super) fn apply(&self, plan: Plan, renew: Renew<'_>) -> Result<(), ServerError> {
        self.check(&plan)?;
        let old = self.running.load_full();
        let openings =
            PreparedListener::prepare_all(self, &plan, &old, renew == Renew::Certificates)?;
        let bulkheads = prepare_bulkheads(&plan, &old, renew)?;
        let mut starter = MountTransaction::new(&self.lives);
        let deployments = prepare_deployments(&plan, &old, renew, &mut starter)?;
        let router = plan.router(
            |id| Arc::clone(&bulkheads[&id]),
            |app| deployments[app].fallback(),
            |app, mount| Arc::clone(&deployments[app].mounts[mount]),
        )?;

        starter.commit();
        plan.pools()
            .for_each(|(id, workers)| bulkheads[&id].follow(workers, &self.alerts.watchdog));
        self.alerts.follow(&plan);
        self.shared.budget.set_limit(plan.buffer_budget.unwrap_or(Budget::DEFAULT_LIMIT));
        self.shared.table.store(Arc::new(Table { router, blocked: plan.blocked.clone() }));
        let open =
            |(opening, wanted): (PreparedListener, _)| opening.commit(self, wanted, &bulkheads);
        let connections = openings.into_iter().zip(&plan.connections).map(open).collect();
        let new = Arc::new(Running { plan, connections, deployments, bulkheads });
        self.running.store(Arc::clone(&new));
        self.retirement.retire(Arc::unwrap_or_clone(old), &new, &self.shared);
        Ok(())
    }
}

fn prepare_bulkheads(
    plan: &Plan,
    old: &Running,
    renew: Renew<'_>,
) -> Result<BTreeMap<String, Arc<Bulkhead>>, ServerError> {
    let renewed = plan.apps.iter().filter(|app| renew == Renew::App(&app.id));
    let renewed: Vec<_> =
        renewed.flat_map(|app| app.pools.iter().map(|pool| app.pool_id(&pool.name))).collect();
    plan.pools()
        .map(|(id, workers)| {
            let bulkhead = match old.bulkheads.get(&id).filter(|_| !renewed.contains(&id)) {
                Some(kept) => Arc::clone(kept),
                None => Arc::new(Bulkhead::start(&id, workers)?),
            };
            Ok((id, bulkhead))
        })
        .collect()
}

fn prepare_deployments(
    plan: &Plan,
    old: &Running,
    renew: Renew<'_>,
    starter: &mut MountTransaction<'_>,
) -> Result<Vec<Arc<Deployment>>, ServerError> {
    let running: BTreeMap<_, _> = old.deployments.iter().map(|it| (&it.plan.id, it)).collect();
    plan.apps
        .iter()
        .map(|app| match running.get(&app.id) {
            Some(kept) if renew != Renew::App(&app.id) && kept.plan.serves_like(app) => {
                Ok(Arc::clone(kept))
            }
            _ => Deployment::start(app, starter).map(Arc::new),
        })
        .collect()
}
