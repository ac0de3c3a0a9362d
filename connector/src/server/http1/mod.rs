//! HTTP/1.0 and 1.1: a loop of waiting, receiving a head, and one exchange.
//!
//! hyper parses and encodes, but it is shown one request at a time and is polled only during an
//! exchange. So this loop always knows what has arrived: it can time each phase, drop hyper's buffers
//! while it waits, and close during a drain without losing a request that was pipelined.

mod chunks;
mod codec;
mod exchange;
#[cfg(fuzzing)]
pub mod fuzzing;
mod head;
mod interim;
mod request;
mod response;
mod scoped_io;
mod state;

use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use bytes::BytesMut;
use codec::{Codec, Permit};
use exchange::Ending;
use futures_lite::AsyncWriteExt;
use head::{Head, HeadScanner};
use http::StatusCode;
#[cfg(feature = "reverse")]
pub(crate) use state::CONFIRMED_BODY;
use state::Session;

use super::connection::IdleEvent;
use super::refusal::Refusal;
use super::{Connection, Http, Protocol};
use crate::header_case::encode_field;
use crate::reactor::{LocalFuture, after, now};

impl Protocol for Http {
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(serve(connection, self))
    }

    fn alpn(&self) -> &'static [&'static [u8]] {
        if cfg!(feature = "http2") {
            &[b"h2", b"http/1.1", b"http/1.0"]
        } else {
            &[b"http/1.1", b"http/1.0"]
        }
    }
}

fn serve(connection: Connection, http: Arc<Http>) -> impl Future<Output = ()> {
    connection.wire.stream.socket().batch_writes(true);
    let session = Session::new(connection, http, false);
    async move {
        let ending = exchange_all(&session).await;
        // Boxed, so that an open connection does not hold room for it.
        let closing = session.into_parts().map(|(it, http)| Box::pin(end(it, http, ending)));
        if let Some(closing) = closing {
            closing.await;
        }
    }
}

/// Like [`serve`], for a peer that must never find the connection closed under a request.
///
/// A connection that would be closed between two requests is returned instead.
#[cfg(feature = "reverse")]
pub(crate) async fn serve_until_idle(
    connection: Connection,
    dispatcher: Arc<dyn super::Dispatcher>,
) -> Option<Connection> {
    let http = Arc::new(Http::new(dispatcher).preserve_header_case(true));
    let session = Session::new(connection, http, true);
    let ending = exchange_all(&session).await;
    let (connection, http) = session.into_parts()?;
    if matches!(ending, Ending::Idle) {
        return Some(connection);
    }
    end(connection, http, ending).await;
    None
}

async fn exchange_all(session: &Rc<Session>) -> Ending {
    let (mut codec, mut is_first) = (None, true);
    loop {
        let length = match next_head(session, &mut codec, is_first).await {
            Ok(length) => length,
            Err(ending) => return ending,
        };
        is_first = false;
        session.connection.borrow().slot.set_busy();
        if let Some(ending) = exchange::serve(session, &mut codec, length).await {
            return ending;
        }
    }
}

/// Waits for a whole head and returns its length. It drops `codec` unless the head comes soon.
async fn next_head(
    session: &Session,
    codec: &mut Option<Codec>,
    is_first: bool,
) -> Result<usize, Ending> {
    let mut permit = codec.as_ref().and_then(|_| Permit::to_cache());
    let mut idle = session.connection.borrow().begin_idle();
    loop {
        if permit.is_none() {
            *codec = None;
        }
        match poll_fn(|cx| session.connection.borrow_mut().poll_idle(cx, &mut idle)).await {
            IdleEvent::Bytes => session.unconfirmed.set(None),
            IdleEvent::Quiet => {
                permit = None;
                continue;
            }
            IdleEvent::End => return Err(Ending::Idle),
        }
        let may_be_http2 = is_first && cfg!(feature = "http2");
        if may_be_http2 && session.connection.borrow().wire.stream.negotiated_http2() {
            return Err(Ending::Http2);
        }
        match receive_head(session).await? {
            Head::Whole(length) => return Ok(length),
            Head::Http2 if may_be_http2 => return Err(Ending::Http2),
            Head::Http2 => {
                let status = StatusCode::HTTP_VERSION_NOT_SUPPORTED;
                return Err(Ending::Refuse(Refusal::new(status, "this connection speaks HTTP/1")));
            }
            Head::Nothing => {}
        }
    }
}

fn receive_head(session: &Session) -> impl Future<Output = Result<Head, Ending>> {
    let (mut scanner, began) = (HeadScanner::default(), now());
    poll_fn(move |cx: &mut Context<'_>| {
        let connection = &mut *session.connection.borrow_mut();
        loop {
            let limits = &connection.settings.limits;
            match scanner.scan(&mut connection.wire.input, limits.max_header_size) {
                Ok(Some(head)) => return Poll::Ready(Ok(head)),
                Ok(None) => {}
                Err(refusal) => return Poll::Ready(Err(Ending::Refuse(refusal))),
            }
            let deadline = after(began, limits.head_timeout);
            ready!(connection.poll_more(cx, deadline)).map_err(|error| match error.kind() {
                io::ErrorKind::TimedOut => Ending::Refuse(Refusal::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "the request's head did not arrive in time",
                )),
                _ => Ending::Abort,
            })?;
        }
    })
}

async fn end(connection: Connection, http: Arc<Http>, ending: Ending) {
    connection.wire.stream.socket().batch_writes(false);
    match ending {
        Ending::Idle => connection.finish(false).await,
        Ending::Close { still_sending } => connection.finish(still_sending).await,
        Ending::Refuse(refusal) => refuse(connection, &http, refusal).await,
        Ending::Abort => {}
        Ending::Upgrade(handler) => handler(connection).await,
        Ending::Http2 => {
            #[cfg(feature = "http2")]
            Box::pin(super::http2::serve(connection, Arc::clone(&http.dispatcher))).await;
        }
    }
}

async fn refuse(mut connection: Connection, http: &Http, refusal: Refusal) {
    let (status, request_line) = (refusal.status, head::request_line(&connection.wire.input));
    let answer = refusal.report(&*http.dispatcher, &connection.peer, request_line);
    let body = answer.response.body().as_bytes().cloned().unwrap_or_default();
    let (date, length) = (httpdate::fmt_http_date(SystemTime::now()), body.len());
    let mut message = format!(
        "HTTP/1.1 {status}\r\nDate: {date}\r\nConnection: close\r\nContent-Length: {length}\r\n"
    )
    .into_bytes();
    for (name, value) in answer.response.headers() {
        encode_field(name, value.as_bytes(), &mut message);
    }
    message.extend_from_slice(b"\r\n");
    if !request_line.starts_with(b"HEAD ") {
        message.extend_from_slice(&body);
    }
    connection.wire.input = BytesMut::new();
    if connection.write_all(&message).await.is_ok() {
        // A client that timed out is given no more time.
        connection.finish(status != StatusCode::REQUEST_TIMEOUT).await;
    }
}
