//! Runs a request on a worker of its pool, and waits on the selector for the reply.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::{Context, Poll};
use std::time::Instant;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::{now, sleep_until, spawn_local};
use cofferdam_connector::server::{Answer, Hangup};
use cofferdam_pool::admission::Ending;
use cofferdam_pool::{Handle, task};
use futures_lite::FutureExt;
use http::request::Parts;

use super::mounted::take_head;
use super::reply::{Stage, wake_selector};
use super::{Exchange, Reply, RequestState, place};
use crate::bulkhead::Refusal;

/// For a [`SelectorHandler`](super::SelectorHandler) that leaves a request to its worker handler.
pub async fn serve_on_worker(mut exchange: Exchange) -> Answer {
    serve(&mut exchange).await.unwrap_or_else(|refusal| exchange.state.refuse(refusal))
}

/// Dropping the future withdraws a request that is still queued.
pub(super) async fn serve(exchange: &mut Exchange) -> Result<Answer, Refusal> {
    let Exchange { head, upload, hangup, connection, state } = exchange;
    let (state, mut body) = (&*state, Body::empty());
    if !upload.is_empty() {
        state.check()?;
        // Boxed, so that the future of a request with no body stays small.
        match Box::pin(mem::take(upload).receive(state.route.mounted.max_body_size)).await {
            Ok(received) => body = received,
            Err(error) => return Ok(state.refuse_body(&error)),
        }
    }
    let (bulkhead, queued_at) = (&state.route.bulkhead, now());
    let client = state.count_client()?;
    let place = match bulkhead.uses_admission() {
        true => Some(place::enter(bulkhead, state.route.key, hangup).await?),
        false => None,
    };
    if client.is_some() || place.is_some() {
        let mut progress = state.progress.lock();
        (progress.client, progress.place) = (client, place);
    }
    let (task, head) = (Submitted::new(state, queued_at), take_head(head));
    let handle = (bulkhead.pool.submit(move || task.run(head, body)))
        .map_err(|rejected| Refusal::from(rejected.into_cause()))?;
    let queue_deadline = queued_at.checked_add(bulkhead.settings.load().max_queue_wait);
    let mut waiting = Waiting { state, handle, queue_deadline, replied: false };
    let reply = poll_fn(|cx| waiting.poll_reply(cx, hangup)).await?;
    Ok(match reply.continuation {
        Some(continuation) => continuation(hangup.clone(), connection.clone()).await,
        None => into_answer(reply, state, hangup),
    })
}

/// The selector's side of a submitted request.
struct Waiting<'a> {
    state: &'a RequestState,
    handle: Handle<()>,
    queue_deadline: Option<Instant>,
    replied: bool,
}

impl Waiting<'_> {
    fn poll_reply(
        &mut self,
        cx: &mut Context<'_>,
        hangup: &mut Hangup,
    ) -> Poll<Result<Reply, Refusal>> {
        let stage = self.state.stage(cx);
        if let Stage::Replied(reply) = stage {
            self.replied = true;
            return Poll::Ready(Ok(reply));
        }
        let hung_up = hangup.poll(cx).is_ready();
        if hung_up {
            self.state.abandon();
        }
        let mut has_passed = |deadline: Option<Instant>| {
            deadline.is_some_and(|it| sleep_until(it).poll(cx).is_ready())
        };
        // With nothing queued a worker is on its way, and the client may only have half-closed.
        let is_gone = hung_up && self.state.route.bulkhead.pool.queued() > 0;
        Poll::Ready(Err(match stage {
            Stage::Queued if is_gone && self.handle.cancel() => Refusal::ClientGone,
            Stage::Queued if has_passed(self.queue_deadline) && self.handle.cancel() => {
                Refusal::QueueWait
            }
            Stage::Dropped => Refusal::Stopped,
            Stage::Suspended { deadline } if has_passed(deadline) => Refusal::Suspended,
            _ => return Poll::Pending,
        }))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if !self.replied {
            self.state.stop_waiting();
            self.handle.cancel();
        }
    }
}

fn into_answer(reply: Reply, state: &Arc<RequestState>, hangup: &Hangup) -> Answer {
    let mut answer = Answer::from(reply.response);
    if reply.streamed {
        // A stream that has nothing to write would otherwise never learn that its client has gone.
        let ((delivered, on_delivered), state) = (oneshot::channel(), Arc::clone(state));
        let hangup = hangup.clone();
        answer = answer.on_delivery(move |_| _ = delivered.send(()));
        spawn_local(async { on_delivered.await.unwrap_or_default() }.or(async move {
            hangup.await;
            state.abandon();
        }));
    }
    answer
}

/// The worker's side. It gives the place back when it is dropped: after the handler has returned
/// or panicked, or when the task leaves the queue without running.
struct Submitted {
    state: Arc<RequestState>,
    queued_at: Instant,
    started: Option<Instant>,
}

impl Submitted {
    fn new(state: &Arc<RequestState>, queued_at: Instant) -> Self {
        state.route.mounted.submitted.fetch_add(1, SeqCst);
        Self { state: Arc::clone(state), queued_at, started: None }
    }

    fn run(mut self, head: Parts, body: Body) {
        let (state, mounted) = (&self.state, &self.state.route.mounted);
        // In this order, so that a retirement either finds the task or is seen by it.
        task::set_subject(Arc::clone(state) as _);
        let handler = mounted.on_worker.load();
        let Some(handler) = handler.as_ref().filter(|_| !mounted.expired.load(Relaxed)) else {
            return;
        };
        self.started = state.start();
        let Some(started) = self.started else { return };
        let waited = started.saturating_duration_since(self.queued_at);
        state.route.bulkhead.counters.queue_wait.record(waited.as_nanos() as u64);
        let _exempt = (!mounted.watched).then(task::unwatched);
        handler.run(head, body, Arc::clone(state));
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        let (route, returned) = (&self.state.route, Instant::now());
        if let Some(started) = self.started {
            route.bulkhead.counters.service_time.record((returned - started).as_nanos() as u64);
            task::finishing();
        }
        let mut progress = self.state.progress.lock();
        (progress.returned, progress.interrupter) = (Some(returned), None);
        if !progress.keeps_place || progress.delivered {
            progress.client = None;
            // A handler that has suspended its request has done its work.
            let status = progress.status.unwrap_or_default().as_u16();
            let ending = Ending::of(
                Some(status),
                progress.abandoned || progress.answered && progress.status.is_none(),
            );
            if let Some(place) = progress.place.take().filter(|_| self.started.is_some()) {
                place.finish(ending, returned);
            }
        }
        route.mounted.submitted.fetch_sub(1, SeqCst);
        wake_selector(progress);
    }
}
