//! Hands one request to the task of an idle link, and takes it back if the link closes first.

use std::pin::Pin;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::client::conn::http1::SendRequest;

use crate::Body;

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
pub(super) struct LinkLease(pub(super) oneshot::Sender<Job>);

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
pub(super) struct Job(Option<(Request<Body>, Reply)>);

impl Job {
    pub(super) fn begin(mut self, sender: &mut SendRequest<Body>) {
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
