//! Starts the engine together with the proxies, the telemetry and the admin listener.

use std::sync::Arc;

#[cfg(feature = "admin")]
use cofferdam_admin::AdminService;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_proxy::ProxyExtension;
use cofferdam_telemetry::{AccessLog, Metrics, Telemetry};

use crate::{Server, ServerBuilder, ServerError};

#[derive(Clone, Default)]
pub(crate) struct TelemetrySettings {
    access_log: Option<AccessLog>,
    metrics: Option<Metrics>,
}

impl ServerBuilder {
    /// Keeps metrics, and logs each incident. An admin listener does both without this.
    pub fn metrics(mut self, metrics: Metrics) -> Self {
        self.telemetry.metrics = Some(metrics);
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
        let (mut settings, TelemetrySettings { access_log, metrics }) =
            (builder.settings, builder.telemetry);
        let spec = settings.read_spec()?;
        #[cfg(feature = "admin")]
        let admin = builder.admin.filter(|_| uses_sockets);
        #[cfg(feature = "admin")]
        let metrics = metrics.or_else(|| admin.as_ref().map(|_| Metrics::new()));
        let telemetry =
            Telemetry::start(access_log.as_ref(), settings.shows_query_values, metrics)?;
        settings.observer = Some(Arc::clone(&telemetry) as _);
        settings.extensions = vec![Arc::new(ProxyExtension), Arc::clone(&telemetry) as _];
        #[cfg(feature = "xml")]
        {
            let alerts = cofferdam_telemetry::ConfiguredAlerts::default();
            settings.sinks.extend(alerts.sinks());
            settings.extensions.push(Arc::new(alerts));
        }
        #[cfg(feature = "admin")]
        let admin = match admin.zip(telemetry.metrics()) {
            Some((admin, (metrics, sampler))) => {
                let admin =
                    Arc::new(AdminService::bind(&admin, metrics, sampler, &settings.sockets)?);
                settings.extensions.push(Arc::clone(&admin) as _);
                // It deploys folders even if the server has no `domain.xml`.
                settings.files.get_or_insert_with(|| Arc::new(crate::Domain::default()));
                Some(admin)
            }
            None => None,
        };
        let engine = Engine::start(settings, spec, uses_sockets)?;
        telemetry.follow(&engine);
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
