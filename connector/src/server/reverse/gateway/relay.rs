//! Takes one public request to an engine, and brings the answer back.

use std::error::Error as _;
use std::sync::Arc;
use std::task::Poll;

use futures_lite::FutureExt;
use futures_lite::future::poll_once;
use http::header::{CONNECTION, HeaderValue, RETRY_AFTER};
use http::{Method, Request, Response, StatusCode};
use http_body::Frame;
use hyper::body::Incoming;

use super::headers;
use super::lease::SendOutcome;
use super::link_pool::{LinkPool, Refusal};
use crate::reactor::{LocalFuture, spawn_local};
use crate::server::hyper_body::HyperBody;
use crate::server::{Answer, Dispatcher, Hangup, Inbound};
use crate::throttle::warn_throttled;
use crate::{Body, BodyError, hop_by_hop};

pub(super) struct Relay(pub(super) Arc<LinkPool>);

impl Dispatcher for Relay {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        let Inbound { head, upload, peer, hangup, .. } = request;
        let client_left = hangup.clone();
        let relayed = async move {
            if head.method == Method::CONNECT {
                return Answer::error(StatusCode::NOT_IMPLEMENTED, "the gateway opens no tunnels");
            }
            // The beginning of the body comes first, so that a short one keeps no link waiting.
            match upload.receive(None).await {
                Ok(body) => self.relay(headers::for_engine(head, body, &peer), hangup).await,
                Err(error) => Answer::error(error.status(), error),
            }
        };
        Box::pin(relayed.or(async {
            client_left.await;
            Answer::error(StatusCode::BAD_REQUEST, "the client closed its side before the answer")
        }))
    }
}

impl Relay {
    async fn relay(&self, mut request: Request<Body>, hangup: Hangup) -> Answer {
        let (position, streams_upload) =
            (self.0.next_position(), request.body().as_bytes().is_none());
        loop {
            let lease = match self.0.lease(position).await {
                Ok(lease) => lease,
                Err(refusal) => return unavailable(refusal),
            };
            match lease.send(request).await {
                SendOutcome::Answered(response) => {
                    return for_client(response, streams_upload, hangup).await;
                }
                SendOutcome::Unsent(unsent) => request = unsent,
                SendOutcome::Failed(error) => return failed(&error),
            }
        }
    }
}

async fn for_client(response: Response<Incoming>, streams_upload: bool, hangup: Hangup) -> Answer {
    let (mut head, source) = response.into_parts();
    if head.status.is_informational() {
        return Answer::error(StatusCode::BAD_GATEWAY, "the engine tried to switch protocols");
    }
    let link_closes = hop_by_hop::has_option(&head.headers, "close");
    hop_by_hop::remove(&mut head.headers);
    // The rest of the upload may have nowhere to go, and then the client's connection closes too.
    if link_closes && streams_upload {
        head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let body =
        Body::wrap(HyperBody { source, at_end: None::<fn()> }).edit_trailers(hop_by_hop::remove);
    Response::from_parts(head, download(body, hangup).await).into()
}

/// A body that is still coming is watched, so that a client that leaves a quiet one frees its link.
async fn download(mut source: Body, hangup: Hangup) -> Body {
    let length = source.length();
    let first = match (poll_once(source.chunk()).await, source.length()) {
        (Some(Ok(whole)), Some(0)) => {
            let trailers = source.take_trailers().unwrap_or_default();
            return Body::from(whole.unwrap_or_default()).with_trailers(trailers);
        }
        (first, _) => first.and_then(Result::transpose),
    };
    let (sender, body) = Body::pipe(length);
    let mut first = first.map(|chunk| chunk.map(Frame::data));
    let pump = sender.pump(move |cx| match first.take() {
        Some(frame) => Poll::Ready(Some(frame)),
        None => source.poll_frame_of(cx, usize::MAX),
    });
    spawn_local(pump.or(hangup));
    body
}

fn unavailable(cause: Refusal) -> Answer {
    warn_throttled!(%cause, "refused a request");
    let mut answer = Answer::error(StatusCode::SERVICE_UNAVAILABLE, cause);
    answer.response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    answer
}

/// The engine may have acted on the request, so it is not sent again.
fn failed(error: &hyper::Error) -> Answer {
    if let Some(upload) = error.source().and_then(|cause| cause.downcast_ref::<BodyError>()) {
        return Answer::error(upload.status(), upload);
    }
    warn_throttled!(%error, "a link broke under a request");
    Answer::error(StatusCode::BAD_GATEWAY, "the link to the engine broke")
}
