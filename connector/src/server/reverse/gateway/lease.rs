//! Hands one request to the task of an idle link, and takes it back if the link closes first.

use std::pin::Pin;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::client::conn::http1::SendRequest;

use crate::Body;

/// The future of an answer's head. Dropping it, or later the body, ends the link.
type Exchange = Pin<Box<dyn Future<Output = Result<Response<Incoming>, SendError>> + Send>>;
type SendError = TrySendError<Request<Body>>;

pub(super) enum SendOutcome {
    Answered(Response<Incoming>),
    /// The link closed before any of the request was written.
    Unsent(Request<Body>),
    Failed(hyper::Error),
}

/// The right to send the next request on one link. Dropping it makes the link idle again.
pub(super) struct LinkLease(pub(super) oneshot::Sender<QueuedRequest>);

impl LinkLease {
    pub(super) async fn send(self, request: Request<Body>) -> SendOutcome {
        let (reply, replied) = oneshot::channel();
        // If the link has gone, the request is dropped here, and its `Drop` sends it back.
        drop(self.0.send(QueuedRequest(Some((request, reply)))));
        match replied.await.expect("a queued request always replies") {
            Err(request) => SendOutcome::Unsent(request),
            Ok(exchange) => match exchange.await {
                Ok(response) => SendOutcome::Answered(response),
                Err(mut error) => match error.take_message() {
                    Some(request) => SendOutcome::Unsent(request),
                    None => SendOutcome::Failed(error.into_error()),
                },
            },
        }
    }
}

type Reply = oneshot::Sender<Result<Exchange, Request<Body>>>;

/// A request on its way to a link's task. If it is dropped, the request goes back.
pub(super) struct QueuedRequest(Option<(Request<Body>, Reply)>);

impl QueuedRequest {
    pub(super) fn begin(mut self, sender: &mut SendRequest<Body>) {
        if let Some((request, reply)) = self.0.take() {
            let _client_left = reply.send(Ok(Box::pin(sender.try_send_request(request))));
        }
    }
}

impl Drop for QueuedRequest {
    fn drop(&mut self) {
        if let Some((request, reply)) = self.0.take() {
            let _client_left = reply.send(Err(request));
        }
    }
}
