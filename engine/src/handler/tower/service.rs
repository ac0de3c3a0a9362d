//! A tower service as a handler, and the selector's side of its requests.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::Body as WireBody;
use cofferdam_connector::reactor::{LocalFuture, sleep, spawn_local};
use cofferdam_connector::server::{Answer, ConnectionScope, Hangup};
use futures_lite::FutureExt;
use http::StatusCode;
use http::request::Parts;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tower_service::Service;
use tracing::Instrument;

use super::call::{Call, ErasedService, Outcome};
use super::place::{ReleaseOnDrop, SharedPlace};
use super::{BoxError, call_once, request};
use crate::handler::span::request_span;
use crate::handler::tunnel::DRAIN_NOTICE;
use crate::handler::{Error, Handler, Request, Responder, hand_back};
use crate::request::{Exchange, RequestState, SelectorHandler, Shared, changes};
use crate::spec::SelectorSpec;

/// A client that has only half-closed cannot be told from one that has gone. It gets quick answers.
const HALF_CLOSE_WAIT: Duration = Duration::from_millis(250);
/// A call that ends sooner is spared the cost of listening for the end of a grace period.
const QUICK_CALL: Duration = Duration::from_millis(100);

/// A handler that runs a tower service, such as an axum `Router`, on your tokio runtime.
///
/// A request holds a place of the pool that routing chose, and no thread. So the pool bounds and
/// fences it, and the watchdog sees it. Its future is dropped if it is interrupted or its client
/// goes. The service sees the path below its URI, and a [`RequestInfo`](crate::RequestInfo) among
/// the extensions.
///
/// ```
/// use axum::{Router, routing::get};
/// use cofferdam::{App, Server, TowerService, Workers};
///
/// let runtime = tokio::runtime::Runtime::new()?;
/// let router = Router::new().route("/reports", get(async || "none yet"));
/// let shop = App::new("shop", "/")
///     .handler("/api", TowerService::new(router, runtime.handle().clone()))
///     .group("reports", ["/api/reports"], Workers::new(0..=4).queue(8));
///
/// let server = Server::builder().app(shop).test()?;
/// assert_eq!(server.get("/api/reports")?.body(), "none yet");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct TowerService {
    service: Arc<ErasedService>,
    runtime: Handle,
}

impl TowerService {
    /// Serves each request with a clone of `service`, in a task of `runtime`. An error of the
    /// service, or a panic, is a 500.
    pub fn new<S, B>(service: S, runtime: Handle) -> Self
    where
        S: Service<Request, Response = http::Response<B>, Error: Into<BoxError>, Future: Send>,
        S: Clone + Send + Sync + 'static,
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let service = move |request| call_once(service.clone(), request).boxed();
        Self { service: Arc::new(service), runtime }
    }

    async fn run(
        &self,
        (mut head, body): (Parts, WireBody),
        state: Arc<RequestState>,
        hangup: Hangup,
        connection: ConnectionScope,
    ) -> Answer {
        if let Err(cause) = request::relocate(&mut head, &state) {
            return Answer::error(StatusCode::URI_TOO_LONG, cause);
        }
        let place = match state.admit(&hangup).await {
            Ok(place) => SharedPlace::new(place),
            Err(refusal) => return state.refuse(refusal),
        };
        place.with(|place| place.activity("awaiting the service's response"));
        let request = request::with_body(head, body, &place);
        let (task, outcome) = self.spawn(request, &state, &place);
        let mut unwanted = Box::pin(unwanted(place, Arc::clone(&state), hangup));
        let outcome = async {
            let cause = "the service's runtime has shut down";
            outcome.await.map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, cause))
        };
        match outcome.or(async { Err(unwanted.as_mut().await) }).await {
            Ok(Outcome::Whole(response)) => response.into(),
            Ok(Outcome::Upgraded(head, tunnel)) => tunnel.open(head, &connection),
            Ok(Outcome::Streamed(response, stop)) => {
                let drained = async move {
                    if let Some(stop) = stop {
                        state.until_reconnect().await;
                        sleep(DRAIN_NOTICE).await;
                        _ = stop.send(());
                    }
                    std::future::pending().await
                };
                spawn_local(task.join().or(async { _ = unwanted.await }).or(drained));
                response.into()
            }
            Err((status, cause)) => Answer::error(status, cause),
        }
    }

    fn spawn(
        &self,
        request: Request,
        state: &Arc<RequestState>,
        place: &SharedPlace,
    ) -> (AbortOnDrop, oneshot::Receiver<Outcome>) {
        let ((selector, outcome), span) = (oneshot::channel(), request_span(state));
        let call = Call {
            state: Arc::clone(state),
            span: span.clone(),
            selector: Some(selector),
            place: ReleaseOnDrop(place.clone()),
        };
        let task = call.run(Arc::clone(&self.service), request).instrument(span);
        (AbortOnDrop(self.runtime.spawn(task)), outcome)
    }
}

/// Ready once the service's work should be dropped, with the answer for a client that has none.
async fn unwanted(
    place: SharedPlace,
    state: Arc<RequestState>,
    hangup: Hangup,
) -> (StatusCode, &'static str) {
    let client_gone = async {
        hangup.await;
        sleep(HALF_CLOSE_WAIT).await;
        let as_logged = StatusCode::from_u16(499).expect("it has three digits");
        (as_logged, "the client closed its side before the answer")
    };
    let interrupted = async {
        let expired = async {
            sleep(QUICK_CALL).await;
            changes::until(|| state.route.mounted.expired.load(Relaxed)).await;
        };
        poll_fn(|cx| place.poll_interrupt(cx)).or(expired).await;
        (StatusCode::SERVICE_UNAVAILABLE, "the request was interrupted")
    };
    client_gone.or(interrupted).await
}

struct AbortOnDrop(JoinHandle<()>);

impl AbortOnDrop {
    async fn join(mut self) {
        let _cancelled = (&mut self.0).await;
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl SelectorSpec for TowerService {
    fn start(&self, _: &Shared) -> Result<Arc<dyn SelectorHandler>, Error> {
        Ok(Arc::new(self.clone()))
    }

    fn runs_code(&self) -> bool {
        true
    }
}

impl SelectorHandler for TowerService {
    fn serve(self: Arc<Self>, exchange: Exchange) -> LocalFuture<Answer> {
        Box::pin(async move {
            let Exchange { head, upload, hangup, connection, state } = exchange;
            let (mut body, mut grpc) = (WireBody::empty(), None);
            if !upload.is_empty() {
                if let Err(refusal) = state.check() {
                    return state.refuse(refusal);
                }
                let limit = state.route.mounted.max_body_size;
                match state.receiving(request::receive(upload, &head, limit)).await {
                    Ok(received) => (body, grpc) = received,
                    Err(error) => return state.refuse_body(&error),
                }
                state.read_body(body.as_bytes().map(|it| &it[..]));
            }
            let answer = self.run((head, body), state, hangup, connection).await;
            if let Some(call) = grpc {
                call.answered(answer.response.headers());
            }
            answer
        })
    }
}

/// Called only inside another handler. It hands the request and its place back to the selector.
impl Handler for TowerService {
    fn handle(&self, request: Request, responder: Responder) {
        let this = self.clone();
        hand_back(request, responder, |Exchange { head, upload, hangup, connection, state }| {
            Box::pin(async move { this.run((head, upload), state, hangup, connection).await })
        });
    }
}

impl fmt::Debug for TowerService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TowerService").finish_non_exhaustive()
    }
}
