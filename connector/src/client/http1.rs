//! HTTP/1.1: one exchange after another, all in the connection's own task.

use std::future::poll_fn;
use std::mem;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use http::header::{CONTENT_LENGTH, HOST, HeaderValue, TRANSFER_ENCODING};
use http::{Request, Uri};
use hyper::client::conn::http1::{Builder, Connection, Parts, SendRequest};

use super::exchange::{Exchange, MAX_HEAD_SIZE, Sent, Switched};
use super::job::Job;
use super::lease::{Lease, PooledConnection};
use super::transport::Transport;
use super::upload::Upload;
use super::{Error, ErrorKind, tunnel};
use crate::BUFFERED_BODY;
use crate::net::{BufferedStream, MinRate, Stream};

struct Http1 {
    sender: SendRequest<Upload>,
    running: Option<Connection<BufferedStream, Upload>>,
    /// What is left once hyper is done with the connection.
    parts: Option<Parts<BufferedStream>>,
    /// Whether a retry or redirect may need the request's headers again.
    keeps_headers: bool,
}

pub(super) async fn serve(pooled: PooledConnection, stream: Stream, mut first: Box<Job>) {
    // A server that stops reading runs into the response timeout.
    let wire = BufferedStream::new(stream, MinRate::new(Duration::MAX, 0));
    let mut builder = Builder::new();
    builder.title_case_headers(true).writev(false);
    builder.max_header_size(MAX_HEAD_SIZE).max_buf_size(MAX_HEAD_SIZE + BUFFERED_BODY);
    let (sender, running) = match builder.handshake(wire).await {
        Ok(ends) => ends,
        Err(cause) => return first.fail(Error::new(ErrorKind::Connect).because(cause)),
    };
    let settings = &pooled.shared.settings;
    let keeps_headers = settings.retry.is_some() || settings.max_redirects > 0;
    let mut transport = Http1 { sender, running: Some(running), parts: None, keeps_headers };
    pooled.offer(1);
    let mut next = Some(first);
    while let Some(job) = next {
        let exchange = Exchange { lease: Lease::new(&pooled), transport: &mut transport, job };
        if let Some(switched) = exchange.run(Http1::send).await {
            let _keeps_the_reactor = pooled.shared.clone();
            drop(pooled);
            return Box::pin(transport.switch(switched)).await;
        }
        next = poll_fn(|cx| transport.poll_idle(&pooled, cx)).await;
    }
}

impl Http1 {
    fn send(&mut self, job: &mut Job, upload: Upload) -> impl Future<Output = Sent> + use<> {
        let head = &mut job.head;
        let unsized_body = upload.body.length().is_none();
        let mut request = Request::new(upload);
        *request.method_mut() = head.method.clone();
        *request.uri_mut() = origin_form(&head.uri);
        let headers = request.headers_mut();
        *headers =
            if self.keeps_headers { head.headers.clone() } else { mem::take(&mut head.headers) };
        if let http::header::Entry::Vacant(host) = headers.entry(HOST) {
            let authority = head.uri.authority().map_or("", |it| it.as_str());
            host.insert(HeaderValue::from_str(authority).expect("an authority is visible ASCII"));
        }
        // Unless told, hyper takes a `GET` of unknown length to have no body.
        if unsized_body && !headers.contains_key(CONTENT_LENGTH) {
            headers.entry(TRANSFER_ENCODING).or_insert(HeaderValue::from_static("chunked"));
        }
        self.sender.try_send_request(request)
    }

    /// Lets hyper read and write. Its errors reach the exchange through the response or its body.
    fn run(&mut self, cx: &mut Context<'_>) {
        if self.running.as_mut().is_some_and(|it| it.poll_without_shutdown(cx).is_ready()) {
            self.parts = self.running.take().map(Connection::into_parts);
        }
    }

    /// Waits for a job, and meanwhile notices if the server closes or sends what nobody asked for.
    fn poll_idle(
        &mut self,
        pooled: &PooledConnection,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Box<Job>>> {
        let next = pooled.poll_next(cx);
        if next.is_ready() {
            return next;
        }
        self.run(cx);
        if self.running.is_some() { Poll::Pending } else { Poll::Ready(None) }
    }

    async fn switch(mut self, Switched(mut job, head): Switched) {
        poll_fn(|cx| {
            self.run(cx);
            Poll::Ready(())
        })
        .await;
        let Some(Parts { io: wire, read_buf, .. }) = self.parts else {
            let cause = "it switched protocols before the request's end";
            return job.fail(Error::new(ErrorKind::Protocol).because(cause));
        };
        tunnel::run(job, head, wire, read_buf).await;
    }
}

impl Transport for Http1 {
    fn drive<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.run(cx);
        // Only `run` can make it ready, so a real waker would just wake this task once too often.
        poll(&mut Context::from_waker(Waker::noop()))
    }

    fn is_reusable(&mut self) -> impl Future<Output = bool> {
        poll_fn(|cx| {
            if !self.sender.is_ready() {
                self.run(cx);
            }
            Poll::Ready(self.running.is_some() && self.sender.is_ready())
        })
    }
}

fn origin_form(url: &Uri) -> Uri {
    match url.path_and_query() {
        Some(target) if target.as_str().starts_with('/') => target.clone().into(),
        _ => url.query().and_then(|query| format!("/?{query}").parse().ok()).unwrap_or_default(),
    }
}
