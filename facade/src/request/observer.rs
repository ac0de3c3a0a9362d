//! What the engine tells of each request to whoever keeps metrics or a log.
#![cfg_attr(not(feature = "admin"), expect(dead_code, reason = "nothing observes"))]

use std::any::Any;
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::Delivery;
use http::StatusCode;
use http::request::Parts;

use super::{RequestMeta, RequestState};

/// Told of every request, on its selector.
pub(crate) trait Observer: Send + Sync {
    /// Returns what it wants to keep of the head until [`finished`](Self::finished).
    fn arrived(&self, head: &Parts) -> Option<Box<dyn Any>>;

    fn finished(&self, request: Finished<'_>);
}

/// A request whose last byte is out, or whose client has gone.
pub(crate) struct Finished<'a> {
    pub(crate) meta: &'a RequestMeta,
    /// `None` if it was refused before it had a pool.
    pub(crate) visit: Option<&'a RequestState>,
    /// `None` if the client went before there was an answer.
    pub(crate) status: Option<StatusCode>,
    pub(crate) delivery: Delivery,
    pub(crate) kept: Option<Box<dyn Any>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) finished: Instant,
    /// From its arrival until a worker took it, or until the end if none did.
    pub(crate) queue_wait: Duration,
    /// Its time on a worker so far.
    pub(crate) service: Option<Duration>,
}

impl Finished<'_> {
    pub(crate) fn timing(&self) -> Timing {
        let (started, returned) = self.visit.map(|it| it.rendezvous.times()).unwrap_or_default();
        // A selector's clock stands still for a turn.
        let finished = returned.or(started).map_or(now(), |it| it.max(now()));
        Timing {
            finished,
            queue_wait: started.unwrap_or(finished) - self.meta.at,
            service: started.map(|started| returned.unwrap_or(finished) - started),
        }
    }
}
