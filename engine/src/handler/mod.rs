//! What applications write: handlers, over the `http` crate's types.

mod body;
mod error;
mod error_hook;
#[cfg(feature = "form")]
mod form;
mod hand_back;
pub mod reply;
mod request;
mod responder;
mod routes;
mod span;
pub mod sse;
#[cfg(feature = "tower")]
mod tower;
mod tunnel;
mod upgraded;
mod writer;

use std::hint::black_box;
use std::sync::Arc;

pub use body::Body;
pub use error::Error;
pub use error_hook::ErrorInfo;
pub use error_hook::error_hook;
pub use hand_back::{hand_back, selector_handler};
pub use request::{RequestExt, RequestInfo};
pub use responder::Responder;
pub(crate) use responder::{explain, framed};
pub(crate) use routes::method_not_allowed;
pub use routes::{Next, Routes};
#[cfg(feature = "tower")]
pub use tower::{NextService, TowerService};
pub use upgraded::Upgraded;
pub use writer::BodyWriter;

use cofferdam_connector::Body as WireBody;

use crate::request::{RequestState, WorkerHandler};

/// A request. [`RequestExt`] adds its parameters, and what routing found.
pub type Request = http::Request<Body>;

/// A response. [`reply`] makes the common ones.
pub type Response = http::Response<Body>;

/// What a handler in the common form returns.
pub type Result<T = Response, E = Error> = std::result::Result<T, E>;

/// Serves requests on a worker thread, where it may block.
///
/// Most handlers are [`Routes`] or a [`handler_fn`], which return their response. This general form
/// is for streaming and for answering later, and any `Fn(Request, Responder)` has it:
///
/// ```
/// use std::io::Write;
/// use cofferdam::{App, Request, Responder, Server, http};
///
/// fn count(_: Request, responder: Responder) {
///     let mut body = responder.stream(http::Response::new(()));
///     if (1..=3).try_for_each(|number| write!(body, "{number} ")).is_ok() {
///         let _client_gone = body.finish();
///     }
/// }
///
/// let server = Server::builder().app(App::new("app", "/").handler("/", count)).test()?;
/// assert_eq!(server.get("/")?.body(), "1 2 3 ");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler",
    note = "wrap a function that returns its response: `handler_fn(|request| ..)`",
    note = "or take both arguments: `|request: Request, responder: Responder| ..`",
    note = "or wrap a tower service: `TowerService::new(service, runtime)`",
    note = "middleware does not go around a `Proxy`, but in it: `proxy.hook(middleware(Forward::new()))`"
)]
pub trait Handler: Send + Sync + 'static {
    /// Serves one request. A panic is answered with 500, and costs no worker.
    fn handle(&self, request: Request, responder: Responder);

    /// Runs once, before the first request. An error fails the start or the deployment.
    fn start(&self) -> Result<()> {
        Ok(())
    }

    /// Runs once, after the last request or the grace period, if [`start`](Self::start) succeeded.
    fn stop(&self) {}
}

#[diagnostic::do_not_recommend]
impl<F: Fn(Request, Responder) + Send + Sync + 'static> Handler for F {
    fn handle(&self, request: Request, responder: Responder) {
        // Not inlined, so that a stack trace has the function's own name.
        black_box(self as &dyn Fn(Request, Responder))(request, responder);
    }
}

impl<H: Handler + ?Sized> Handler for Arc<H> {
    fn handle(&self, request: Request, responder: Responder) {
        H::handle(self, request, responder);
    }

    fn start(&self) -> Result<()> {
        H::start(self)
    }

    fn stop(&self) {
        H::stop(self);
    }
}

impl WorkerHandler for Arc<dyn Handler> {
    fn run(&self, head: http::request::Parts, body: WireBody, state: Arc<RequestState>) {
        let mut request = Request::from_parts(head, Body::wire(body));
        request.extensions_mut().insert(RequestInfo(Arc::clone(&state)));
        let span = span::request_span(&state);
        let _entered = span.enter();
        self.handle(request, Responder::new(state, span.clone()));
    }
}

/// Makes a handler of a function that returns its response.
pub fn handler_fn(function: impl Fn(Request) -> Result + Send + Sync + 'static) -> impl Handler {
    move |request, responder: Responder| {
        // Not inlined, so that a stack trace has the function's own name.
        responder.conclude(black_box(&function as &dyn Fn(Request) -> Result)(request));
    }
}
