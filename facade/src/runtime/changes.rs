//! The live changes, each as an edit of the running plan.

use std::ops::RangeInclusive;

use super::Engine;
use super::apply::Renew;
use super::listeners::PreparedListener;
use crate::spec::{ConnectionPlan, Plan};
use crate::{App, Host, ServerError};

/// How many changes `admin status` lists.
const REMEMBERED: usize = 1000;

type Outcome = Result<(), ServerError>;

impl Engine {
    pub(crate) fn add_connection(&self, connection: ConnectionPlan) -> Outcome {
        self.change(
            format!("added {} {}", connection.kind, connection.name),
            Renew::Nothing,
            |plan| {
                plan.connections.push(connection);
                Ok(())
            },
        )
    }

    pub(crate) fn remove_connection(&self, name: &str) -> Outcome {
        self.change(format!("removed connection {name}"), Renew::Nothing, |plan| {
            remove(&mut plan.connections, |it| &it.name, "connection", name)
        })
    }

    pub(crate) fn add_host(&self, host: Host) -> Outcome {
        self.change(format!("added virtual host {}", host.name), Renew::Nothing, |plan| {
            plan.hosts.push(host);
            Ok(())
        })
    }

    pub(crate) fn remove_host(&self, name: &str) -> Outcome {
        self.change(format!("removed virtual host {name}"), Renew::Nothing, |plan| {
            if let Some(app) = plan.apps.iter().find(|app| app.host.as_deref() == Some(name)) {
                return Err(ServerError::part(
                    "virtual host",
                    name,
                    format!("undeploy `{}` first", app.id),
                ));
            }
            remove(&mut plan.hosts, |it| &it.name, "virtual host", name)
        })
    }

    pub(crate) fn deploy(&self, app: App) -> Outcome {
        let id = app.id.clone();
        self.change(format!("deployed {id}"), Renew::App(&id), |plan| {
            match plan.apps.iter_mut().find(|it| it.id == id) {
                Some(deployed) => *deployed = app,
                None => plan.apps.push(app),
            }
            Ok(())
        })
    }

    pub(crate) fn undeploy(&self, id: &str) -> Outcome {
        self.change(format!("undeployed {id}"), Renew::Nothing, |plan| {
            remove(&mut plan.apps, |it| &it.id, "application", id)
        })
    }

    /// With no `max_queue`, the queue stays as it is.
    pub(crate) fn resize(
        &self,
        pool: &str,
        size: RangeInclusive<usize>,
        max_queue: Option<usize>,
    ) -> Outcome {
        let queue = max_queue.map(|places| format!(", max-queue {places}")).unwrap_or_default();
        self.change(
            format!("resized {pool} to min {}, max {}{queue}", size.start(), size.end()),
            Renew::Nothing,
            |plan| {
                let workers = plan.pool_mut(pool)?;
                (workers.size, workers.max_queue) = (size, max_queue.or(workers.max_queue));
                Ok(())
            },
        )
    }

    /// Returns the difference that it made.
    pub(crate) fn reload(&self) -> Result<Vec<String>, ServerError> {
        let _one_at_a_time = self.changing.lock();
        let plan = self.settings.plan()?;
        let difference = self.running.load().plan.difference(&plan);
        #[cfg(feature = "admin")]
        let renew_admin_certificate = self.admin.prepare_renewal()?;
        self.apply(plan, Renew::Certificates)?;
        #[cfg(feature = "admin")]
        renew_admin_certificate();
        difference.iter().for_each(|line| tracing::info!("reload: {}", line.escape_debug()));
        tracing::info!("reloaded");
        self.changes.lock().clear();
        Ok(difference)
    }

    pub(crate) fn reload_dry_run(&self) -> Result<Vec<String>, ServerError> {
        let plan = self.settings.plan()?;
        self.check(&plan)?;
        PreparedListener::dry_run(self, &plan)?;
        Ok(self.running.load().plan.difference(&plan))
    }

    /// Applies the running plan as `edit` leaves it.
    fn change(
        &self,
        description: String,
        renew: Renew<'_>,
        edit: impl FnOnce(&mut Plan) -> Outcome,
    ) -> Outcome {
        let _one_at_a_time = self.changing.lock();
        let mut plan = self.running.load().plan.clone();
        edit(&mut plan)?;
        self.apply(plan, renew)?;
        tracing::info!("{}", description.escape_debug());
        let mut changes = self.changes.lock();
        changes.retain(|earlier| *earlier != description);
        changes.push(description);
        let surplus = changes.len().saturating_sub(REMEMBERED);
        changes.drain(..surplus);
        Ok(())
    }
}

fn remove<T>(parts: &mut Vec<T>, name_of: fn(&T) -> &String, kind: &str, name: &str) -> Outcome {
    let position = parts.iter().position(|part| name_of(part) == name);
    parts.remove(position.ok_or_else(|| ServerError::unknown(kind, name))?);
    Ok(())
}
