//! Runs a tower layer around blocking routes, on the request's worker.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use bytes::Bytes;
use cofferdam_connector::blocking::{self, WaitingOn};
use cofferdam_pool::admission::Ending;
use cofferdam_pool::{Growth, Interrupted, Pool, Queue};
use futures_lite::future::block_on;
use http::header::CONTENT_LENGTH;
use tokio::runtime::Handle;
use tower_layer::Layer;
use tower_service::Service;

use super::body::{self, Boxed, Gathered};
use super::place::SharedPlace;
use super::{BoxError, call_once};
use crate::handler::body::Content;
use crate::handler::responder::{content_length, explain, log_failure};
use crate::handler::routes::OwnedNext;
use crate::handler::{Body, Error, Request, RequestExt, RequestInfo, Response, Result, Routes};

/// A larger response keeps its worker until it is sent, because no budget covers its memory.
const LARGEST_GATHERED: usize = 16 << 20;

impl Routes {
    /// Like [`wrap`](Self::wrap), for a tower layer, such as tower-http's CORS or compression.
    ///
    /// The layer runs on the request's worker, and sees an [`Error`] as its response. It needs no
    /// tokio runtime, but can use the one in which this method is called. It cannot time out a
    /// handler that blocks: the watchdog's interrupt does that.
    ///
    /// ```
    /// use cofferdam::{Routes, reply};
    /// use tower_http::{compression::CompressionLayer, cors::CorsLayer};
    ///
    /// let routes = Routes::new()
    ///     .layer(CorsLayer::permissive())
    ///     .layer(CompressionLayer::new())
    ///     .get("/hello", |_| Ok(reply::text("Hello!")));
    /// ```
    pub fn layer<L, B>(self, layer: L) -> Self
    where
        L: Layer<NextService>,
        L::Service: Service<Request, Response = http::Response<B>, Error: Into<BoxError>>,
        L::Service: Clone + Send + Sync + 'static,
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (service, executor) = (layer.layer(NextService(())), Executor::new());
        self.wrap(move |mut request, next| {
            let _runtime = executor.runtime.as_ref().map(Handle::enter);
            let info = request.info().clone();
            let rest = Arc::new(Rest { next: next.into_owned(), body_blocks: false.into() });
            request.extensions_mut().insert(Arc::clone(&rest));
            let response = blocking::wait(WaitingOn::Upstream, call_once(service.clone(), request));
            let response = response.map_err(|_| Interrupted)??;
            match rest.body_blocks.load(Relaxed) {
                true => Ok(response.map(|body| body::readable(body, WaitingOn::Upstream))),
                false => executor.finish(response, info),
            }
        })
    }
}

/// What lies inside a layer. It travels with the request, because a layer is built only once.
struct Rest {
    next: OwnedNext,
    /// Whether the handler's body is a reader, which must stay on the worker.
    body_blocks: AtomicBool,
}

/// The service inside a [layer](Routes::layer): the later middleware, and then the route.
#[derive(Clone, Debug)]
pub struct NextService(());

impl<B> Service<http::Request<B>> for NextService
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        // The handler runs in the poll, so that it is inside a layer's span and its task-locals.
        Box::pin(async { Ok(run(request.map(|body| body::readable(body, WaitingOn::Client)))) })
    }
}

fn run(mut request: Request) -> Response {
    let rest = request.extensions_mut().remove::<Arc<Rest>>();
    let rest = rest.expect("a layer must pass on the extensions of its request");
    let (RequestInfo(state), (head, body)) = (request.info().clone(), request.into_parts());
    let hook = state.shared().error_hook.as_ref().map(|hook| (hook, head.clone()));
    let outcome = rest.next.run(Request::from_parts(head, body));
    let (head, body) = outcome.unwrap_or_else(|error| explain(&state, &error)).into_parts();
    let Content::Wire(body) = body.0 else {
        rest.body_blocks.store(true, Relaxed);
        return Response::from_parts(head, body);
    };
    let mut response = http::Response::from_parts(head, body);
    // Now, because the layer may compress the error's text.
    if let Some((hook, request)) = hook {
        hook(Some(&request), &mut response);
    }
    response.map(Body::wire)
}

/// Polls the streams that pass through one layer, such as events. So they hold no worker while they
/// are quiet, and the layer's code stays off the selectors.
struct Executor {
    threads: Pool,
    runtime: Option<Handle>,
}

impl Executor {
    fn new() -> Self {
        let threads = Pool::builder("layer").workers(0..=4).queue(Queue::Unbounded);
        let threads = threads.growth(Growth::ThreadsFirst).build().expect("the sizes are valid");
        Self { threads, runtime: Handle::try_current().ok() }
    }

    fn finish(&self, response: http::Response<Boxed>, RequestInfo(state): RequestInfo) -> Result {
        let (mut head, body) = response.into_parts();
        let stream =
            match block_on(body::gather(body, LARGEST_GATHERED)).map_err(Error::internal)? {
                Gathered::Whole(body) => return Ok(Response::from_parts(head, body.into())),
                Gathered::Partial(stream) => stream,
            };
        if stream.held() > LARGEST_GATHERED {
            head.headers.extend(stream.length().map(|length| (CONTENT_LENGTH, length.into())));
            return Ok(Response::from_parts(head, stream.into_reader()));
        }
        let (sender, body) = stream.pipe(content_length(&head.headers), &state);
        self.spawn(async move {
            if let Err(cause) = stream
                .pump(sender, &SharedPlace::default(), Ending::Answered, std::future::pending())
                .await
            {
                log_failure(&state, &cause);
            }
        });
        Ok(Response::from_parts(head, body.into()))
    }

    fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        let (threads, runtime) = (self.threads.clone(), self.runtime.clone());
        let (first_poll, task) = async_task::spawn(future, move |poll: async_task::Runnable| {
            let runtime = runtime.clone();
            // With no thread to be had, the future is dropped, which aborts its response.
            let _refused = threads.execute(move || {
                let _runtime = runtime.as_ref().map(Handle::enter);
                poll.run();
            });
        });
        task.detach();
        first_poll.schedule();
    }
}
