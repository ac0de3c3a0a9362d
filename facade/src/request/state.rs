//! One routed request, as its selector, its worker and the watchdog all see it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cofferdam_pool::Subject;
use cofferdam_router::CanonicalPath;

use super::rendezvous::Rendezvous;
use super::{ListenerDispatcher, RequestMeta};
use crate::bulkhead::Bulkhead;
use crate::runtime::{Mounted, Shared};

/// A report shows no more of a URL than this.
const LONGEST_SHOWN_TARGET: usize = 300;

pub(crate) struct RequestState {
    pub(crate) meta: RequestMeta,
    pub(crate) route: RouteMatch,
    pub(crate) front: Arc<ListenerDispatcher>,
    pub(crate) rendezvous: Rendezvous,
    /// Set by a handler whose pool's size is what protects an upstream.
    pub(crate) irreplaceable: AtomicBool,
}

/// What routing found. It keeps the pool and the handler alive through any change.
pub(crate) struct RouteMatch {
    pub(crate) host: Box<str>,
    pub(crate) path: CanonicalPath<'static>,
    /// Where the handler's URI ends in `path`.
    pub(crate) handler_end: usize,
    pub(crate) bulkhead: Arc<Bulkhead>,
    pub(crate) mounted: Arc<Mounted>,
}

impl RequestState {
    /// Returns the request that a running task serves.
    pub(crate) fn of(subject: &dyn Subject) -> Option<&Self> {
        (subject as &dyn Any).downcast_ref()
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.front.shared
    }

    /// Returns its host and target, safe to show anywhere.
    pub(crate) fn url(&self) -> impl fmt::Display {
        let target = self.meta.uri.path_and_query().map_or("/", |it| it.as_str()).as_bytes();
        let shown = &target[..target.len().min(LONGEST_SHOWN_TARGET)];
        fmt::from_fn(move |f| write!(f, "{}{}", self.route.host, shown.escape_ascii()))
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.shared().draining.load(Relaxed)
            || self.front.closed.load(Relaxed)
            || self.route.mounted.app.retired.load(Relaxed)
    }

    /// Notes that nobody waits for the answer, and interrupts the handler if it asked for that.
    pub(crate) fn abandon(&self) {
        if let Some(task) = self.rendezvous.abandon()
            && let Err(rejected) = self.shared().background.execute(move || _ = task.interrupt())
        {
            tracing::warn!(%rejected, "cannot interrupt {self}");
        }
    }
}

impl fmt::Display for RequestState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} (request {})", self.meta.method, self.url(), self.meta.id)
    }
}
