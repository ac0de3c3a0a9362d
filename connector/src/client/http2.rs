//! HTTP/2: each exchange is a task beside the connection's.

use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::header::HOST;
use http::uri::Authority;
use http::{Request, Uri};
use hyper::client::conn::http2::{Builder, Connection, SendRequest};

use super::exchange::{Exchange, MAX_HEAD_SIZE, Sent, Switched};
use super::job::Job;
use super::lease::{Lease, PooledConnection};
use super::transport::Transport;
use super::upload::Upload;
use super::{Error, ErrorKind, retry};
use crate::net::{BufferedStream, MinRate, Stream};
use crate::reactor::spawn_local;
use crate::upstream::find_cause;

/// Streams on one connection, if the server allows as many. More calls open another.
pub(crate) const MAX_STREAMS: usize = 100;
const STREAM_WINDOW: u32 = 256 * 1024;
/// Ends a connection whose server reads nothing at all, so that its socket does not linger.
const WRITE_STALL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct OnThisSelector;

impl<F: Future<Output = ()> + 'static> hyper::rt::Executor<F> for OnThisSelector {
    fn execute(&self, task: F) {
        spawn_local(task);
    }
}

type Ends = (SendRequest<Upload>, Connection<BufferedStream, Upload, OnThisSelector>);

pub(crate) async fn handshake(stream: Stream) -> Result<Ends, Error> {
    let mut builder = Builder::new(OnThisSelector);
    builder
        .max_header_list_size(MAX_HEAD_SIZE as u32)
        .initial_max_send_streams(MAX_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        // Room for every stream, so that bodies that nobody reads cannot hold up the others.
        .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS as u32);
    let wire = BufferedStream::new(stream, MinRate::new(WRITE_STALL, 0));
    builder.handshake(wire).await.map_err(|cause| Error::new(ErrorKind::Connect).because(cause))
}

/// RFC 9113, section 8.7: a refused stream, or one beyond the last that a GOAWAY names.
pub(crate) fn was_declined(error: &hyper::Error) -> bool {
    find_cause(error).filter(|it: &&h2::Error| it.is_remote()).is_some_and(|error| {
        error.reason() == Some(h2::Reason::REFUSED_STREAM)
            || error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR)
    })
}

pub(super) async fn serve(pooled: PooledConnection, stream: Stream, first: Box<Job>) {
    let (sender, mut connection) = match handshake(stream).await {
        Ok(ends) => ends,
        Err(error) => return retry::after_failure(&pooled.shared, first, error, false),
    };
    let pooled = Rc::new(pooled);
    let task = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let start = |job| {
        let (connection_of_task, mut transport, task) =
            (Rc::clone(&pooled), Http2(sender.clone()), task.clone());
        pooled.shared.tasks.spawn_here(async move {
            let exchange =
                Exchange { lease: Lease::new(&connection_of_task), transport: &mut transport, job };
            if let Some(Switched(mut job, _)) = exchange.run(Http2::send).await {
                job.fail(Error::new(ErrorKind::Protocol).because("HTTP/2 has no status 101"));
            }
            task.wake();
        });
    };
    start(first);
    let mut capacity = None;
    poll_fn(|cx| {
        let ended = Pin::new(&mut connection).poll(cx).is_ready();
        let allowed = connection.current_max_send_streams().clamp(1, MAX_STREAMS);
        if ended {
            pooled.retire();
            return Poll::Ready(());
        } else if capacity.replace(allowed) != Some(allowed) {
            pooled.offer(allowed);
        }
        while let Some(job) = ready!(pooled.poll_next(cx)) {
            start(job);
        }
        if pooled.is_idle() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    pooled.redispatch_unstarted();
}

struct Http2(SendRequest<Upload>);

impl Http2 {
    fn send(&mut self, job: &mut Job, upload: Upload) -> impl Future<Output = Sent> + use<> {
        let mut request = Request::new(upload);
        *request.method_mut() = job.head.method.clone();
        *request.headers_mut() = job.head.headers.clone();
        // RFC 9113, section 8.3.1: `:authority` stands in for `Host`, and must not differ from it.
        let host = request.headers_mut().remove(HOST);
        let mut url = job.head.uri.clone().into_parts();
        url.authority =
            host.and_then(|it| Authority::try_from(it.as_bytes()).ok()).or(url.authority);
        *request.uri_mut() = Uri::from_parts(url).expect("an absolute URL stays one");
        self.0.try_send_request(request)
    }
}

impl Transport for Http2 {
    fn drive<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        poll(cx)
    }

    async fn is_reusable(&mut self) -> bool {
        !self.0.is_closed()
    }

    fn was_declined(&self, error: &hyper::Error) -> bool {
        was_declined(error)
    }
}
