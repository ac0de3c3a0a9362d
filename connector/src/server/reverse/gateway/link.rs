//! The gateway's end of a link, where it is the HTTP client.

use std::pin::Pin;
use std::sync::Arc;

use futures_lite::FutureExt;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::client::conn::http1::{Builder, SendRequest};

use super::link_pool::LinkPool;
use crate::server::Connection;
use crate::{BUFFERED_BODY, Body};

/// The most headers in an engine's answer.
const MAX_HEADERS: usize = 256;

/// The head of an answer, to come. Dropping it, or later the body, ends the link.
type Exchange = Pin<Box<dyn Future<Output = Result<Response<Incoming>, SendError>> + Send>>;
type SendError = TrySendError<Request<Body>>;

pub(super) enum Outcome {
    Answered(Response<Incoming>),
    /// The link closed before any of the request was written.
    Unsent(Request<Body>),
    Failed(hyper::Error),
}

/// The right to send the next request on one link. Dropping it makes the link idle again.
pub(super) struct LinkLease(oneshot::Sender<Job>);

impl LinkLease {
    pub(super) async fn send(self, request: Request<Body>) -> Outcome {
        let (reply, replied) = oneshot::channel();
        // If the link has gone, the job is dropped here, and replies by itself.
        drop(self.0.send(Job(Some((request, reply)))));
        match replied.await.expect("a job always replies") {
            Err(request) => Outcome::Unsent(request),
            Ok(exchange) => match exchange.await {
                Ok(response) => Outcome::Answered(response),
                Err(mut error) => match error.take_message() {
                    Some(request) => Outcome::Unsent(request),
                    None => Outcome::Failed(error.into_error()),
                },
            },
        }
    }
}

type Reply = oneshot::Sender<Result<Exchange, Request<Body>>>;

/// A request on its way to a link's task. If it is dropped, the request goes back.
struct Job(Option<(Request<Body>, Reply)>);

impl Job {
    fn begin(mut self, sender: &mut SendRequest<Body>) {
        if let Some((request, reply)) = self.0.take() {
            let _client_left = reply.send(Ok(Box::pin(sender.try_send_request(request))));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some((request, reply)) = self.0.take() {
            let _client_left = reply.send(Err(request));
        }
    }
}

/// Carries requests until either end is done with the link.
///
/// A goodbye needs no code here: hyper ends an idle connection on which anything arrives, and skips
/// an interim response on a busy one.
pub(super) async fn carry(mut connection: Connection, link_pool: Arc<LinkPool>) {
    let socket = connection.wire.stream.socket();
    // A reset tells the engine that nobody waits for an answer, which a plain close does not.
    socket.reset_on_close();
    if socket.probe_when_quiet().is_err() {
        return;
    }
    let mut builder = Builder::new();
    builder
        .title_case_headers(true)
        .preserve_header_case(true)
        .writev(false)
        .max_headers(MAX_HEADERS);
    builder.max_buf_size(2 * BUFFERED_BODY);
    let Ok((sender, mut driver)) = builder.handshake(&mut connection.wire).await else { return };
    let driven = std::future::poll_fn(|cx| driver.poll_without_shutdown(cx).map(drop));
    driven.or(take_jobs(sender, &link_pool)).await;
}

async fn take_jobs(mut sender: SendRequest<Body>, link_pool: &LinkPool) {
    let mut member = link_pool.join();
    while sender.ready().await.is_ok() {
        let (lease, job) = oneshot::channel();
        member.offer(LinkLease(lease));
        if let Ok(job) = job.await {
            job.begin(&mut sender);
        }
    }
    // The last answer may still be streaming, so it is the driver that ends the link.
    std::future::pending().await
}
