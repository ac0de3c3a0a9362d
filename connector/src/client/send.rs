//! The client as its owner sees it: starting calls, and closing.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::Request;

use super::dispatch::Shared;
use super::job::Job;
use super::{Call, CallHandle, Outcome, PoolStats};
use crate::Body;

/// Sends requests over its own pool of connections. Clones share the pool.
///
/// When the last clone is dropped, calls in flight still finish.
#[derive(Clone)]
pub struct Client(Arc<Owner>);

/// Tasks hold the shared state too, so this counts only the client's clones.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.begin_close();
    }
}

impl Client {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self(Arc::new(Owner(shared)))
    }

    /// Starts `request`, whose URI must be absolute. It never blocks.
    pub fn send(&self, request: Request<impl Into<Body>>) -> Call {
        Call::start(|reply| self.send_with(request, reply))
    }

    /// Starts `request`, and calls `callback` exactly once with how it ended.
    ///
    /// The callback runs on a selector, so it must not block. A panic in it is logged.
    pub fn send_with(
        &self,
        request: Request<impl Into<Body>>,
        callback: impl FnOnce(Outcome) + Send + 'static,
    ) -> CallHandle {
        let shared = &self.0.0;
        let job = Job::new(request.map(Into::into), Box::new(callback), &shared.settings);
        let handle = job.handle();
        shared.accept(job);
        handle
    }

    /// Returns the state of the pool.
    pub fn stats(&self) -> PoolStats {
        self.0.0.pool.stats()
    }

    /// Refuses new calls, and blocks until those in flight have ended and every connection is closed.
    ///
    /// What is left after `grace` fails with [`Closed`](super::ErrorKind::Closed). Returns whether nothing was.
    /// Never call it on a selector.
    pub fn close(&self, grace: Duration) -> bool {
        self.0.0.begin_close();
        self.0.0.tasks.wait_or_abort(grace)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.stats()).finish()
    }
}
