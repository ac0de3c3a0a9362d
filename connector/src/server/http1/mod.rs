//! HTTP/1.0 and 1.1: a loop of waiting, receiving a head, and one exchange.
//!
//! hyper parses and encodes, but it is shown one request at a time and is polled only during an
//! exchange. So this loop always knows what has arrived: it can time each phase, drop hyper's buffers
//! while idle, and close during a drain without losing a request that was pipelined.

mod cached_codec;
mod exchange;
#[cfg(fuzzing)]
pub mod fuzzing;
mod head;
mod scoped_io;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use cached_codec::CachedCodec;
use exchange::{Codec, Ending, Exchange};
use futures_lite::AsyncWriteExt;
use head::{Head, HeadScanner};
use http::StatusCode;

use super::connection::IdleEvent;
use super::{Connection, Http};
use crate::reactor::{after, now};

/// What the loop shares with hyper's reader, writer and service.
pub(crate) struct Session {
    connection: RefCell<Connection>,
    http: Arc<Http>,
    exchange: RefCell<Exchange>,
    /// Whether the socket was read for pipelined requests since the drain began.
    swept: Cell<bool>,
    /// Over a gateway link, an answer must say so whenever the connection may close after it.
    is_link: bool,
}

impl Session {
    pub(crate) fn new(connection: Connection, http: Arc<Http>) -> Rc<Self> {
        Self::with(connection, http, false)
    }

    fn with(connection: Connection, http: Arc<Http>, is_link: bool) -> Rc<Self> {
        Rc::new(Self {
            connection: connection.into(),
            http,
            exchange: RefCell::default(),
            swept: Cell::new(false),
            is_link,
        })
    }
}

pub(crate) async fn serve(session: Rc<Session>) {
    let ending = exchange_all(&session).await;
    // Only an upload that is winding down can still hold the session, and it holds it weakly.
    let closing = Rc::into_inner(session)
        .map(|session| Box::pin(end(session.connection.into_inner(), session.http, ending)));
    if let Some(closing) = closing {
        closing.await;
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
    let session =
        Session::with(connection, Arc::new(Http::new(dispatcher).preserve_header_case(true)), true);
    let ending = exchange_all(&session).await;
    let Session { connection, http, .. } = Rc::into_inner(session)?;
    if matches!(ending, Ending::Idle) {
        return Some(connection.into_inner());
    }
    end(connection.into_inner(), http, ending).await;
    None
}

async fn exchange_all(session: &Rc<Session>) -> Ending {
    let mut cached = None;
    let mut first = true;
    let mut idle = session.connection.borrow().begin_idle();
    loop {
        match poll_fn(|cx| session.connection.borrow_mut().poll_idle(cx, &mut idle)).await {
            IdleEvent::Bytes => {}
            IdleEvent::Quiet => {
                cached = None;
                continue;
            }
            IdleEvent::End => return Ending::Idle,
        }
        let length = match receive_head(session).await {
            Ok(Head::Whole(length)) => length,
            Ok(Head::Http2) if first && cfg!(feature = "http2") => return Ending::Http2,
            Ok(Head::Http2) => return Ending::Refuse(StatusCode::HTTP_VERSION_NOT_SUPPORTED),
            Ok(Head::Nothing) => continue,
            Err(ending) => return ending,
        };
        first = false;
        session.connection.borrow().slot.set_busy();
        let records_case = session.http.preserves_header_case
            && !head::is_title_case(&session.connection.borrow().wire.input[..length]);
        let mut codec = (cached.take().map(CachedCodec::into_inner))
            .filter(|codec: &Codec| codec.records_case == records_case)
            .unwrap_or_else(|| Codec::new(session, records_case));
        if let Some(ending) = codec.exchange(session, length).await {
            return ending;
        }
        cached = CachedCodec::keep(codec);
        idle = session.connection.borrow().begin_idle();
    }
}

fn receive_head(session: &Session) -> impl Future<Output = Result<Head, Ending>> {
    let (mut scanner, began) = (HeadScanner::default(), now());
    poll_fn(move |cx: &mut Context<'_>| {
        let connection = &mut *session.connection.borrow_mut();
        loop {
            let limits = &connection.terms.limits;
            if let Some(head) = scanner
                .scan(&mut connection.wire.input, limits.max_header_size)
                .map_err(Ending::Refuse)?
            {
                return Poll::Ready(Ok(head));
            }
            let deadline = after(began, limits.head_timeout);
            ready!(connection.poll_more(cx, deadline)).map_err(|error| match error.kind() {
                std::io::ErrorKind::TimedOut => Ending::Refuse(StatusCode::REQUEST_TIMEOUT),
                _ => Ending::Abort,
            })?;
        }
    })
}

#[cfg_attr(not(feature = "http2"), expect(unused_variables))]
async fn end(mut connection: Connection, http: Arc<Http>, ending: Ending) {
    match ending {
        Ending::Idle => connection.finish(false).await,
        Ending::Close { still_sending } => connection.finish(still_sending).await,
        Ending::Refuse(status) => {
            tracing::debug!(client = %connection.peer.remote, %status, "refused a request head");
            let date = httpdate::fmt_http_date(SystemTime::now());
            let answer = format!(
                "HTTP/1.1 {status}\r\nDate: {date}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
            );
            if connection.write_all(answer.as_bytes()).await.is_ok() {
                // A client that timed out is given no more time.
                connection.wire.input.clear();
                connection.finish(status != StatusCode::REQUEST_TIMEOUT).await;
            }
        }
        Ending::Abort => {}
        Ending::Upgrade(takeover) => takeover(connection).await,
        Ending::Http2 => {
            #[cfg(feature = "http2")]
            super::http2::serve(connection, Arc::clone(&http.dispatcher)).await;
        }
    }
}
