//! Takes one public request to an engine, and brings the answer back.

use std::error::Error as _;
use std::sync::Arc;

use futures_lite::FutureExt;
use http::header::{CONNECTION, HeaderValue, RETRY_AFTER};
use http::{Method, Request, Response, StatusCode};

use super::headers;
use super::lease::Reply;
use super::link_pool::{LinkPool, Refusal};
use crate::reactor::{LocalFuture, spawn_local};
use crate::server::{Answer, ConnectionScope, Dispatcher, Hangup, Inbound};
use crate::throttle::warn_throttled;
use crate::upstream::{Error, ErrorKind};
use crate::{Body, BodyError, hop_by_hop};

pub(super) struct Relay(pub(super) Arc<LinkPool>);

impl Dispatcher for Relay {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        let Inbound { head, upload, peer, hangup, connection } = request;
        let client_left = hangup.clone();
        let relayed = async move {
            if head.method == Method::CONNECT {
                return Answer::error(StatusCode::NOT_IMPLEMENTED, "the gateway opens no tunnels");
            }
            // The beginning of the body comes first, so that a short one keeps no link waiting.
            match upload.receive(None).await {
                Ok(body) => {
                    self.relay(headers::for_engine(head, body, &peer), hangup, &connection).await
                }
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
    async fn relay(
        &self,
        mut request: Request<Body>,
        hangup: Hangup,
        client: &ConnectionScope,
    ) -> Answer {
        let (position, streams_upload) =
            (self.0.next_position(), request.body().as_bytes().is_none());
        loop {
            let lease = match self.0.lease(position).await {
                Ok(lease) => lease,
                Err(refusal) => return unavailable(refusal),
            };
            let (mut replied, presence) = lease.send(request);
            request = loop {
                match replied.await {
                    Ok(Reply::Interim(head, next)) => {
                        client.send_interim(head);
                        replied = next;
                    }
                    Ok(Reply::Answered(response, ended)) => {
                        if let Some(ended) = ended {
                            // A client that leaves a quiet body frees its link.
                            spawn_local(hangup.or(async move {
                                let _presence = presence;
                                _ = ended.await;
                            }));
                        }
                        return for_client(response, streams_upload);
                    }
                    Ok(Reply::Unsent(unsent)) => break unsent,
                    Ok(Reply::Failed(error)) => return failed(&error),
                    Err(_) => return failed(&Error::new(ErrorKind::ConnectionLost)),
                }
            };
        }
    }
}

fn for_client(response: Response<Body>, streams_upload: bool) -> Answer {
    let (mut head, body) = response.into_parts();
    if head.status.is_informational() {
        return Answer::error(StatusCode::BAD_GATEWAY, "the engine tried to switch protocols");
    }
    let link_closes = hop_by_hop::has_option(&head.headers, "close");
    hop_by_hop::remove(&mut head.headers);
    // The rest of the upload may have nowhere to go, and then the client's connection closes too.
    if link_closes && streams_upload {
        head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Response::from_parts(head, body.edit_trailers(hop_by_hop::remove)).into()
}

fn unavailable(cause: Refusal) -> Answer {
    warn_throttled!(%cause, "refused a request");
    let mut answer = Answer::error(StatusCode::SERVICE_UNAVAILABLE, cause);
    answer.response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    answer
}

/// The engine may have acted on the request, so it is not sent again.
fn failed(error: &Error) -> Answer {
    if let Some(upload) = error.source().and_then(|cause| cause.downcast_ref::<BodyError>()) {
        return Answer::error(upload.status(), upload);
    }
    warn_throttled!(%error, "a link broke under a request");
    Answer::error(StatusCode::BAD_GATEWAY, "the link to the engine broke")
}
