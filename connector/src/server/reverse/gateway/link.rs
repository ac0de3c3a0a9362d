//! The gateway's end of a link, where it is the HTTP client.

use std::cell::RefCell;
use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_lite::future::poll_once;
use futures_lite::{AsyncWriteExt, FutureExt};
use http::{Response, response};
use http_body::Frame;

use super::lease::{Assignment, LinkLease, Reply};
use super::link_pool::LinkPool;
use crate::server::http1::CONFIRMED_BODY;
use crate::server::reverse::wire::GOODBYE_STATUS;
use crate::upstream::{Call, Connection, Error};
use crate::{Body, BodyError, server};

/// Carries requests until either end is done with the link.
///
/// A goodbye ends an idle link, as anything does that arrives unasked. A busy one skips it.
pub(super) async fn carry(accepted: server::Connection, link_pool: Arc<LinkPool>) {
    let socket = accepted.wire.stream.socket();
    // A reset tells the engine that nobody waits for an answer, which a plain close does not.
    socket.reset_on_close();
    if socket.probe_when_quiet().is_err() {
        return;
    }
    let (mut registration, mut link) = (link_pool.join(), Connection::over(accepted.wire));
    loop {
        let (lease, queued) = oneshot::channel();
        registration.offer(LinkLease(lease));
        let closed =
            poll_fn(|cx| if link.is_usable(cx) { Poll::Pending } else { Poll::Ready(None) });
        let Some(queued) = closed.or(async { Some(queued.await) }).await else { return };
        let assignment = queued.ok().and_then(|mut queued| queued.0.take());
        let Some(Assignment { request, reply, cancelled }) = assignment else { continue };
        let call = {
            let (head, body) = request.into_parts();
            link.send(&head, body)
        };
        let cancelled = async { cancelled.await.ok().and(None) };
        let Some(idle) = exchange(call, reply).or(cancelled).await else { return };
        link = idle;
    }
}

/// Returns the link, if it can take another request.
async fn exchange(mut call: Call, mut reply: oneshot::Sender<Reply>) -> Option<Connection> {
    let mut pass_on = |interim: response::Parts| {
        if interim.status != GOODBYE_STATUS {
            let (next, rest) = oneshot::channel();
            let _client_left = mem::replace(&mut reply, next).send(Reply::Interim(interim, rest));
        }
    };
    let head = poll_fn(|cx| {
        let head = call.poll_head_with(cx, &mut pass_on);
        call.or_body_error(head)
    });
    let length = match head.await {
        Ok(head) => download(&mut call, head, reply).await,
        Err(error) => return reply.send(Reply::Failed(error)).ok().and(None),
    };
    let mut link = call.into_connection()?;
    if length > CONFIRMED_BODY {
        let stream = link.as_stream()?;
        stream.write_all(b"\r\n").await.ok()?;
        stream.flush().await.ok()?;
    }
    Some(link)
}

/// Passes on the answer as fast as it is read, and returns the length of its body.
async fn download(call: &mut Call, head: response::Parts, reply: oneshot::Sender<Reply>) -> u64 {
    let announced = call.remaining();
    let mut first = poll_once(poll_fn(|cx| poll_chunk(call, cx))).await;
    if let Some(Ok(whole)) = first.take_if(|first| first.is_ok() && call.has_ended()) {
        let (whole, trailers) = (whole.unwrap_or_default(), call.take_trailers());
        let length = whole.len() as u64;
        let body = Body::from(whole).with_trailers(trailers.unwrap_or_default());
        let _client_left = reply.send(Reply::Answered(Response::from_parts(head, body), None));
        return length;
    }
    let ((sender, body), (_working, ended)) = (Body::pipe(announced), oneshot::channel());
    let _client_left = reply.send(Reply::Answered(Response::from_parts(head, body), Some(ended)));
    let (call, mut length) = (RefCell::new(call), 0);
    let pump = sender.pump(|cx| {
        let call = &mut **call.borrow_mut();
        Poll::Ready(match ready!(first.take().map_or_else(|| poll_chunk(call, cx), Poll::Ready)) {
            Ok(Some(chunk)) => {
                length += chunk.len() as u64;
                Some(Ok(Frame::data(chunk)))
            }
            Ok(None) => call.take_trailers().map(|trailers| Ok(Frame::trailers(trailers))),
            Err(error) => Some(Err(BodyError::failed(error))),
        })
    });
    let upload = poll_fn(|cx| {
        call.borrow_mut().send_more(cx);
        Poll::Pending
    });
    pump.or(upload).await;
    length
}

fn poll_chunk(call: &mut Call, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
    let chunk = call.poll_chunk(cx);
    call.or_body_error(chunk)
}
