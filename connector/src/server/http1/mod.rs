//! HTTP/1.0 and 1.1: a loop of waiting, receiving a head, and one exchange.
//!
//! httparse reads the head. The loop always knows what has arrived, so it can time each phase, hold
//! no buffer while it waits, and close during a drain without losing a request that was pipelined.

mod exchange;
#[cfg(fuzzing)]
pub mod fuzzing;
mod head;
mod request;
mod request_body;
mod response;
mod response_head;
mod session;

use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use exchange::{Ending, Exchange, Unconfirmed};
use head::{Head, HeadScanner};
use http::StatusCode;
use session::Session;

use super::connection::IdleEvent;
use super::refusal::Refusal;
use super::{Connection, Http, Protocol};
use crate::reactor::{LocalFuture, after, now};

/// A gateway confirms each response whose body is longer than this.
pub(crate) const CONFIRMED_BODY: u64 = 128 * 1024;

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
    let (mut unconfirmed, mut may_be_http2) = (None, cfg!(feature = "http2"));
    loop {
        let running = match next_exchange(session, unconfirmed, may_be_http2).await {
            Ok(exchange) => exchange.run(session),
            Err(ending) => return ending,
        };
        unconfirmed = match running.await {
            Ok(unconfirmed) => unconfirmed,
            Err(ending) => return ending,
        };
        may_be_http2 = false;
    }
}

/// Waits for a whole head, and dispatches or refuses it.
fn next_exchange(
    session: &Rc<Session>,
    mut unconfirmed: Unconfirmed,
    may_be_http2: bool,
) -> impl Future<Output = Result<Exchange, Ending>> {
    let mut idle = session.connection.borrow().begin_idle();
    let mut arriving = None;
    poll_fn(move |cx| {
        let mut connection = session.connection.borrow_mut();
        let length = loop {
            if arriving.is_none() {
                match ready!(connection.poll_idle(cx, &mut idle)) {
                    IdleEvent::Bytes => drop(unconfirmed.take()),
                    IdleEvent::Quiet => continue,
                    IdleEvent::End => return Poll::Ready(Err(Ending::Idle)),
                }
                if may_be_http2 && connection.wire.stream.negotiated_http2() {
                    return Poll::Ready(Err(Ending::Http2));
                }
            }
            let (scanner, began) = arriving.get_or_insert_with(|| (HeadScanner::default(), now()));
            match ready!(poll_head(&mut connection, scanner, *began, cx))? {
                Ok(Head::Whole(length)) => break Ok(length),
                Ok(Head::Nothing) => arriving = None,
                Ok(Head::Http2) if may_be_http2 => return Poll::Ready(Err(Ending::Http2)),
                Ok(Head::Http2) => {
                    let status = StatusCode::HTTP_VERSION_NOT_SUPPORTED;
                    break Err(Refusal::new(status, "this connection speaks HTTP/1"));
                }
                Err(refusal) => break Err(refusal),
            }
        };
        if length.is_ok() {
            connection.slot.set_busy();
        }
        let input = &mut connection.wire.input;
        let raw = take_head(input, length.as_ref().map_or(input.len(), |it| *it));
        drop(connection);
        Poll::Ready(Ok(match length {
            Ok(_) => Exchange::begin(session, &raw),
            Err(refusal) => Exchange::refuse(session, &refusal, &raw),
        }))
    })
}

/// The headers keep the bytes that they were parsed from, which must not be a body's buffer.
fn take_head(input: &mut BytesMut, length: usize) -> Bytes {
    let head = input.split_to(length);
    if input.is_empty() { head.freeze() } else { Bytes::copy_from_slice(&head) }
}

fn poll_head(
    connection: &mut Connection,
    scanner: &mut HeadScanner,
    began: Instant,
    cx: &mut Context<'_>,
) -> Poll<Result<Result<Head, Refusal>, Ending>> {
    loop {
        let limits = &connection.settings.limits;
        let scanned = scanner.scan(&mut connection.wire.input, limits.max_header_size);
        if let Some(head) = scanned.transpose() {
            return Poll::Ready(Ok(head));
        }
        match ready!(connection.poll_more(cx, after(began, limits.head_timeout))) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                let cause = "the request's head did not arrive in time";
                return Poll::Ready(Ok(Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, cause))));
            }
            Err(_) => return Poll::Ready(Err(Ending::Abort)),
        }
    }
}

async fn end(connection: Connection, http: Arc<Http>, ending: Ending) {
    connection.wire.stream.socket().batch_writes(false);
    match ending {
        Ending::Idle => connection.finish(false).await,
        Ending::Close { still_sending } => connection.finish(still_sending).await,
        Ending::Abort => {}
        Ending::Upgrade(handler) => handler(connection).await,
        #[cfg(feature = "http2")]
        Ending::Http2 => {
            Box::pin(super::http2::serve(connection, Arc::clone(&http.dispatcher))).await;
        }
        #[cfg(not(feature = "http2"))]
        Ending::Http2 => drop(http),
    }
}
