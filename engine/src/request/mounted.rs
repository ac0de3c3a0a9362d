//! A handler as requests know it.

use std::any::Any;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::ArcSwapOption;
use cofferdam_connector::Body;
use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::{Answer, ConnectionScope, Hangup, Upload};
use crossbeam_utils::CachePadded;
use http::request::Parts;

use super::RequestState;
use crate::spec::MountSpec;

/// Serves a request on a worker, and leaves its reply in the request's state.
pub trait WorkerHandler: Send + Sync {
    fn run(&self, head: Parts, body: Body, state: Arc<RequestState>);
}

/// Serves a request on its selector, with no thread. It takes a place with [`RequestState::admit`].
pub trait SelectorHandler: Any + Send + Sync {
    /// The future is dropped if the client is surely gone.
    fn serve(self: Arc<Self>, exchange: Exchange) -> LocalFuture<Answer>;
}

/// A routed request whose body has not been read.
pub struct Exchange<B = Upload> {
    pub head: Parts,
    pub upload: B,
    pub hangup: Hangup,
    pub connection: ConnectionScope,
    pub state: Arc<RequestState>,
}

impl Exchange {
    /// Takes the head and the body, for a future that outlives this borrow.
    pub(super) fn take(&mut self) -> Self {
        Self {
            head: take_head(&mut self.head),
            upload: mem::take(&mut self.upload),
            hangup: self.hangup.clone(),
            connection: self.connection.clone(),
            state: Arc::clone(&self.state),
        }
    }
}

pub(super) fn take_head(head: &mut Parts) -> Parts {
    mem::replace(head, http::Request::new(()).into_parts().0)
}

/// What a request keeps of the version of the application that it was routed to.
pub struct Context {
    pub id: String,
    pub context_path: String,
    pub(crate) retired: AtomicBool,
}

/// One handler in one version of an application.
pub struct Mounted {
    pub app: Arc<Context>,
    /// If there is one, requests go to it and not to a worker.
    pub(crate) on_selector: Option<Arc<dyn SelectorHandler>>,
    /// Emptied when the handler stops, so that a request's state never keeps the user's handler.
    pub(super) on_worker: ArcSwapOption<Box<dyn WorkerHandler>>,
    pub max_body_size: Option<u64>,
    pub watched: bool,
    pub(super) is_lenient: bool,
    /// Set when the grace period of a replaced version is over. No request of it starts after that.
    pub expired: AtomicBool,
    /// Requests from routing until their last byte is out.
    pub in_flight: CachePadded<AtomicUsize>,
    /// Requests from their submit until the handler returns, which can be after their last byte.
    pub(super) submitted: CachePadded<AtomicUsize>,
}

impl Mounted {
    pub fn new(
        app: Arc<Context>,
        spec: &MountSpec,
        on_worker: Option<Box<dyn WorkerHandler>>,
        on_selector: Option<Arc<dyn SelectorHandler>>,
    ) -> Self {
        Self {
            app,
            on_selector,
            on_worker: ArcSwapOption::from_pointee(on_worker),
            max_body_size: spec.max_body_size,
            watched: spec.watched,
            is_lenient: spec.is_lenient(),
            expired: AtomicBool::new(false),
            in_flight: CachePadded::default(),
            submitted: CachePadded::default(),
        }
    }

    pub(crate) fn is_on_selector(&self) -> bool {
        self.on_selector.is_some()
    }

    pub(crate) fn is_unused(&self) -> bool {
        // In this order, because a request is submitted while it is in flight.
        self.in_flight.load(SeqCst) == 0 && self.submitted.load(SeqCst) == 0
    }

    pub(crate) fn forget_handler(&self) {
        self.on_worker.store(None);
    }
}
