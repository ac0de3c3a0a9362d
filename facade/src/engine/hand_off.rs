//! Hands a request to its pool, and waits on the selector for the reply.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep};
use cofferdam_connector::server::Hangup;
use cofferdam_pool::{Handle, task};
use futures_lite::FutureExt;

use super::bulkhead::ClientPlace;
use super::rendezvous::Stage;
use super::{Refusal, Reply, Visit};
use crate::{Request, RequestInfo, Responder};

/// Submits the request to its pool. The future ends with the reply, and dropping it withdraws the request.
pub(super) fn run<'a>(
    visit: &'a Arc<Visit>,
    request: Request,
    hangup: &Hangup,
    share: usize,
) -> impl Future<Output = Result<Reply, Refusal>> + use<'a> {
    let (bulkhead, queued_at, mut hangup) = (&visit.route.bulkhead, now(), hangup.clone());
    let max_queue_wait = bulkhead.settings.load().max_queue_wait;
    let responder = Responder::new(Arc::clone(visit));
    let admitted = bulkhead
        .admit(visit.arrival.client.address.ip(), share, |place| work(request, responder, place));
    let mut ticket = admitted.map(|handle| Ticket { handle: Some(handle), visit });
    poll_fn(move |cx| {
        let ticket = ticket.as_mut().map_err(|refusal| *refusal)?;
        let stage = visit.rendezvous.stage(cx);
        if let Stage::Replied(reply) = stage {
            ticket.handle = None;
            return Poll::Ready(Ok(reply));
        }
        let hung_up = hangup.poll(cx).is_ready();
        if hung_up {
            visit.abandon();
        }
        let mut has_passed = |since: Instant, limit: Duration| {
            sleep(limit.saturating_sub(now().saturating_duration_since(since))).poll(cx).is_ready()
        };
        let refusal = match stage {
            // With nothing queued a worker is on its way, and the client may only have half-closed.
            Stage::Queued if hung_up && bulkhead.pool.queued() > 0 && ticket.cancel() => {
                Refusal::ClientGone
            }
            Stage::Queued if has_passed(queued_at, max_queue_wait) && ticket.cancel() => {
                Refusal::QueueWait
            }
            Stage::Suspended { since, limit } if has_passed(since, limit) => Refusal::Suspended,
            _ => return Poll::Pending,
        };
        Poll::Ready(Err(refusal))
    })
}

/// A request's place in its pool.
struct Ticket<'a> {
    /// `None` once there is a reply.
    handle: Option<Handle<()>>,
    visit: &'a Visit,
}

impl Ticket<'_> {
    fn cancel(&self) -> bool {
        self.handle.as_ref().is_some_and(Handle::cancel)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if self.handle.is_some() {
            self.visit.rendezvous.close();
            self.cancel();
        }
    }
}

/// The worker's part.
fn work(mut request: Request, responder: Responder, place: Option<ClientPlace>) {
    /// Runs on a panic too.
    struct Epilogue(Arc<Visit>, Option<ClientPlace>);

    impl Drop for Epilogue {
        fn drop(&mut self) {
            self.1 = None;
            task::finishing();
            self.0.rendezvous.handler_returned();
        }
    }

    let epilogue = Epilogue(Arc::clone(responder.visit()), place);
    let visit = &epilogue.0;
    visit.rendezvous.handler_starts();
    task::set_subject(Arc::clone(visit) as _);
    let _exempt = (!visit.route.mounted.watched).then(task::unwatched);
    request.extensions_mut().insert(RequestInfo(Arc::clone(visit)));
    visit.route.mounted.started.handler.handle(request, responder);
}
