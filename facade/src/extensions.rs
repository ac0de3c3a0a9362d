//! Starts the engine together with the proxies, the telemetry and the admin listener.

use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::Arc;

#[cfg(feature = "admin")]
use cofferdam_admin::AdminService;
use cofferdam_engine::lifecycle::{Engine, Sampler};
use cofferdam_engine::spec::{ServerSpec, Transport};
use cofferdam_proxy::ProxyExtension;
use cofferdam_telemetry::{AccessLog, Metrics, StateFolder, StateKeeper, Telemetry};

use crate::{Server, ServerBuilder, ServerError};

#[derive(Clone, Default)]
pub(crate) struct TelemetrySettings {
    access_log: Option<AccessLog>,
    metrics: Option<Metrics>,
    state: Option<StatePath>,
}

#[derive(Clone)]
enum StatePath {
    Folder(PathBuf),
    Root(PathBuf),
}

impl StatePath {
    fn folder(self, spec: &ServerSpec) -> Option<StateFolder> {
        let root = match self {
            Self::Folder(path) => return Some(StateFolder::new(path)),
            Self::Root(root) => root,
        };
        let mut addresses = spec.connections.iter().filter_map(|it| match &it.transport {
            Transport::Port(port) => port.address.to_socket_addrs().ok()?.next(),
            Transport::Dial(_) => None,
        });
        let address = addresses.next().filter(|address| address.port() != 0)?;
        Some(StateFolder::of_listener(&root, address))
    }
}

impl ServerBuilder {
    /// Keeps metrics. An admin listener does that without this.
    pub fn metrics(mut self, metrics: Metrics) -> Self {
        self.telemetry.metrics = Some(metrics);
        self
    }

    /// Keeps incidents, rules, and what was learned and blamed in this folder, for the next start.
    ///
    /// Give each server a folder of its own. One that is damaged or unwritable is logged, and the
    /// server runs without it.
    pub fn state_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.telemetry.state = Some(StatePath::Folder(folder.into()));
        self
    }

    /// Like [`state_dir`](Self::state_dir), with a folder in `root` that is named after the first
    /// listener's address. A server on port 0 keeps nothing, since no later one has its address.
    pub fn state_dir_in(mut self, root: impl Into<PathBuf>) -> Self {
        self.telemetry.state = Some(StatePath::Root(root.into()));
        self
    }

    /// Writes a line for each request.
    pub fn access_log(mut self, log: AccessLog) -> Self {
        self.telemetry.access_log = Some(log);
        self
    }
}

impl Server {
    /// Without sockets, nothing is bound or dialled, and there is no admin listener.
    pub(crate) fn launch(builder: ServerBuilder, uses_sockets: bool) -> Result<Self, ServerError> {
        let (mut settings, TelemetrySettings { access_log, metrics, state }) =
            (builder.settings, builder.telemetry);
        let spec = settings.read_spec()?;
        #[cfg(feature = "admin")]
        let admin = builder.admin.filter(|_| uses_sockets);
        #[cfg(feature = "admin")]
        let metrics = metrics.or_else(|| admin.as_ref().map(|_| Metrics::new()));
        let sampler = Arc::<Sampler>::default();
        settings.sampler = Some(Arc::clone(&sampler));
        let folder = state.and_then(|path| path.folder(&spec)).map(Arc::new);
        let keeper = folder.clone().map(|folder| {
            StateKeeper::open(folder, Arc::clone(&sampler), &settings.operator_rules)
        });
        let telemetry =
            Telemetry::start(access_log.as_ref(), settings.shows_query_values, metrics, folder)?;
        settings.observer = Some(Arc::clone(&telemetry) as _);
        settings.extensions = vec![Arc::new(ProxyExtension), Arc::clone(&telemetry) as _];
        settings.extensions.extend(keeper.clone().map(|keeper| keeper as _));
        #[cfg(feature = "xml")]
        {
            let alerts = cofferdam_telemetry::ConfiguredAlerts::default();
            settings.sinks.extend(alerts.sinks());
            settings.extensions.push(Arc::new(alerts));
        }
        #[cfg(feature = "admin")]
        let admin = match admin.zip(telemetry.metrics()) {
            Some((admin, metrics)) => {
                let admin = Arc::new(AdminService::bind(
                    &admin,
                    metrics,
                    Arc::clone(&telemetry),
                    sampler,
                    &settings,
                )?);
                settings.extensions.push(Arc::clone(&admin) as _);
                // It deploys folders even if the server has no `domain.xml`.
                settings.files.get_or_insert_with(|| Arc::new(crate::Domain::default()));
                Some(admin)
            }
            None => None,
        };
        let engine = Engine::start(settings, spec, uses_sockets)?;
        telemetry.follow(&engine);
        if let Some(Err(error)) = keeper.map(|keeper| keeper.follow(&engine)) {
            tracing::warn!(%error, "cannot keep the state folder current");
        }
        Ok(Self {
            #[cfg(feature = "admin")]
            admin: admin.inspect(|admin| admin.open(&engine)),
            telemetry,
            engine,
        })
    }

    /// Opens the [`AccessLog`] again by its name, after a rotation.
    pub fn reopen_access_log(&self) {
        self.telemetry.reopen_logs();
    }
}

#[cfg(feature = "admin")]
impl ServerBuilder {
    /// Serves the probes, the metrics, the admin API and the dashboard.
    pub fn admin(mut self, admin: crate::Admin) -> Self {
        self.admin = Some(admin);
        self
    }
}

#[cfg(feature = "admin")]
impl Server {
    /// Returns the address that the [`Admin`](crate::Admin) listener has bound.
    pub fn admin_address(&self) -> Option<std::net::SocketAddr> {
        self.admin.as_deref().map(AdminService::address)
    }

    /// Returns the admin listener's token, whether given or made.
    pub fn admin_token(&self) -> Option<&str> {
        self.admin.as_deref().map(AdminService::token)
    }
}
