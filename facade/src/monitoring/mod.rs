//! Starts and stops the metrics, the access log and the admin listener with their server.

#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "metrics")]
mod sampler;

use std::sync::Arc;

#[cfg(feature = "metrics")]
pub use metrics::Metrics;
#[cfg(feature = "metrics")]
pub(crate) use sampler::Sampler;

#[cfg(feature = "admin")]
use crate::admin::AdminService;
use crate::request::Observer;
use crate::runtime::{AdminHooks, Engine};
use crate::telemetry::Telemetry;
use crate::{Outcome, ServerBuilder, ServerError};

pub(crate) struct Monitoring {
    telemetry: Arc<Telemetry>,
    /// `None` if there are neither metrics nor an admin listener.
    #[cfg(feature = "metrics")]
    metrics: Option<(Metrics, Arc<Sampler>)>,
    #[cfg(feature = "admin")]
    pub(crate) admin: Arc<AdminService>,
}

impl Monitoring {
    /// Does all that can fail. Without sockets, there is no admin listener.
    #[cfg_attr(not(feature = "admin"), expect(unused_variables, reason = "nothing listens"))]
    pub(crate) fn prepare(
        builder: &ServerBuilder,
        uses_sockets: bool,
    ) -> Result<Self, ServerError> {
        let telemetry = Arc::new(Telemetry {
            #[cfg(feature = "access-log")]
            access_log: builder.access_log.as_ref().map(crate::AccessLog::open).transpose()?,
            #[cfg(feature = "metrics")]
            unrouted: Default::default(),
        });
        #[cfg(feature = "metrics")]
        let metrics = builder.metrics.clone();
        #[cfg(feature = "admin")]
        let admin = builder.admin.as_ref().filter(|_| uses_sockets);
        #[cfg(feature = "admin")]
        let metrics = metrics.or_else(|| admin.map(|_| Metrics::new()));
        #[cfg(feature = "metrics")]
        let metrics = match metrics {
            Some(metrics) => Some((metrics, Sampler::start().map_err(ServerError::server)?)),
            None => None,
        };
        Ok(Self {
            #[cfg(feature = "admin")]
            admin: Arc::new(match admin.zip(metrics.clone()) {
                Some((admin, (metrics, sampler))) => {
                    AdminService::bind(admin, metrics, sampler, &builder.settings.sockets)?
                }
                None => AdminService::default(),
            }),
            telemetry,
            #[cfg(feature = "metrics")]
            metrics,
        })
    }

    #[cfg_attr(not(feature = "metrics"), expect(unused_variables, reason = "nothing reads it"))]
    pub(crate) fn open(&self, engine: &Arc<Engine>) {
        #[cfg(feature = "metrics")]
        if let Some((metrics, sampler)) = &self.metrics {
            metrics.follow(engine, &self.telemetry);
            sampler.follow(engine);
        }
        #[cfg(feature = "admin")]
        self.admin.open(engine);
    }
}

impl AdminHooks for Monitoring {
    fn observer(&self) -> Option<Arc<dyn Observer>> {
        let is_read = self.telemetry.logs_requests();
        #[cfg(feature = "metrics")]
        let is_read = is_read || self.metrics.is_some();
        is_read.then(|| Arc::clone(&self.telemetry) as _)
    }

    fn prepare_renewal(&self) -> Result<Box<dyn FnOnce() + '_>, ServerError> {
        cfg_select! {
            feature = "admin" => self.admin.prepare_renewal(),
            _ => Ok(Box::new(|| ())),
        }
    }

    #[cfg_attr(not(feature = "admin"), expect(unused_variables, reason = "nobody waits for it"))]
    fn close(&self, outcome: &Outcome) {
        #[cfg(feature = "access-log")]
        if let Some(log) = &self.telemetry.access_log {
            log.close();
        }
        #[cfg(feature = "admin")]
        self.admin.close(outcome);
        #[cfg(feature = "metrics")]
        if let Some((_, sampler)) = &self.metrics {
            sampler.stop();
        }
    }
}

#[cfg(feature = "access-log")]
impl crate::Server {
    /// Opens the [`AccessLog`](crate::AccessLog) again by its name, after a rotation.
    pub fn reopen_access_log(&self) {
        if let Some(log) = &self.monitoring.telemetry.access_log {
            log.reopen();
        }
        #[cfg(feature = "xml")]
        self.engine.access_logs.reopen();
    }
}
