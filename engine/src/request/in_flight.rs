//! Counts a request from its routing until its last byte is out, and then reports it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{fmt, mem};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::{Answer, Delivery, DeliveryObserver};
use cofferdam_router::RouteId;
use http::StatusCode;

use super::observer::Timing;
use super::route::RouteMatch;
use super::{Finished, RequestState};
use crate::bulkhead::{PoolRoutes, Refusal};

impl RouteMatch {
    /// Keeps the pool and the handler from retiring, until [`leave`](Self::leave).
    pub(super) fn enter(&self) {
        self.bulkhead.in_flight.fetch_add(1, SeqCst);
        self.mounted.in_flight.fetch_add(1, SeqCst);
    }

    pub(super) fn leave(&self) {
        self.mounted.in_flight.fetch_sub(1, SeqCst);
        self.bulkhead.in_flight.fetch_sub(1, SeqCst);
    }
}

/// A request that has no answer yet. Dropping it reports that the client has gone.
pub(super) struct InFlightGuard(Option<Arc<RequestState>>);

impl InFlightGuard {
    /// Takes over a request whose route has been entered.
    pub(super) fn new(state: &Arc<RequestState>) -> Self {
        state.shared().in_flight.fetch_add(1, Relaxed);
        Self(Some(Arc::clone(state)))
    }

    /// Keeps the request in flight until its answer, or the refusal, has gone out.
    pub(super) fn answer(mut self, outcome: Result<Answer, Refusal>) -> Answer {
        let state = self.0.take().expect("only this method empties the guard");
        let mut answer = outcome.unwrap_or_else(|refusal| state.refuse(refusal));
        super::json_error::apply(&mut answer, &state.meta, state.shared());
        state.progress.lock().status = Some(answer.response.status());
        answer.report_to(state)
    }
}

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        if let Some(state) = &self.0 {
            state.progress.lock().status = None;
            state.delivered(Delivery::default());
        }
    }
}

impl DeliveryObserver for RequestState {
    fn delivered(&self, delivery: Delivery) {
        let (shared, route) = (self.shared(), &self.route);
        if !delivery.complete {
            self.abandon();
            if let Some(cut_off) = &mut *shared.cut_off.lock() {
                cut_off.push(CutOff::of(self));
            }
        }
        let mut progress = self.progress.lock();
        let held = progress.in_flight.take();
        let (status, refusal, is_counted) =
            (progress.status, progress.refusal, progress.is_given_up);
        let timing = Timing::new(self.meta.at, progress.stage);
        drop(progress);
        drop(held);

        // After a timeout, or once its client has left, a request may still be hanging.
        let may_hang = refusal.is_none()
            && timing.service.is_some()
            && status.is_none_or(|status| matches!(status.as_u16(), 499 | 504));
        if !may_hang && !RouteId::from(route.key).is_learned() {
            let (method, fence_by) = (self.meta.method.as_str(), route.fence_by_value());
            let release = |it: &PoolRoutes| {
                it.learner.release(route.key.into(), method, route.path(), fence_by)
            };
            route.bulkhead.with_routes(release);
        }
        if let (Some(status), None) = (status, refusal) {
            self.learn_route(status);
        }
        route.leave();
        shared.in_flight.fetch_sub(1, Relaxed);
        let (meta, state) = (&self.meta, Some(self));
        let finished = Finished { meta, state, status, refusal, delivery, timing };
        if !is_counted {
            self.count(&finished);
        }
        shared.report(&finished);
    }
}

impl RequestState {
    /// Shows its answer to the learner, once. A stream does so at its start, since it may never end.
    pub fn learn_route(&self, status: StatusCode) {
        let (route, method) = (&self.route, self.meta.method.as_str());
        if !route.may_teach.swap(false, Relaxed) {
            return;
        }
        route.bulkhead.with_routes(|it| {
            it.learner.observe(
                method,
                route.path(),
                route.fence_by_value(),
                status.as_u16(),
                now(),
            );
        });
    }

    /// Counts it as given up, if it has no answer yet. Its client has closed, but may only have
    /// half-closed, so the request goes on. If it hangs, its end may never come.
    pub fn count_as_given_up(&self) {
        let mut progress = self.progress.lock();
        let has_ended = progress.status.is_some() || progress.in_flight.is_none();
        if has_ended || mem::replace(&mut progress.is_given_up, true) {
            return;
        }
        let (meta, timing) = (&self.meta, Timing::new(self.meta.at, progress.stage));
        drop(progress);
        let (state, delivery) = (Some(self), Delivery::default());
        self.count(&Finished { meta, state, status: None, refusal: None, delivery, timing });
    }

    fn count(&self, request: &Finished<'_>) {
        self.route.bulkhead.outcomes.record(self, request);
        if let Some(observer) = self.shared().observer() {
            observer.count(self, request);
        }
    }
}

/// A request that a shutdown did not let finish. It displays as method, URL, id and pool, or
/// as the client and the connection's pool if its head had not arrived whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CutOff {
    pub request: String,
    pub pool: String,
}

impl CutOff {
    pub fn of(state: &RequestState) -> Self {
        Self { request: state.to_string(), pool: state.route.bulkhead.id().into() }
    }

    /// Returns the id of its pool.
    pub fn pool(&self) -> &str {
        &self.pool
    }
}

impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.request, self.pool)
    }
}
