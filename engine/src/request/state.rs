//! The one record of a routed request, which its selector, its worker and the watchdog all see.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use cofferdam_connector::BodyError;
use cofferdam_connector::reactor::now;
use cofferdam_connector::server::Answer;
use cofferdam_monitor::mask_query;
use cofferdam_pool::Subject;
use cofferdam_pool::admission::Place;
use cofferdam_pool::task::Interrupter;
use http::StatusCode;
use parking_lot::Mutex;

use super::route::RouteMatch;
use super::streams::Leases;
use super::{ListenerDispatcher, Reply, RequestMeta, Shared};
use crate::bulkhead::{ClientGuard, Refusal};

/// A report shows no more of a URL than this.
const LONGEST_SHOWN_TARGET: usize = 300;

pub struct RequestState {
    pub meta: RequestMeta,
    pub route: RouteMatch,
    pub(super) listener: Arc<ListenerDispatcher>,
    /// The generation of the routing table that routed it.
    pub(super) generation: u64,
    pub(super) progress: Mutex<Progress>,
}

/// All that changes as a request is served.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) leases: Leases,
    /// What a request on a worker holds of its pool.
    pub(super) place: Option<Place>,
    pub(super) client: Option<ClientGuard>,
    /// Whether those two stay after the handler has returned.
    pub(super) keeps_place: bool,
    /// Whether the selector has finished with it, and so will not take over a kept place.
    pub(super) delivered: bool,
    /// When it got a worker or a place.
    pub(super) started: Option<Instant>,
    /// When its handler returned, or its task was dropped without running.
    pub(super) returned: Option<Instant>,
    pub(super) suspension_limit: Option<Duration>,
    pub(super) reply: Option<Reply>,
    /// Whether the selector has stopped waiting for a reply.
    pub(super) answered: bool,
    pub(super) selector: Option<Waker>,
    /// Whether nobody waits for the answer any more, and whom to tell when that happens.
    pub(super) abandoned: bool,
    pub(super) interrupter: Option<Interrupter>,
    pub(super) status: Option<StatusCode>,
    pub(super) refusal: Option<Refusal>,
    pub(super) upstream: Option<Arc<str>>,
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
            let target = self.meta.target().as_bytes();
            let target = target[..target.len().min(LONGEST_SHOWN_TARGET)].escape_ascii();
            if self.shared().shows_query_values {
                write!(f, "{}{target}", self.route.host())
            } else {
                write!(f, "{}{}", self.route.host(), mask_query(&target.to_string()))
            }
        })
    }

    pub fn is_draining(&self) -> bool {
        self.shared().draining.load(Relaxed)
            || self.listener.closed.load(Relaxed)
            || self.route.mounted.app.retired.load(Relaxed)
    }

    /// Tells the fence that its handler has sent a part of the answer, and so is not hung.
    pub(crate) fn note_progress(&self) {
        if let Some(place) = &self.progress.lock().place {
            place.progress(Instant::now());
        }
    }

    pub(crate) fn has_returned(&self) -> bool {
        self.progress.lock().returned.is_some()
    }

    /// Says whether its pool would refuse it now, so that its body need not be read.
    pub fn check(&self) -> Result<(), Refusal> {
        self.route.bulkhead.check(self.route.key, now())
    }

    /// Counts and logs its refusal, and returns the answer.
    pub fn refuse(&self, refusal: Refusal) -> Answer {
        self.progress.lock().refusal = Some(refusal);
        self.abandon();
        self.route.bulkhead.refuse(refusal)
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
        std::mem::take(&mut self.progress.lock().leases)
    }

    /// Counts it against its client's `max-per-client`, if the pool has one.
    pub(super) fn count_client(&self) -> Result<Option<ClientGuard>, Refusal> {
        let (bulkhead, client) = (&self.route.bulkhead, self.meta.client.address.ip());
        let limit = bulkhead.settings.load().max_per_client;
        limit.map(|limit| bulkhead.clients.enter(client, limit)).transpose()
    }
}

impl fmt::Display for RequestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} (request {})", self.meta.method, self.url(), self.meta.id)
    }
}
