//! A request's way from the queue, through the inner service, to its response.

use std::fmt::{self, Debug};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use tokio::time::{Sleep, sleep_until};
use tower_service::Service;

use super::ResponseBody;
use super::outcome::{Outcome, Protocol, is_event_stream};
use super::permit::Permit;
use super::response;
use super::shared::{Shared, now};
use crate::admission::{Place, Refusal, Waiter};

/// How often a waiting request checks the fences, in case no other request arrives to do it.
const TICK_INTERVAL: Duration = Duration::from_millis(250);

pin_project! {
    /// The future of a [`BulkheadService`](super::BulkheadService). Dropping it gives up the
    /// request's place, or its turn in the queue.
    pub struct ResponseFuture<S, B>
    where
        S: Service<Request<B>>,
    {
        // First, so that the handler lets go of its connection before the place is freed.
        #[pin]
        state: State<S, B, S::Future, S::Error>,
        permit: Permit,
    }
}

pin_project! {
    #[project = Projection]
    #[project_replace = Owned]
    enum State<S, B, F, E> {
        Waiting { call: Box<PendingCall<S, B>> },
        Running { #[pin] future: F },
        Refused { refusal: Refusal, protocol: Protocol },
        Failed { error: E },
        Done,
    }
}

/// A request that waits for a place, and then for the inner service to be ready.
struct PendingCall<S, B> {
    inner: S,
    request: Request<B>,
    queued: Option<Queued>,
}

pub(super) struct Queued {
    waiter: Waiter,
    shared: Arc<Shared>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Queued {
    pub(super) fn new(waiter: Waiter, shared: Arc<Shared>) -> Self {
        Self { waiter, shared, timer: None }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Place, Refusal>> {
        loop {
            let now = now();
            if let Poll::Ready(outcome) = self.waiter.poll(context, now) {
                return Poll::Ready(outcome);
            }
            let due = self.waiter.deadline().min(now + TICK_INTERVAL);
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(due.into())));
            ready!(timer.as_mut().poll(context));
            self.timer = None;
            self.shared.tick(now);
        }
    }
}

impl<S: Service<Request<B>>, B> ResponseFuture<S, B> {
    pub(super) fn running(future: S::Future, permit: Permit) -> Self {
        Self { state: State::Running { future }, permit }
    }

    pub(super) fn waiting(
        inner: S,
        request: Request<B>,
        queued: Option<Queued>,
        permit: Permit,
    ) -> Self {
        let call = Box::new(PendingCall { inner, request, queued });
        Self { state: State::Waiting { call }, permit }
    }

    pub(super) fn refused(refusal: Refusal, protocol: Protocol, permit: Permit) -> Self {
        Self { state: State::Refused { refusal, protocol }, permit }
    }

    pub(super) fn failed(error: S::Error, permit: Permit) -> Self {
        Self { state: State::Failed { error }, permit }
    }
}

impl<S: Service<Request<B>>, B> State<S, B, S::Future, S::Error> {
    /// Leaves the state `Waiting`, once there is a place and the inner service is ready.
    fn poll_start(
        mut self: Pin<&mut Self>,
        permit: &mut Permit,
        context: &mut Context<'_>,
    ) -> Poll<()> {
        let Projection::Waiting { call } = self.as_mut().project() else { return Poll::Ready(()) };
        if let Some(queued) = &mut call.queued {
            match ready!(queued.poll(context)) {
                Ok(place) => permit.admit(place, now()),
                Err(refusal) => {
                    let protocol = Protocol::of(call.request.headers());
                    self.set(Self::Refused { refusal, protocol });
                    return Poll::Ready(());
                }
            }
            call.queued = None;
        }
        if let Err(error) = ready!(call.inner.poll_ready(context)) {
            self.set(Self::Failed { error });
        } else if let Owned::Waiting { mut call } = self.as_mut().project_replace(Self::Done) {
            self.set(Self::Running { future: call.inner.call(call.request) });
        }
        Poll::Ready(())
    }
}

impl<S, B, ResBody> Future for ResponseFuture<S, B>
where
    S: Service<Request<B>, Response = Response<ResBody>>,
    ResBody: Body,
{
    type Output = Result<Response<ResponseBody<ResBody>>, S::Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (mut state, permit) = (this.state, this.permit);
        let result = match state.as_mut().poll_start(permit, context) {
            Poll::Pending => Poll::Pending,
            Poll::Ready(()) => match state.as_mut().project() {
                Projection::Running { future } => permit.note_panic(|| future.poll(context)),
                _ => match state.as_mut().project_replace(State::Done) {
                    Owned::Failed { error } => Poll::Ready(Err(error)),
                    Owned::Refused { refusal, protocol } => {
                        permit.finish(Outcome::Refused(refusal));
                        return Poll::Ready(Ok(response::refusal(refusal, protocol)));
                    }
                    _ => panic!("a response future was polled after it had given its result"),
                },
            },
        };
        let Poll::Ready(result) = result else {
            let protocol = ready!(permit.poll_interrupt(context));
            state.set(State::Done);
            permit.finish(Outcome::Interrupted);
            return Poll::Ready(Ok(response::interrupted(protocol)));
        };
        state.set(State::Done);
        Poll::Ready(match result {
            Ok(response) => Ok(hold_while_streaming(response, permit)),
            Err(error) => {
                permit.finish(Outcome::Failed);
                Err(error)
            }
        })
    }
}

/// A body of known length needs no place: whoever knows its length has done the work. So a slow
/// client holds a place only while it holds up a stream.
fn hold_while_streaming<B: Body>(
    response: Response<B>,
    permit: &mut Permit,
) -> Response<ResponseBody<B>> {
    let outcome = Outcome::of(response.status(), response.headers());
    let is_held = response.body().size_hint().exact().is_none()
        && permit.holds_streams
        && !response.body().is_end_stream()
        && !is_event_stream(response.headers());
    if is_held {
        let permit = permit.pass_to_body(outcome);
        return response.map(|body| ResponseBody::new(body, Some(permit)));
    }
    permit.finish(outcome);
    response.map(|body| ResponseBody::new(body, None))
}

impl<S: Service<Request<B>>, B> Debug for ResponseFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
