//! What the engine tells of each request to whoever keeps metrics or a log.
#![cfg_attr(not(feature = "admin"), allow(dead_code, reason = "each observer reads a part"))]

use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::{Delivery, RefusedRequest};
use http::StatusCode;

use super::{RequestMeta, RequestState};
use crate::bulkhead::Refusal;

/// Told of every request, on its selector.
pub(crate) trait Observer: Send + Sync {
    /// Whether it needs the referer and the user agent.
    fn logs_requests(&self) -> bool;

    fn finished(&self, request: &Finished<'_>);

    /// Told of a request whose head the listener could not accept.
    fn refused(&self, request: &RefusedRequest<'_>);
}

/// A request whose last byte is out, or whose client has gone.
pub(crate) struct Finished<'a> {
    pub(crate) meta: &'a RequestMeta,
    /// `None` if it was refused before it had a pool.
    pub(crate) state: Option<&'a RequestState>,
    /// `None` if the client left before there was an answer.
    pub(crate) status: Option<StatusCode>,
    /// Set if the answer is the engine's own, for lack of a place or a share.
    pub(crate) refusal: Option<Refusal>,
    pub(crate) delivery: Delivery,
    pub(crate) timing: Timing,
}

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) finished: Instant,
    /// From its arrival until it got a place, or until the end if it got none.
    pub(crate) queue_wait: Duration,
    /// Its time in that place so far.
    pub(crate) service: Option<Duration>,
}

impl Timing {
    pub(super) fn new(
        arrived: Instant,
        started: Option<Instant>,
        returned: Option<Instant>,
    ) -> Self {
        // A selector's clock stands still for a turn, so a worker's times can be ahead of it.
        let finished = returned.or(started).map_or(now(), |it| it.max(now()));
        Self {
            finished,
            queue_wait: started.unwrap_or(finished) - arrived,
            service: started.map(|started| returned.unwrap_or(finished) - started),
        }
    }
}
