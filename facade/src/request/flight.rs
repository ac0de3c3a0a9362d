//! The time from a request's routing to its last byte out.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_connector::reactor::spawn_local;
use cofferdam_connector::server::{Answer, Delivery, Hangup};
use futures_lite::FutureExt;
use http::StatusCode;

use super::{Finished, Reply, RequestState};
use crate::bulkhead::Refusal;
use crate::runtime::CutOff;

/// Counts a routed request as in flight until its last byte is out, and then reports it.
pub(crate) struct Flight {
    pub(crate) visit: Arc<RequestState>,
    status: Option<StatusCode>,
    delivery: Delivery,
    kept: Option<Box<dyn Any>>,
    /// Dropping it ends the task that watches a stream's client.
    streaming: Option<oneshot::Sender<()>>,
}

impl Flight {
    pub(crate) fn new(visit: RequestState, kept: Option<Box<dyn Any>>) -> Self {
        visit.shared().in_flight.fetch_add(1, Relaxed);
        visit.route.mounted.in_flight.fetch_add(1, Relaxed);
        Self {
            visit: Arc::new(visit),
            status: None,
            delivery: Delivery::default(),
            kept,
            streaming: None,
        }
    }

    /// Lasts until `answer` has gone out.
    pub(crate) fn carry(mut self, answer: Answer) -> Answer {
        self.status = Some(answer.response.status());
        answer.on_delivery(move |delivery| self.land(delivery))
    }

    fn land(mut self, delivery: Delivery) {
        self.delivery = delivery;
    }

    pub(crate) fn refuse(self, refusal: Refusal) -> Answer {
        self.visit.abandon();
        let answer = self.visit.route.bulkhead.refuse(refusal);
        self.carry(answer)
    }

    pub(crate) fn accept(mut self, reply: Reply, hangup: &Hangup) -> Answer {
        if reply.streamed {
            // A stream that has nothing to write would otherwise never learn that its client went.
            let ((streaming, ended), visit) = (oneshot::channel(), Arc::clone(&self.visit));
            self.streaming = Some(streaming);
            let hangup = hangup.clone();
            spawn_local(async { ended.await.unwrap_or_default() }.or(async move {
                hangup.await;
                visit.abandon();
            }));
        }
        let answer = Answer::from(reply.response);
        self.carry(match reply.takeover {
            Some(takeover) => answer.on_upgrade(takeover),
            None => answer,
        })
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let (visit, shared) = (&*self.visit, self.visit.shared());
        if !self.delivery.complete {
            visit.abandon();
            if let Some(cut_off) = &mut *shared.cut_off.lock() {
                cut_off.push(CutOff::of(visit));
            }
        }
        visit.route.mounted.in_flight.fetch_sub(1, Relaxed);
        shared.in_flight.fetch_sub(1, Relaxed);
        if let Some(observer) = &shared.observer {
            let (status, delivery, kept) = (self.status, self.delivery, self.kept.take());
            observer.finished(Finished {
                meta: &visit.meta,
                visit: Some(visit),
                status,
                delivery,
                kept,
            });
        }
    }
}
