//! The task of one connection: it connects, and then serves calls in turn or as streams.

use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, ready};

use futures_lite::FutureExt;

use super::connection_pool::ConnectPermit;
use super::dispatch::Shared;
use super::exchange::{self, Left};
use super::job::Job;
use super::lease::{Lease, PooledConnection};
use super::{Error, ErrorKind, retry, tunnel};
use crate::reactor::{after, now};
use crate::upstream::{Connection, Route};

pub(super) fn spawn(shared: &Arc<Shared>, permit: ConnectPermit<Route, Box<Job>>) {
    let for_task = Arc::clone(shared);
    shared.tasks.spawn(move || run(for_task, permit));
}

async fn run(shared: Arc<Shared>, permit: ConnectPermit<Route, Box<Job>>) {
    let ConnectPermit { entry, route, call: mut job } = permit;
    let pooled = PooledConnection::new(Arc::clone(&shared), entry);
    let mut kept = None;
    loop {
        let connection = if let Some(connection) = kept {
            connection
        } else {
            // Boxed, so that an open connection does not keep the room that a handshake needs.
            match Box::pin(connect(&shared, &route, &job)).await {
                Ok(connection) if connection.another_stream().is_some() => {
                    return Box::pin(serve_streams(pooled, connection, job)).await;
                }
                Ok(connection) => {
                    pooled.offer(1);
                    connection
                }
                Err(error) => {
                    drop(pooled);
                    return retry::after_failure(&shared, job, error, false);
                }
            }
        };
        let idle = match exchange::run(Lease::new(&pooled), connection, job).await {
            Left::Connection(idle) => idle,
            Left::Nothing => return,
            Left::Tunnel(job, head, server) => {
                drop(pooled);
                return Box::pin(tunnel::run(job, *head, server)).await;
            }
        };
        let Some(next) = next_job(&pooled, idle).await else { return };
        (job, kept) = next;
    }
}

async fn connect(shared: &Shared, route: &Route, job: &Job) -> Result<Connection, Error> {
    let deadline = after(now(), shared.settings.connect_timeout);
    let ended = poll_fn(|cx| job.poll_ended_by(cx, deadline, ErrorKind::ConnectTimeout).map(Err));
    ended.or(shared.settings.dialler.connect(route, deadline)).await
}

/// Waits for a job, unless the server closes first. It comes with `idle` if that is fit for it.
/// Otherwise it needs a new connection in the same entry, so that it keeps its turn.
async fn next_job(
    pooled: &PooledConnection,
    mut idle: Connection,
) -> Option<(Box<Job>, Option<Connection>)> {
    let next = poll_fn(|cx| match (pooled.poll_next(cx), idle.is_usable(cx)) {
        (Poll::Pending, false) => Poll::Ready(None),
        (next, is_usable) => next.map(|job| Some((job?, is_usable))),
    });
    let (job, is_usable) = next.await?;
    let is_fit = is_usable && (idle.is_fresh() || job.is_repeatable(&pooled.shared.settings));
    if !is_fit {
        pooled.shared.pool.count_dial();
    }
    Some((job, is_fit.then_some(idle)))
}

/// Each exchange is a task beside this one.
async fn serve_streams(pooled: PooledConnection, connection: Connection, first: Box<Job>) {
    let pooled = Rc::new(pooled);
    let task = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let start = |job| {
        let stream = connection.another_stream().expect("it carries several");
        let (entry, task) = (Rc::clone(&pooled), task.clone());
        pooled.shared.tasks.spawn_here(async move {
            exchange::run(Lease::new(&entry), stream, job).await;
            task.wake();
        });
    };
    start(first);
    let mut capacity = 0;
    poll_fn(|cx| {
        if connection.poll_closed(cx).is_ready() {
            pooled.retire();
            return Poll::Ready(());
        }
        if capacity != connection.max_streams() {
            capacity = connection.max_streams();
            pooled.offer(capacity);
        }
        while let Some(job) = ready!(pooled.poll_next(cx)) {
            start(job);
        }
        if pooled.is_idle() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    pooled.redispatch_unstarted();
}
