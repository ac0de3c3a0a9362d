//! Turns the model of a `domain.xml` into the same plan that builders make.

mod application;
mod connection;
mod connector;
mod difference;
mod listener_kinds;
mod proxy;
mod watchdog;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_config::{self as config, Diagnostics, Loaded, Loader};
pub(crate) use difference::unshown_differences;

use crate::spec::Plan;
use crate::{Handler, Host, ServerError, Workers};

/// A JEUS-style `domain.xml`, and the Rust handlers that its applications may name.
///
/// ```no_run
/// use cofferdam::{Domain, Server, handler_fn, reply};
///
/// let domain = Domain::new("domain.xml").handler("hello", handler_fn(|_| Ok(reply::text("Hello!"))));
/// let server = Server::builder().domain(domain).start()?;
/// # Ok::<(), cofferdam::ServerError>(())
/// ```
///
/// The default one has no file. Its handlers are for the folders that an admin deploys.
#[derive(Clone, Default)]
#[must_use]
pub struct Domain {
    path: Option<PathBuf>,
    server: Option<String>,
    handlers: BTreeMap<String, Arc<dyn Handler>>,
}

impl Domain {
    /// Names the file. It is read when the server starts, and its warnings go to the log.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// Picks one of the file's several servers.
    pub fn server(self, name: impl Into<String>) -> Self {
        Self { server: Some(name.into()), ..self }
    }

    /// Registers the handler that `<handler><name>` calls `name`.
    pub fn handler(mut self, name: impl Into<String>, handler: impl Handler) -> Self {
        self.handlers.insert(name.into(), Arc::new(handler));
        self
    }

    fn loader(&self) -> Loader {
        Loader::new().handlers(self.handlers.keys())
    }

    /// Reads the files, and adds what they describe to `plan`.
    pub(crate) fn extend(&self, mut plan: Plan) -> Result<Plan, ServerError> {
        let Some(path) = &self.path else { return Ok(plan) };
        let model = logging_warnings(self.loader().load(path, self.server.as_deref()))?;
        for connection in &model.connections {
            plan.connections.push(connection::plan(connection)?);
        }
        for host in &model.hosts {
            let workers = host.pool.as_ref().map(workers).transpose()?;
            plan.hosts.push(Host { workers, ..Host::new(&host.name, &host.host_names) });
        }
        for application in &model.applications {
            plan.apps.push(self.app(application)?);
        }
        let patterns = &model.blocked_url_patterns;
        plan.blocked =
            patterns.encoded.iter().fold(plan.blocked, |blocked, it| blocked.encoded(it));
        plan.blocked =
            patterns.decoded.iter().fold(plan.blocked, |blocked, it| blocked.decoded(it));
        // A null character needs no setting: no canonical path holds one.
        if patterns.deny_last_space_character {
            plan.blocked = plan.blocked.deny_last_space(true);
        }
        plan.io_threads = plan.io_threads.or(model.io_threads);
        plan.buffer_budget = plan.buffer_budget.or(model.buffer_budget);
        plan.mail = model.smtp.as_ref().map(watchdog::mail).transpose()?;
        plan.webhook =
            model.alert_webhook.as_ref().map(|url| proxy::webhook(url.expose())).transpose()?;
        plan.files = Some(Arc::new(model));
        Ok(plan)
    }
}

fn logging_warnings<T>(loaded: Result<Loaded<T>, Diagnostics>) -> Result<T, Diagnostics> {
    let warnings = loaded.as_ref().map_or_else(|it| &it.warnings, |it| &it.warnings);
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    loaded.map(|it| it.model)
}

fn workers(pool: &config::Pool) -> Result<Workers, ServerError> {
    let defaults = Workers::new(pool.min..=pool.max);
    let policy = pool.watchdog.as_ref().map(watchdog::policy).transpose();
    Ok(Workers {
        max_queue: pool.max_queue,
        max_queue_wait: pool.max_queue_wait.unwrap_or(defaults.max_queue_wait),
        max_idle_time: pool.max_idle_time.unwrap_or(defaults.max_idle_time),
        max_per_client: pool.max_per_client,
        policy: policy.map_err(|cause| ServerError::part("pool", &pool.id, cause))?,
        ..defaults
    })
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Domain")
            .field("path", &self.path)
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}
