//! The one record of a routed request, which its selector, its worker and the watchdog all see.

use std::any::Any;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::Answer;
use cofferdam_connector::{BodyError, Budget};
use cofferdam_pool::Subject;
use cofferdam_pool::admission::Holder;
use parking_lot::Mutex;

use super::progress::{Progress, Stage};
use super::route::RouteMatch;
use super::streams::Leases;
use super::{ListenerDispatcher, RequestMeta, Shared};
use crate::bulkhead::Refusal;
use crate::operator_rules::Verdict;

pub struct RequestState {
    pub meta: RequestMeta,
    pub route: RouteMatch,
    pub(super) listener: Arc<ListenerDispatcher>,
    /// The generation of the routing table that routed it.
    pub(super) generation: u64,
    /// The `max-queue-wait` of its pool when it was routed. It covers all of its waits together.
    pub(super) longest_wait: Duration,
    pub(super) verdict: Verdict,
    pub(super) progress: Mutex<Progress>,
}

impl RequestState {
    /// Returns the request that a running task or a held place serves.
    pub fn of(subject: &dyn Subject) -> Option<&Self> {
        (subject as &dyn Any).downcast_ref()
    }

    pub fn shared(&self) -> &Shared {
        &self.listener.shared
    }

    /// Returns its host and target, safe to show anywhere.
    pub fn url(&self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let target = super::shown_target(self.meta.target(), self.shared().shows_query_values);
            write!(f, "{}{target}", self.route.host())
        })
    }

    /// Ready when an event stream that answers it should end: if the server drains, and a browser
    /// would ask again. Such a stream has no end of its own, and a part of an event is discarded.
    pub async fn until_reconnect(&self) {
        if self.meta.method != http::Method::GET {
            return std::future::pending().await;
        }
        super::changes::until(|| self.shared().draining.load(Relaxed)).await;
    }

    pub fn is_draining(&self) -> bool {
        self.shared().draining.load(Relaxed)
            || self.listener.closed.load(Relaxed)
            || self.route.mounted.app.retired.load(Relaxed)
    }

    /// Tells the fence that its handler has sent a part of the answer, and so is not hung.
    pub(crate) fn note_progress(&self) {
        if let Some(admitted) = &self.progress.lock().on_worker {
            admitted.place.progress(Instant::now());
        }
    }

    pub(crate) fn has_returned(&self) -> bool {
        matches!(self.progress.lock().stage, Stage::Dropped | Stage::Returned { .. })
    }

    /// Says whether its pool would refuse it now, so that its body need not be read.
    pub fn check(&self) -> Result<(), Refusal> {
        Ok(self.route.bulkhead.admission.check(self.labels(), now())?)
    }

    /// Counts and logs its refusal, and returns the answer.
    pub fn refuse(&self, refusal: Refusal) -> Answer {
        self.progress.lock().refusal = Some(refusal);
        self.abandon();
        let cause = (refusal == Refusal::Fenced).then(|| self.fence_cause()).flatten();
        self.route.bulkhead.refuse(refusal, cause.as_deref())
    }

    /// Returns the answer to a request whose body could not be received.
    pub fn refuse_body(&self, error: &BodyError) -> Answer {
        match error {
            BodyError::OverBudget => self.refuse(Refusal::NoMemory),
            _ => Answer::error(error.status(), error),
        }
    }

    pub fn upstream(&self) -> Option<Arc<str>> {
        self.progress.lock().upstream.clone()
    }

    pub fn set_upstream(&self, upstream: Arc<str>) {
        self.progress.lock().upstream = Some(upstream);
    }

    /// Takes its part of the pool's share of connections, for a tunnel that outlives the answer.
    pub fn take_connection_lease(&self) -> Leases {
        let in_flight = &mut self.progress.lock().in_flight;
        in_flight.as_mut().map(|it| std::mem::take(&mut it.connection)).unwrap_or_default()
    }

    /// Returns whom its connection, descriptors, memory and spool are charged to within its pool.
    pub fn holder(&self) -> Holder {
        let client = match self.meta.client.address.ip().to_canonical() {
            IpAddr::V4(address) => address.to_bits().into(),
            // One subscriber usually has a whole /64.
            IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
        };
        Holder { route: self.route.key, client: client.max(1) }
    }

    /// Makes a budget for its buffered bodies.
    pub fn memory(&self) -> Budget {
        self.route.bulkhead.shares.budget(self.holder())
    }
}

impl fmt::Display for RequestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} (request {})", self.meta.method, self.url(), self.meta.id)
    }
}
