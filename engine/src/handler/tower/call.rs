//! One call of a service, as a task of the user's runtime.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use cofferdam_connector::{BUFFERED_BODY, Body as WireBody};
use cofferdam_pool::admission::Ending;
use futures_lite::FutureExt;
use futures_lite::future::Boxed as BoxFuture;
use http::StatusCode;
use tracing::Span;

use super::body::{self, Boxed, Gathered, Stream};
use super::on_upgrade;
use super::place::ReleaseOnDrop;
use super::request::has_media_type;
use crate::handler::responder::{content_length, framed, log_failure};
use crate::handler::tunnel::{Tunnel, asks_for_upgrade};
use crate::handler::{Error, Request, Result};
use crate::request::RequestState;

pub(super) type ErasedService =
    dyn Fn(Request) -> BoxFuture<Result<http::Response<Boxed>>> + Send + Sync;

/// What the task gives the selector.
pub(super) enum Outcome {
    Whole(http::Response<WireBody>),
    /// The task goes on, and writes the body. An endless event stream comes with a way to end it.
    Streamed(http::Response<WireBody>, Option<oneshot::Sender<()>>),
    Upgraded(http::Response<WireBody>, Tunnel),
}

pub(super) struct Call {
    pub(super) state: Arc<RequestState>,
    pub(super) span: Span,
    /// `None` once it has been used.
    pub(super) selector: Option<oneshot::Sender<Outcome>>,
    pub(super) place: ReleaseOnDrop,
}

impl Call {
    pub(super) async fn run(mut self, service: Arc<ErasedService>, request: Request) {
        let served = AssertUnwindSafe(self.serve(&*service, request)).catch_unwind().await;
        if let Err(error) = served.unwrap_or_else(|_| Err(Error::internal("it panicked"))) {
            log_failure(&self.state, &error);
            self.place.0.finish(Ending::of(None, false));
            self.publish(Outcome::Whole(error.to_wire()));
        }
    }

    async fn serve(&mut self, service: &ErasedService, mut request: Request) -> Result<()> {
        let mut upgrade = None;
        if asks_for_upgrade(request.version(), request.headers()) {
            let (tunnel, pipes) = Tunnel::new(&self.state);
            let (on_upgrade, fulfil) = on_upgrade::prepare(pipes).await;
            request.extensions_mut().insert(on_upgrade);
            upgrade = Some((tunnel, fulfil));
        }
        let response = service(request).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            drop(upgrade);
            return self.respond(response).await;
        }
        let (tunnel, fulfil) =
            upgrade.ok_or_else(|| Error::internal("it switched protocols unasked"))?;
        fulfil.await;
        self.place.0.finish(Ending::Answered);
        self.publish(Outcome::Upgraded(framed(response.into_parts().0, WireBody::empty()), tunnel));
        Ok(())
    }

    async fn respond(&mut self, response: http::Response<Boxed>) -> Result<()> {
        let (head, body) = response.into_parts();
        let ending = Ending::of(Some(head.status.as_u16()), false);
        let gathered = body::gather(body, BUFFERED_BODY).await.map_err(Error::internal)?;
        let stream = match self.charge(gathered) {
            Gathered::Whole(body) => {
                self.place.0.finish(ending);
                self.publish(Outcome::Whole(framed(head, body)));
                return Ok(());
            }
            Gathered::Partial(stream) => stream,
        };
        // Subscribers stay for hours, and would fill the pool.
        let is_event_stream = has_media_type(&head.headers, "text/event-stream");
        if is_event_stream {
            self.place.0.finish(ending);
        }
        self.place.0.with(|place| place.activity("streaming the service's response"));
        let (sender, body) = stream.pipe(content_length(&head.headers), &self.state);
        let (stop, stopped) = oneshot::channel();
        let stop = (is_event_stream && body.length().is_none()).then_some(stop);
        self.publish(Outcome::Streamed(framed(head, body), stop));
        let stopped = async {
            if stopped.await.is_err() {
                std::future::pending::<()>().await;
            }
        };
        stream.pump(sender, &self.place.0, ending, stopped).await.map_err(Error::internal)
    }

    /// A large body counts against the pool's memory. With none left, it keeps its place instead.
    fn charge(&self, gathered: Gathered) -> Gathered {
        let Gathered::Whole(mut body) = gathered else { return gathered };
        let Some(large) = body.as_bytes().filter(|bytes| bytes.len() > BUFFERED_BODY) else {
            return Gathered::Whole(body);
        };
        match self.state.memory().hold(large) {
            Some(held) => Gathered::Whole(
                WireBody::from(held).with_trailers(body.take_trailers().unwrap_or_default()),
            ),
            None => Gathered::Partial(Stream::of(body)),
        }
    }

    fn publish(&mut self, outcome: Outcome) {
        let Some(selector) = self.selector.take() else { return };
        let (Outcome::Whole(head) | Outcome::Streamed(head, _) | Outcome::Upgraded(head, _)) =
            &outcome;
        self.span.record("status", head.status().as_u16());
        let _client_gone = selector.send(outcome);
    }
}
