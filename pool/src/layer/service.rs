//! The service that the layer makes: it asks for a place as each request arrives.

use std::borrow::Cow;
use std::fmt::{self, Debug};
use std::mem;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use cofferdam_router::{ClientBy, RequestLabels};
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

use super::ResponseBody;
use super::future::{Queued, ResponseFuture};
use super::outcome::Protocol;
use super::permit::Permit;
use super::shared::{Shared, now};
use super::tracker::Tracker;
use crate::admission::Entry;

type RouteFn = dyn Fn(&Parts) -> Option<Cow<'_, str>> + Send + Sync;
type AddressFn = dyn Fn(&Parts) -> Option<IpAddr> + Send + Sync;
type ExemptFn = dyn Fn(&Parts) -> bool + Send + Sync;

#[derive(Clone)]
pub(super) struct Config {
    pub(super) shared: Arc<Shared>,
    pub(super) route: Arc<RouteFn>,
    pub(super) exempt: Option<Arc<ExemptFn>>,
    pub(super) address: Option<Arc<AddressFn>>,
    pub(super) client_by: Option<ClientBy>,
    pub(super) holds_streams: bool,
}

/// A service behind a [`BulkheadLayer`](super::BulkheadLayer).
///
/// It is always ready, because only the request can tell whether it must wait. The inner service
/// is asked to be ready once the request has a place, so a waiting request reserves nothing there.
#[derive(Clone)]
pub struct BulkheadService<S> {
    inner: S,
    config: Arc<Config>,
}

impl<S> BulkheadService<S> {
    pub(super) fn new(inner: S, config: Arc<Config>) -> Self {
        Self { inner, config }
    }

    /// Calls the inner service now if it is ready, which saves cloning it.
    fn start<B>(&mut self, request: Request<B>, permit: Permit) -> ResponseFuture<S, B>
    where
        S: Service<Request<B>> + Clone,
    {
        match self.inner.poll_ready(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(())) => ResponseFuture::running(self.inner.call(request), permit),
            Poll::Ready(Err(error)) => ResponseFuture::failed(error, permit),
            Poll::Pending => {
                // The future takes the one that was polled, with whatever that has reserved.
                let clone = self.inner.clone();
                ResponseFuture::waiting(mem::replace(&mut self.inner, clone), request, None, permit)
            }
        }
    }
}

impl<S, B, ResBody> Service<Request<B>> for BulkheadService<S>
where
    S: Service<Request<B>, Response = Response<ResBody>> + Clone,
    ResBody: Body,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, B>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (head, body) = request.into_parts();
        let Config { shared, route, exempt, address, client_by, holds_streams } = &*self.config;
        if exempt.as_ref().is_some_and(|is_exempt| is_exempt(&head)) {
            return self.start(Request::from_parts(head, body), Permit::new(None, false));
        }
        let now = now();
        let address = address.as_ref().and_then(|address| address(&head));
        let labels = RequestLabels::new(&head, address, client_by.as_ref());
        let (labels, entry) = shared.enter(&head, route(&head).as_deref(), &labels, now);
        let mut permit = Permit::new(Tracker::new(shared, &head, &labels, now), *holds_streams);
        let request = Request::from_parts(head, body);
        match entry {
            Ok(Entry::Admitted(place)) => {
                permit.admit(place, now);
                self.start(request, permit)
            }
            Ok(Entry::Queued(waiter)) => {
                let queued = Queued::new(waiter, Arc::clone(shared));
                ResponseFuture::waiting(self.inner.clone(), request, Some(queued), permit)
            }
            Err(refusal) => {
                ResponseFuture::refused(refusal, Protocol::of(request.headers()), permit)
            }
        }
    }
}

impl<S: Debug> Debug for BulkheadService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BulkheadService").field("inner", &self.inner).finish_non_exhaustive()
    }
}
