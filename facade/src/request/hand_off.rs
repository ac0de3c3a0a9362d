//! Hands a request to its pool, and waits on the selector for the reply.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use cofferdam_connector::reactor::{LocalFuture, now, sleep_until};
use cofferdam_connector::server::{Answer, Hangup};
use cofferdam_pool::{Handle, task};
use futures_lite::FutureExt;

use super::flight::Flight;
use super::rendezvous::Stage;
use super::{Reply, RequestState};
use crate::bulkhead::{ClientPlace, Refusal};
use crate::{Request, RequestInfo, Responder};

/// Submits the request to its pool at once. Dropping the future withdraws it.
pub(crate) fn submit(
    flight: Flight,
    request: Request,
    hangup: Hangup,
    share: usize,
) -> LocalFuture<Answer> {
    let visit = Arc::clone(&flight.visit);
    let responder = Responder::new(Arc::clone(&visit));
    let (bulkhead, client) = (&visit.route.bulkhead, visit.meta.client.address.ip());
    let (handle, max_queue_wait) =
        match bulkhead.admit(client, share, |place| work(request, responder, place)) {
            Ok(admitted) => admitted,
            Err(refusal) => return Box::pin(std::future::ready(flight.refuse(refusal))),
        };
    let queue_deadline = now().checked_add(max_queue_wait);
    let mut waiting =
        Some((Ticket { visit, handle, hangup, queue_deadline, replied: false }, flight));
    Box::pin(poll_fn(move |cx| {
        let (ticket, _) = waiting.as_mut().expect("polled after its answer");
        let outcome = ready!(ticket.poll_reply(cx));
        let (ticket, flight) = waiting.take().expect("it was there a moment ago");
        Poll::Ready(match outcome {
            Ok(reply) => flight.accept(reply, &ticket.hangup),
            Err(refusal) => flight.refuse(refusal),
        })
    }))
}

/// A request's place in its pool.
struct Ticket {
    visit: Arc<RequestState>,
    handle: Handle<()>,
    hangup: Hangup,
    queue_deadline: Option<Instant>,
    replied: bool,
}

impl Ticket {
    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Result<Reply, Refusal>> {
        let stage = self.visit.rendezvous.stage(cx);
        if let Stage::Replied(reply) = stage {
            self.replied = true;
            return Poll::Ready(Ok(reply));
        }
        let hung_up = self.hangup.poll(cx).is_ready();
        if hung_up {
            self.visit.abandon();
        }
        let mut has_passed = |deadline: Option<Instant>| {
            deadline.is_some_and(|it| sleep_until(it).poll(cx).is_ready())
        };
        // With nothing queued a worker is on its way, and the client may only have half-closed.
        let is_gone = hung_up && self.visit.route.bulkhead.pool.queued() > 0;
        Poll::Ready(Err(match stage {
            Stage::Queued if is_gone && self.handle.cancel() => Refusal::ClientGone,
            Stage::Queued if has_passed(self.queue_deadline) && self.handle.cancel() => {
                Refusal::QueueWait
            }
            Stage::Suspended { since, limit } if has_passed(since.checked_add(limit)) => {
                Refusal::Suspended
            }
            _ => return Poll::Pending,
        }))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if !self.replied {
            self.visit.rendezvous.close();
            self.handle.cancel();
        }
    }
}

/// The worker's part.
fn work(mut request: Request, responder: Responder, place: Option<ClientPlace>) {
    /// Runs on a panic too.
    struct Epilogue(Arc<RequestState>, Option<ClientPlace>);

    impl Drop for Epilogue {
        fn drop(&mut self) {
            self.1 = None;
            task::finishing();
            self.0.rendezvous.handler_returned();
        }
    }

    let epilogue = Epilogue(Arc::clone(responder.visit()), place);
    let visit = &epilogue.0;
    // In this order, so that a retirement either finds the task or is seen by it.
    task::set_subject(Arc::clone(visit) as _);
    if visit.route.mounted.expired.load(Relaxed) {
        return drop(responder);
    }
    visit.rendezvous.handler_starts();
    let _exempt = (!visit.route.mounted.watched).then(task::unwatched);
    request.extensions_mut().insert(RequestInfo(Arc::clone(visit)));
    visit.route.mounted.life.handler.handle(request, responder);
}
