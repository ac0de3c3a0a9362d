//! Turns the model of a `domain.xml` into the same spec that builders make.

mod alerts;
mod application;
mod check;
mod connection;
mod proxy;

use std::collections::BTreeMap;
use std::fmt;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_config::{self as config, Diagnostics, Loaded, Loader};
use cofferdam_engine::lifecycle::SpecSource;
use cofferdam_engine::spec::{
    AccessLogSpec, AppSpec, HandlerSpec, HostSpec, ResponseRules, ServerSpec, Workers,
};
use cofferdam_router::BlockedPatterns;

use crate::{IntoHandler, ServerBuilder, ServerError};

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
    handlers: BTreeMap<String, HandlerSpec>,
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
    pub fn handler(
        mut self,
        name: impl Into<String>,
        handler: impl IntoHandler, // To return a response, write `handler_fn(|request| ..)`.
    ) -> Self {
        self.handlers.insert(name.into(), handler.into_spec());
        self
    }

    fn loader(&self) -> Loader {
        Loader::new().handlers(self.handlers.keys())
    }

    /// Adds what `model` describes to `spec`. A setting that the program made itself wins.
    fn add_server(&self, model: &config::Server, spec: &mut ServerSpec) -> Result<(), ServerError> {
        for connection in &model.connections {
            spec.connections.push(connection::spec(connection)?);
        }
        for host in &model.hosts {
            let with_ports = host.host_ports.iter().map(|(name, port)| format!("{name}:{port}"));
            spec.access_logs.extend(host.access_log.as_ref().map(|it| access_log(it, Some(host))));
            spec.hosts.push(HostSpec {
                name: host.name.clone(),
                host_names: host.host_names.iter().cloned().chain(with_ports).collect(),
                matches_ports: !host.host_ports.is_empty(),
                default_host_fallback: host.default_host_fallback,
                workers: host.pool.as_ref().map(workers).transpose()?,
                tls: host.tls.as_ref().map(connection::certificate),
            });
        }
        for application in &model.applications {
            spec.apps.push(self.app(application)?);
        }
        spec.blocked = add_patterns(mem::take(&mut spec.blocked), &model.blocked_url_patterns);
        add_response_rules(&mut spec.responses, model);
        spec.access_logs.extend(model.access_log.as_ref().map(|it| access_log(it, None)));
        spec.io_threads = spec.io_threads.or(model.io_threads);
        spec.spin = spec.spin.or(model.spin);
        spec.buffer_budget = spec.buffer_budget.or(model.buffer_budget);
        spec.spool_dir = spec.spool_dir.take().or_else(|| model.spool_dir.clone());
        spec.well_known_root =
            spec.well_known_root.take().or_else(|| model.well_known_root.clone());
        spec.spool_limit = spec.spool_limit.or(model.spool_limit);
        spec.mail = model.smtp.as_ref().map(alerts::mail);
        if let Some(url) = &model.alert_webhook {
            spec.webhook = Some(alerts::webhook(url.expose(), &model.alert_webhook_format));
        }
        spec.sources.0.clone_from(&model.files);
        spec.name.get_or_insert_with(|| model.name.clone());
        Ok(())
    }
}

impl ServerBuilder {
    /// Adds all that a `domain.xml` describes. [`Server::reload`](crate::Server::reload) reads it again.
    pub fn domain(mut self, domain: Domain) -> Self {
        self.settings.files = Some(Arc::new(domain));
        self
    }
}

impl SpecSource for Domain {
    fn extend(&self, spec: &mut ServerSpec) -> Result<(), ServerError> {
        let Some(path) = &self.path else { return Ok(()) };
        let model = log_warnings(self.loader().load(path, self.server.as_deref()))?;
        self.add_server(&model, spec)
    }

    fn read_app(
        &self,
        folder: &Path,
        id: &str,
        context_path: Option<&str>,
    ) -> Result<AppSpec, ServerError> {
        self.app(&log_warnings(self.loader().load_application(folder, id, context_path))?)
    }
}

fn log_warnings<T>(loaded: Result<Loaded<T>, Diagnostics>) -> Result<T, ServerError> {
    for warning in loaded.as_ref().map_or_else(|it| &it.warnings, |it| &it.warnings) {
        tracing::warn!("{warning}");
    }
    loaded.map(|it| it.model).map_err(|mistakes| ServerError::Files(mistakes.into()))
}

fn add_response_rules(rules: &mut ResponseRules, model: &config::Server) {
    let is_own = |name: &str| rules.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
    let added: Vec<_> =
        model.response_headers.iter().filter(|it| !is_own(&it.0)).cloned().collect();
    rules.headers.extend(added);
    let page = || model.default_error_page.clone().map(Into::into);
    rules.error_page = rules.error_page.take().or_else(page);
    for (status, page) in &model.status_error_pages {
        rules.status_error_pages.entry(*status).or_insert_with(|| page.clone().into());
    }
}

fn access_log(model: &config::AccessLog, host: Option<&config::VirtualHost>) -> AccessLogSpec {
    let names = |host: &config::VirtualHost| {
        host.host_names.iter().chain(host.host_ports.iter().map(|it| &it.0)).cloned().collect()
    };
    AccessLogSpec {
        path: model.file.clone(),
        json: model.json,
        excluded_extensions: model.exclude_extensions.clone(),
        host_names: host.map(names),
        is_exclusive: !model.use_parent_handlers,
    }
}

fn add_patterns(
    mut blocked: BlockedPatterns,
    model: &config::BlockedUrlPatterns,
) -> BlockedPatterns {
    for pattern in &model.encoded {
        blocked = blocked.encoded(pattern);
    }
    for pattern in &model.decoded {
        blocked = blocked.decoded(pattern);
    }
    // A null character needs no setting: no canonical path holds one.
    if model.deny_last_space_character { blocked.deny_last_space(true) } else { blocked }
}

fn workers(pool: &config::Pool) -> Result<Workers, ServerError> {
    Workers::try_from(&pool.settings).map_err(|cause| ServerError::part("pool", &pool.id, cause))
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Domain")
            .field("path", &self.path)
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}
