//! What the server notes of each request, and makes of it: metrics, the access log and advice.

mod access_log;
mod advice;
mod metrics;
mod prefixes;
mod snapshot;
mod traffic;

use std::any::Any;

pub use access_log::AccessLog;
use access_log::OpenLog;
pub(crate) use advice::advise;
use http::request::Parts;
pub(crate) use metrics::scrape;
pub(crate) use snapshot::PoolSnapshot;
use traffic::Answers;
pub(crate) use traffic::Traffic;

use crate::ServerError;
use crate::request::{Finished, Observer};

pub(crate) struct Telemetry {
    /// Answers to requests that never had a pool, such as a 404.
    unrouted: Answers,
    pub(crate) access_log: Option<OpenLog>,
}

impl Telemetry {
    pub(crate) fn start(access_log: Option<&AccessLog>) -> Result<Self, ServerError> {
        let access_log = access_log.map(AccessLog::open).transpose()?;
        Ok(Self { unrouted: Answers::default(), access_log })
    }
}

impl Observer for Telemetry {
    fn arrived(&self, head: &Parts) -> Option<Box<dyn Any>> {
        self.access_log.as_ref().map(|_| OpenLog::keep(head))
    }

    fn finished(&self, request: Finished<'_>) {
        let timing = request.timing();
        match request.visit {
            Some(visit) => visit.route.bulkhead.traffic.record(visit, request.status, timing),
            None => self.unrouted.count(request.status),
        }
        if let Some(log) = &self.access_log {
            log.record(&request, timing);
        }
    }
}
