//! What the engine tells of each request to whoever keeps metrics or a log.

use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::{Delivery, RefusedRequest};
use cofferdam_monitor::journal::Fate;
use http::StatusCode;

use super::progress::Stage;
use super::{RequestMeta, RequestState};
use crate::bulkhead::Refusal;

/// Told of every request, on its selector.
pub trait Observer: Send + Sync {
    /// Whether it has any use for requests at present.
    fn is_active(&self) -> bool;

    /// Whether every pool should learn its routes, with fences or without.
    fn needs_routes(&self) -> bool;

    /// Whether it needs the referer and the user agent.
    fn logs_requests(&self) -> bool;

    /// Told once of each request that has a pool: at its end, or when its client gives up.
    fn count(&self, state: &RequestState, request: &Finished<'_>);

    fn finished(&self, request: &Finished<'_>);

    /// Told of a request whose head the listener could not accept.
    fn refused(&self, request: &RefusedRequest<'_>);
}

/// A request whose last byte is out, or whose client has gone.
pub struct Finished<'a> {
    pub meta: &'a RequestMeta,
    /// `None` if it was refused before it had a pool.
    pub state: Option<&'a RequestState>,
    /// `None` if the client left before there was an answer.
    pub status: Option<StatusCode>,
    /// Set if the answer is the engine's own, for lack of a place or a share.
    pub refusal: Option<Refusal>,
    pub delivery: Delivery,
    pub timing: Timing,
}

impl Finished<'_> {
    /// What nginx logs when the client left before there was an answer.
    pub const CLIENT_LEFT: u16 = 499;

    /// Says how it was lost, or `None` if it was served.
    pub fn fate(&self) -> Option<Fate> {
        match (self.status.map_or(Self::CLIENT_LEFT, u16::from), self.refusal) {
            (Self::CLIENT_LEFT, _) | (_, Some(Refusal::ClientGone)) => Some(Fate::GivenUp),
            (_, Some(_)) => Some(Fate::Refused),
            (status, None) => (status >= 500).then_some(Fate::Failed),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub finished: Instant,
    /// From its arrival until it got a place, or until the end if it got none.
    pub queue_wait: Duration,
    /// Its time in that place so far.
    pub service: Option<Duration>,
}

impl Timing {
    /// From its arrival until its handler or upstream was done with it.
    pub fn until_answer(&self) -> Duration {
        self.queue_wait + self.service.unwrap_or_default()
    }

    pub(super) fn new(arrived: Instant, stage: Stage) -> Self {
        let (started, returned) = stage.times();
        // A selector's clock stands still for a turn, so a worker's times can be ahead of it.
        let finished = returned.or(started).map_or(now(), |it| it.max(now()));
        Self {
            finished,
            queue_wait: started.unwrap_or(finished) - arrived,
            service: started.map(|started| returned.unwrap_or(finished) - started),
        }
    }
}
