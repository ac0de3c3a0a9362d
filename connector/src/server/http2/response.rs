//! Sends an answer on its stream.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use futures_lite::future::yield_now;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use http::header::{CONTENT_LENGTH, DATE};
use http::{HeaderMap, Response, StatusCode};
use http_body::Body as _;

use crate::net::MinRate;
use crate::server::Answer;
use crate::server::date::date;
use crate::{Body, hop_by_hop};

/// The size of a frame, unless the client allows larger ones.
const CHUNK_SIZE: usize = 16 * 1024;
/// h2 gets no further chunk while it holds this many bytes or chunks of a stream.
const MAX_UNSENT_BYTES: usize = 2 * CHUNK_SIZE;
const MAX_UNSENT_CHUNKS: usize = 16;

pub(super) async fn send(
    answer: Answer,
    mut responder: SendResponse<Chunk>,
    head_only: bool,
    min_rate: MinRate,
) {
    let Answer { mut response, mut reporter, .. } = answer;
    make_well_formed(&mut response, head_only);
    let (head, body) = response.into_parts();
    let is_whole = body.is_end_stream();
    let Ok(stream) = responder.send_response(Response::from_parts(head, ()), is_whole) else {
        return responder.send_reset(Reason::INTERNAL_ERROR);
    };
    if is_whole {
        reporter.delivery.complete = true;
        return;
    }
    let mut sender = Sender { stream, progress: Rc::new(RefCell::new(Progress::new(min_rate))) };
    let outcome = sender.send_body(body).await;
    if let Err(reason) = outcome {
        sender.stream.send_reset(reason);
    }
    let progress = sender.progress.borrow();
    reporter.delivery.bytes = progress.sent;
    reporter.delivery.complete = outcome.is_ok() && !progress.was_discarded;
}

/// RFC 9113, sections 8.1, 8.1.1 and 8.2.2.
fn make_well_formed(response: &mut Response<Body>, head_only: bool) {
    if response.status().is_informational() {
        let cause = format_args!("HTTP/2 cannot end with a {}", response.status());
        *response = Answer::error(StatusCode::INTERNAL_SERVER_ERROR, cause).response;
    }
    let status = response.status();
    let length = response.body().length().filter(|_| response.body().trailers().is_none());
    if head_only || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
        *response.body_mut() = Body::empty();
    }
    let headers = response.headers_mut();
    remove_connection_headers(headers);
    headers.entry(DATE).or_insert_with(date);
    match (status, length) {
        (StatusCode::NO_CONTENT, _) => drop(headers.remove(CONTENT_LENGTH)),
        (StatusCode::NOT_MODIFIED, _) => {}
        (_, Some(length @ 1..)) => drop(headers.insert(CONTENT_LENGTH, length.into())),
        (_, Some(0)) if !head_only => drop(headers.remove(CONTENT_LENGTH)),
        _ => {}
    }
}

fn remove_connection_headers(headers: &mut HeaderMap) {
    if headers.keys().any(|name| hop_by_hop::FORBIDDEN_IN_HTTP2.contains(&name.as_str())) {
        hop_by_hop::remove(headers);
    }
}

struct Sender {
    stream: SendStream<Chunk>,
    progress: Rc<RefCell<Progress>>,
}

impl Sender {
    /// Returns once all of `body` is written, or with the reason to reset the stream.
    async fn send_body(&mut self, mut body: Body) -> Result<(), Reason> {
        let queued = poll_fn(|cx| self.poll_queue(&mut body, cx)).await;
        drop(body);
        if queued == Err(Reason::CANCEL) {
            return queued;
        }
        // A reset discards what is queued, so the head and what came before a failure go first.
        poll_fn(|cx| self.progress.borrow_mut().poll_all_sent(cx)).await?;
        if queued.is_err() {
            yield_now().await;
        }
        queued
    }

    /// Gives h2 the frames of `body` as it writes the earlier ones. Ready after the last.
    fn poll_queue(&mut self, body: &mut Body, cx: &mut Context<'_>) -> Poll<Result<(), Reason>> {
        if self.stream.poll_reset(cx).is_ready() {
            return Poll::Ready(Err(Reason::CANCEL));
        }
        loop {
            ready!(self.progress.borrow_mut().poll_room(cx))?;
            let frame = ready!(body.poll_frame_of(cx, CHUNK_SIZE)).transpose();
            let (queued, is_last) = match frame.or(Err(Reason::INTERNAL_ERROR))? {
                None => {
                    (self.stream.send_data(Chunk::new(Bytes::new(), &self.progress), true), true)
                }
                Some(frame) => match frame.into_data() {
                    Ok(bytes) => {
                        let is_last = body.is_end_stream();
                        (self.stream.send_data(Chunk::new(bytes, &self.progress), is_last), is_last)
                    }
                    Err(frame) => {
                        let mut trailers = frame.into_trailers().unwrap_or_default();
                        remove_connection_headers(&mut trailers);
                        (self.stream.send_trailers(trailers), true)
                    }
                },
            };
            queued.or(Err(Reason::INTERNAL_ERROR))?;
            if is_last {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

/// What has become of the chunks that h2 was given.
struct Progress {
    unsent_bytes: usize,
    unsent_chunks: usize,
    sent: u64,
    was_discarded: bool,
    min_rate: MinRate,
    /// The stream's task, while it waits for a chunk to go out.
    waiter: Option<Waker>,
}

impl Progress {
    fn new(min_rate: MinRate) -> Self {
        Self {
            unsent_bytes: 0,
            unsent_chunks: 0,
            sent: 0,
            was_discarded: false,
            min_rate,
            waiter: None,
        }
    }

    fn poll_room(&mut self, cx: &Context<'_>) -> Poll<Result<(), Reason>> {
        let has_room =
            self.unsent_bytes < MAX_UNSENT_BYTES && self.unsent_chunks < MAX_UNSENT_CHUNKS;
        self.poll_until(has_room, cx)
    }

    fn poll_all_sent(&mut self, cx: &Context<'_>) -> Poll<Result<(), Reason>> {
        self.poll_until(self.unsent_chunks == 0, cx)
    }

    /// Fails if the client takes the stream's bytes too slowly.
    fn poll_until(&mut self, condition: bool, cx: &Context<'_>) -> Poll<Result<(), Reason>> {
        if condition {
            self.min_rate.end_wait();
            return Poll::Ready(Ok(()));
        }
        self.waiter = Some(cx.waker().clone());
        self.min_rate.poll_spent().map(|()| Err(Reason::CANCEL))
    }
}

/// Bytes in h2's queue, which report as they are written.
pub(super) struct Chunk {
    bytes: Bytes,
    progress: Rc<RefCell<Progress>>,
}

impl Chunk {
    fn new(bytes: Bytes, progress: &Rc<RefCell<Progress>>) -> Self {
        let mut counts = progress.borrow_mut();
        counts.unsent_bytes += bytes.len();
        counts.unsent_chunks += 1;
        Self { bytes, progress: Rc::clone(progress) }
    }
}

impl Buf for Chunk {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        let mut progress = self.progress.borrow_mut();
        progress.unsent_bytes -= count;
        progress.sent += count as u64;
        progress.min_rate.moved(count);
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let mut progress = self.progress.borrow_mut();
        progress.unsent_bytes -= self.bytes.len();
        progress.unsent_chunks -= 1;
        progress.was_discarded |= !self.bytes.is_empty();
        if let Some(waiter) = progress.waiter.take() {
            waiter.wake();
        }
    }
}
