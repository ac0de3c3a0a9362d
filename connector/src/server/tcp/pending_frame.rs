//! One frame, from its dispatch until its answer is whole.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_lite::FutureExt;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use http::{Method, Request, StatusCode, Uri};

use super::{Framing, Tcp};
use crate::body::ChargedBuffer;
use crate::reactor::LocalFuture;
use crate::server::answer::DeliveryReporter;
use crate::server::scope::Transport;
use crate::server::{Answer, Connection, Hangup, Inbound, Upload};
use crate::throttle::warn_throttled;
use crate::{Body, BodyError, Budget};

/// A framing is given an answer whole, so an endless one must be stopped.
const LARGEST_ANSWER: usize = 16 << 20;

pub(super) struct PendingFrame {
    frame: Bytes,
    stage: Stage,
}

enum Stage {
    Answering(LocalFuture<Reply>),
    Answered(Reply),
}

struct Reply {
    status: StatusCode,
    body: Bytes,
    reporter: DeliveryReporter,
}

impl PendingFrame {
    pub(super) fn start(tcp: &Tcp, connection: &Connection, frame: Bytes) -> Self {
        let budget = connection.settings.budget.clone();
        let (frame, answer) = match budget.hold(&frame) {
            Some(frame) => (frame.clone(), dispatch(tcp, connection, &frame)),
            None => (frame, refusal(StatusCode::SERVICE_UNAVAILABLE, BodyError::OverBudget)),
        };
        let reply = async move { buffer_answer(answer.await, &budget).await };
        Self { frame, stage: Stage::Answering(Box::pin(reply)) }
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>) {
        if let Stage::Answering(reply) = &mut self.stage
            && let Poll::Ready(reply) = reply.poll(cx)
        {
            self.stage = Stage::Answered(reply);
        }
    }

    /// If the answer is there, appends it to `output` and returns the reporter for it.
    pub(super) fn encode(
        &mut self,
        framing: &dyn Framing,
        output: &mut Vec<u8>,
    ) -> Option<DeliveryReporter> {
        let Stage::Answered(reply) = &mut self.stage else { return None };
        framing.encode(&self.frame, reply.status, &reply.body, output);
        Some(std::mem::take(&mut reply.reporter))
    }
}

fn dispatch(tcp: &Tcp, connection: &Connection, frame: &Bytes) -> LocalFuture<Answer> {
    let (mut head, ()) = Request::new(()).into_parts();
    head.uri = match Uri::try_from(&*tcp.framing.path(frame)) {
        Ok(uri) if uri.path().starts_with('/') => uri,
        _ => return refusal(StatusCode::BAD_REQUEST, "the frame's path is not valid in a URL"),
    };
    let payload = frame.slice_ref(tcp.framing.payload(frame));
    head.method = Method::POST;
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    head.headers.insert(CONTENT_LENGTH, payload.len().into());
    let upload = Upload::new(Body::from(payload), &connection.settings);
    let inbound = Inbound {
        head,
        upload,
        peer: connection.peer.clone(),
        hangup: Hangup::never(),
        connection: connection.scope(Transport::Other),
    };
    Arc::clone(&tcp.dispatcher).dispatch(inbound)
}

fn refusal(status: StatusCode, cause: impl std::fmt::Display) -> LocalFuture<Answer> {
    warn_throttled!(%status, %cause, "refused a frame");
    Box::pin(std::future::ready(Answer::error(status, cause)))
}

/// Takes the body in at once, so that its writer never waits for the answer to an earlier frame.
async fn buffer_answer(answer: Answer, budget: &Budget) -> Reply {
    let Answer { response, mut reporter, .. } = answer;
    let status = response.status();
    match collect(response.into_body(), budget).await {
        Ok(body) => {
            reporter.delivery.bytes = body.len() as u64;
            Reply { status, body, reporter }
        }
        Err(cause) => {
            warn_throttled!(%cause, "answered a frame with 500, as its answer is not whole");
            let status = StatusCode::INTERNAL_SERVER_ERROR;
            Reply { status, body: cause.to_string().into(), reporter: DeliveryReporter::default() }
        }
    }
}

async fn collect(mut body: Body, budget: &Budget) -> Result<Bytes, BodyError> {
    if let Some(whole) = body.as_bytes().filter(|it| it.len() <= LARGEST_ANSWER) {
        return Ok(whole.clone());
    }
    let mut bytes = ChargedBuffer::new(budget, LARGEST_ANSWER);
    while let Some(chunk) = body.chunk().await? {
        if bytes.len() + chunk.len() > LARGEST_ANSWER {
            return Err(BodyError::TooLarge(LARGEST_ANSWER as u64));
        }
        bytes.append(&chunk)?;
    }
    Ok(bytes.freeze())
}
