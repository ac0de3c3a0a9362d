//! What the server notes of each request, and makes of it: metrics, the access log and advice.
#![cfg_attr(not(feature = "admin"), allow(dead_code, reason = "only the admin reads all of it"))]

#[cfg(feature = "access-log")]
mod access_log;
#[cfg(feature = "admin")]
mod advice;
#[cfg(feature = "metrics")]
mod load;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "metrics")]
mod outcomes;
#[cfg(feature = "metrics")]
mod snapshot;
#[cfg(feature = "metrics")]
mod traffic;

#[cfg(feature = "access-log")]
pub use access_log::AccessLog;
#[cfg(feature = "xml")]
pub(crate) use access_log::ConfiguredLogs;
#[cfg(feature = "access-log")]
use access_log::{Line, OpenLog};
#[cfg(feature = "admin")]
pub(crate) use advice::advise;
use cofferdam_connector::server::RefusedRequest;
#[cfg(feature = "metrics")]
pub(crate) use metrics::{ListenerView, ServerView, scrape};
#[cfg(feature = "metrics")]
pub(crate) use outcomes::Outcomes;
#[cfg(feature = "metrics")]
pub(crate) use snapshot::PoolSnapshot;
#[cfg(feature = "metrics")]
use traffic::Answers;
#[cfg(feature = "metrics")]
pub(crate) use traffic::Traffic;

use crate::bulkhead::Refusal;
use crate::request::{Finished, Observer};

pub(crate) struct Telemetry {
    /// Answers to requests that never had a pool, such as a 404.
    #[cfg(feature = "metrics")]
    pub(crate) unrouted: Answers,
    #[cfg(feature = "access-log")]
    pub(crate) access_log: Option<OpenLog>,
}

impl Observer for Telemetry {
    fn logs_requests(&self) -> bool {
        cfg_select! {
            feature = "access-log" => self.access_log.is_some(),
            _ => false,
        }
    }

    fn finished(&self, request: &Finished<'_>) {
        // A client that left the queue is given a 503 in case it still reads, but most never do.
        let status = request.status.filter(|_| request.refusal != Some(Refusal::ClientGone));
        #[cfg(feature = "metrics")]
        match request.state {
            Some(state) => {
                let traffic = Traffic::of(&state.route.bulkhead);
                traffic.record(state, status, request.timing);
                traffic.outcomes.record(state, status, request);
            }
            None => self.unrouted.count(status),
        }
        #[cfg(feature = "access-log")]
        if let Some(log) = &self.access_log {
            log.record(&Line::of_finished(request, status));
        }
    }

    fn refused(&self, request: &RefusedRequest<'_>) {
        #[cfg(feature = "metrics")]
        self.unrouted.count(Some(request.status));
        #[cfg(feature = "access-log")]
        if let Some(log) = &self.access_log {
            log.record(&Line::of_refused(request, &crate::request::RequestId::next()));
        }
    }
}
