//! What the server notes of each request, and makes of it: metrics, the access log and advice.

mod access_log;
mod advice;
mod load;
mod metrics;
mod outcomes;
mod snapshot;
mod traffic;

pub use access_log::AccessLog;
pub(crate) use access_log::ConfiguredLogs;
use access_log::{Line, OpenLog};
pub(crate) use advice::advise;
use cofferdam_connector::server::RefusedRequest;
pub(crate) use metrics::{ListenerView, ServerView, scrape};
pub(crate) use outcomes::Outcomes;
pub(crate) use snapshot::PoolSnapshot;
use traffic::Answers;
pub(crate) use traffic::Traffic;

use crate::ServerError;
use crate::bulkhead::Refusal;
use crate::request::{Finished, Observer, RequestId};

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
    fn logs_requests(&self) -> bool {
        self.access_log.is_some()
    }

    fn finished(&self, request: &Finished<'_>) {
        // A client that left the queue is given a 503 in case it still reads, but most never do.
        let status = request.status.filter(|_| request.refusal != Some(Refusal::ClientGone));
        match request.state {
            Some(state) => {
                let traffic = Traffic::of(&state.route.bulkhead);
                traffic.record(state, status, request.timing);
                traffic.outcomes.record(state, status, request);
            }
            None => self.unrouted.count(status),
        }
        if let Some(log) = &self.access_log {
            log.record(&Line::of_finished(request, status));
        }
    }

    fn refused(&self, request: &RefusedRequest<'_>) {
        self.unrouted.count(Some(request.status));
        if let Some(log) = &self.access_log {
            log.record(&Line::of_refused(request, &RequestId::next()));
        }
    }
}
