//! The task of one connection: it connects, and then serves calls over HTTP/1.1 or HTTP/2.

use std::future::poll_fn;
use std::sync::Arc;

use futures_lite::FutureExt;

use super::connection_pool::ConnectPermit;
use super::dispatch::Shared;
use super::job::Job;
use super::lease::PooledConnection;
use super::{ErrorKind, http1, retry};
use crate::reactor::{after, now};
use crate::upstream::Route;

pub(super) fn spawn(shared: &Arc<Shared>, permit: ConnectPermit<Route, Box<Job>>) {
    let for_task = Arc::clone(shared);
    shared.tasks.spawn(move || run(for_task, permit));
}

async fn run(shared: Arc<Shared>, permit: ConnectPermit<Route, Box<Job>>) {
    let ConnectPermit { entry, route, call: job } = permit;
    let pooled = PooledConnection::new(Arc::clone(&shared), entry);
    let deadline = after(now(), shared.settings.connect_timeout);
    let ended = poll_fn(|cx| job.poll_ended_by(cx, deadline, ErrorKind::ConnectTimeout).map(Err));
    // Boxed, so that an open connection does not keep the room that a handshake needs.
    let dial = Box::pin(shared.settings.dialler.dial(&route, deadline));
    let dialled = ended.or(dial).await;
    match dialled {
        #[cfg(feature = "http2")]
        Ok(stream)
            if shared.settings.dialler.version.forces_http2() || stream.negotiated_http2() =>
        {
            Box::pin(super::http2::serve(pooled, stream, job)).await;
        }
        Ok(stream) => http1::serve(pooled, stream, job).await,
        Err(error) => {
            drop(pooled);
            retry::after_failure(&shared, job, error, false);
        }
    }
}
