//! The live changes, each as an edit of the running spec.

use std::ops::RangeInclusive;

use super::apply::Renew;
use super::{Engine, dry_run};
use crate::ServerError;
use crate::spec::{AppSpec, HostSpec, ListenerSpec, ServerSpec};

/// How many changes `admin status` lists.
const MAX_LISTED_CHANGES: usize = 1000;

type ChangeResult = Result<(), ServerError>;

impl Engine {
    pub fn add_connection(&self, connection: ListenerSpec) -> ChangeResult {
        self.change(
            format!("added {} {}", connection.kind(), connection.name),
            Renew::Nothing,
            |spec| {
                spec.connections.push(connection);
                Ok(())
            },
        )
    }

    pub fn remove_connection(&self, name: &str) -> ChangeResult {
        self.change(format!("removed connection {name}"), Renew::Nothing, |spec| {
            remove(&mut spec.connections, |it| &it.name, "connection", name)
        })
    }

    pub fn add_host(&self, host: HostSpec) -> ChangeResult {
        self.change(format!("added virtual host {}", host.name), Renew::Nothing, |spec| {
            spec.hosts.push(host);
            Ok(())
        })
    }

    pub fn remove_host(&self, name: &str) -> ChangeResult {
        self.change(format!("removed virtual host {name}"), Renew::Nothing, |spec| {
            if let Some(app) = spec.apps.iter().find(|app| app.host.as_deref() == Some(name)) {
                return Err(ServerError::part(
                    "virtual host",
                    name,
                    format!("undeploy `{}` first", app.id),
                ));
            }
            remove(&mut spec.hosts, |it| &it.name, "virtual host", name)
        })
    }

    pub fn deploy(&self, app: AppSpec) -> ChangeResult {
        let id = app.id.clone();
        self.change(format!("deployed {id}"), Renew::App(&id), |spec| {
            match spec.apps.iter_mut().find(|it| it.id == id) {
                Some(deployed) => *deployed = app,
                None => spec.apps.push(app),
            }
            Ok(())
        })
    }

    pub fn undeploy(&self, id: &str) -> ChangeResult {
        self.change(format!("undeployed {id}"), Renew::Nothing, |spec| {
            remove(&mut spec.apps, |it| &it.id, "application", id)
        })
    }

    /// With no `max_queue` the queue stays as it is, and `Some(None)` lifts its limit.
    pub fn resize(
        &self,
        pool: &str,
        size: RangeInclusive<usize>,
        max_queue: Option<Option<usize>>,
    ) -> ChangeResult {
        if let Some(registered) = self.registered.iter().find(|it| it.id == pool) {
            return registered.resize(size, max_queue);
        }
        let queue = match max_queue {
            Some(Some(places)) => format!(", max-queue {places}"),
            Some(None) => ", max-queue unbounded".into(),
            None => String::new(),
        };
        self.change(
            format!("resized {pool} to min {}, max {}{queue}", size.start(), size.end()),
            Renew::Nothing,
            |spec| {
                let workers = spec.pool_mut(pool)?;
                (workers.size, workers.max_queue) = (size, max_queue.unwrap_or(workers.max_queue));
                Ok(())
            },
        )
    }

    /// Has the fences of these pools only report, or act again.
    pub fn observe(&self, pools: &[String], observe: bool) -> ChangeResult {
        let description = format!("set observe to {observe} in {}", pools.join(", "));
        self.change(description, Renew::Nothing, |spec| {
            pools.iter().try_for_each(|pool| spec.pool_mut(pool).map(|it| it.observe = observe))
        })
    }

    /// Returns the difference that it made.
    pub fn reload(&self) -> Result<Vec<String>, ServerError> {
        let _one_at_a_time = self.changing.lock();
        let spec = self.settings.read_spec()?;
        let difference = self.running.load().spec.difference(&spec);
        self.apply(spec, Renew::Files)?;
        for line in &difference {
            tracing::info!("reload: {}", line.escape_debug());
        }
        tracing::info!("reloaded");
        self.changes.lock().clear();
        Ok(difference)
    }

    pub fn reload_dry_run(&self) -> Result<Vec<String>, ServerError> {
        let spec = self.settings.read_spec()?;
        self.validate(&spec)?;
        dry_run(&spec, &self.settings.extensions).first()?;
        Ok(self.running.load().spec.difference(&spec))
    }

    /// Applies the running spec as `edit` leaves it.
    fn change(
        &self,
        description: String,
        renew: Renew<'_>,
        edit: impl FnOnce(&mut ServerSpec) -> ChangeResult,
    ) -> ChangeResult {
        let _one_at_a_time = self.changing.lock();
        let mut spec = self.running.load().spec.clone();
        edit(&mut spec)?;
        spec.digest_files();
        self.apply(spec, renew)?;
        tracing::info!("{}", description.escape_debug());
        let mut changes = self.changes.lock();
        changes.retain(|earlier| *earlier != description);
        changes.push(description);
        let surplus = changes.len().saturating_sub(MAX_LISTED_CHANGES);
        changes.drain(..surplus);
        Ok(())
    }
}

fn remove<T>(
    parts: &mut Vec<T>,
    name_of: fn(&T) -> &String,
    kind: &str,
    name: &str,
) -> ChangeResult {
    let position = parts.iter().position(|part| name_of(part) == name);
    parts.remove(position.ok_or_else(|| ServerError::unknown(kind, name))?);
    Ok(())
}
