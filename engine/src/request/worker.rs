//! Runs a request on a worker of its pool, and waits on the selector for the reply.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::{Context, Poll};
use std::time::Duration;
use std::time::Instant;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::{now, sleep, spawn_local};
use cofferdam_connector::server::{Answer, Hangup};
use cofferdam_pool::admission::Ending;
use cofferdam_pool::{Handle, task};
use futures_lite::FutureExt;
use http::StatusCode;
use http::request::Parts;

use super::mounted::take_head;
use super::progress::{Admitted, Interest, ReplySlot, Stage};
use super::reply::wake_selector;
use super::{Exchange, Reply, RequestState};
use crate::bulkhead::Refusal;

/// A client that closes and is answered within this time has most likely only half-closed.
const HALF_CLOSE_WAIT: Duration = Duration::from_millis(250);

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
        let receiving = mem::take(upload).receive(state.route.mounted.max_body_size);
        match Box::pin(state.receiving(receiving)).await {
            Ok(received) => body = received,
            Err(error) => return Ok(state.refuse_body(&error)),
        }
        state.read_body(body.as_bytes().map(|it| &it[..]));
    }
    let admitted = state.enter_own_pool(hangup).await?;
    state.progress.lock().on_worker = Some(admitted);
    let (task, head) = (Submitted::new(state), take_head(head));
    let handle = (state.route.bulkhead.pool.submit(move || task.run(head, body)))
        .map_err(|rejected| Refusal::from(rejected.into_cause()))?;
    let mut waiting = Waiting { state, handle, replied: false };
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
    replied: bool,
}

impl Waiting<'_> {
    fn poll_reply(
        &mut self,
        cx: &mut Context<'_>,
        hangup: &mut Hangup,
    ) -> Poll<Result<Reply, Refusal>> {
        let state = self.state;
        let stage = match state.take_reply(cx) {
            Ok(reply) => {
                self.replied = true;
                return Poll::Ready(Ok(reply));
            }
            Err(stage) => stage,
        };
        if hangup.poll(cx).is_ready() {
            state.abandon();
            if sleep(HALF_CLOSE_WAIT.saturating_sub(now() - state.meta.at)).poll(cx).is_ready() {
                state.count_as_given_up();
            }
        }
        match stage {
            // It has a place, so it waits on only if the system has refused a thread.
            Stage::Queued if state.poll_deadline(cx).is_ready() && self.handle.cancel() => {
                Poll::Ready(Err(Refusal::QueueWait))
            }
            Stage::Queued | Stage::Running { .. } => Poll::Pending,
            Stage::Dropped => Poll::Ready(Err(Refusal::Stopped)),
            Stage::Returned { returned, .. } => {
                let left = state.progress.lock().suspension_limit.saturating_sub(now() - returned);
                sleep(left).poll(cx).map(|()| Err(Refusal::Suspended))
            }
        }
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
    started: Option<Instant>,
}

impl Submitted {
    fn new(state: &Arc<RequestState>) -> Self {
        state.route.mounted.submitted.fetch_add(1, SeqCst);
        Self { state: Arc::clone(state), started: None }
    }

    fn run(mut self, head: Parts, body: Body) {
        let (state, mounted) = (&self.state, &self.state.route.mounted);
        // In this order, so that a retirement either finds the task or is seen by it.
        task::set_subject(Arc::clone(state) as _);
        let handler = mounted.on_worker.load();
        let Some(handler) = handler.as_ref().filter(|_| !mounted.expired.load(Relaxed)) else {
            return;
        };
        let (started, mut progress) = (Instant::now(), state.progress.lock());
        if let ReplySlot::Closed = progress.reply {
            return;
        }
        (progress.stage, self.started) = (Stage::Running { started }, Some(started));
        let waited = started - progress.waiting_since;
        drop(progress);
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
        progress.stage =
            self.started.map_or(Stage::Dropped, |started| Stage::Returned { started, returned });
        let client_left = match &mut progress.interest {
            Interest::Abandoned => true,
            Interest::Wanted { task, .. } => {
                *task = None;
                matches!(progress.reply, ReplySlot::Closed) && progress.status.is_none()
            }
        };
        if let Some(Admitted { place, counted }) = progress.on_worker.take()
            && self.started.is_some()
        {
            // A handler that has suspended its request has done its work.
            let status = progress.status.unwrap_or(StatusCode::OK).as_u16();
            drop(counted);
            place.finish(Ending::of(Some(status), client_left), returned);
        }
        route.mounted.submitted.fetch_sub(1, SeqCst);
        wake_selector(progress);
    }
}
