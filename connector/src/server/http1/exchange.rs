//! One request and its response.

use std::future::{poll_fn, ready};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_lite::FutureExt;
use http::StatusCode;

use super::request::{self, RequestKind};
use super::request_body::RequestBody;
use super::response::ResponseWriter;
use super::session::Session;
use super::{CONFIRMED_BODY, head};
use crate::reactor::LocalFuture;
use crate::server::answer::{DeliveryReporter, UpgradeHandler};
use crate::server::refusal::Refusal;
use crate::server::scope::Transport;
use crate::server::{Answer, Hangup, Inbound, Upload};

/// Why a connection leaves its loop.
pub(super) enum Ending {
    /// No further request came.
    Idle,
    Close {
        still_sending: bool,
    },
    Abort,
    Upgrade(UpgradeHandler),
    Http2,
}

/// A long response that the gateway has not read yet. It keeps the link busy until then, even if the
/// sockets' buffers have taken all of it, so its request must stay in flight.
pub(super) type Unconfirmed = Option<Box<DeliveryReporter>>;

pub(super) struct Exchange {
    request: RequestKind,
    step: Step,
    /// Whether the client may go on sending what nobody reads.
    is_input_unread: bool,
}

enum Step {
    Answering(LocalFuture<Answer>),
    /// Boxed, so that a connection needs no room for it. Most responses never get here.
    Sending(Box<Sending>),
}

struct Sending {
    writer: ResponseWriter,
    reporter: DeliveryReporter,
    upgrade: Option<UpgradeHandler>,
}

impl Exchange {
    /// Dispatches the request whose head is `raw`.
    pub(super) fn begin(session: &Rc<Session>, raw: &Bytes) -> Self {
        let (connection, http) = (session.connection.borrow(), &session.http);
        let most_headers = connection.settings.limits.max_header_count;
        let (head, decoder) = match request::parse(raw, most_headers, http.preserves_header_case) {
            Ok(parsed) => parsed,
            Err(refusal) => return Self::refuse(session, &refusal, raw),
        };
        let request = RequestKind::of(&head);
        session.upload_ended.set(decoder.has_ended());
        session.may_send_interim.set(!request.is_http_10);
        let mut upload = Upload::default();
        if !decoder.has_ended() {
            let body = RequestBody::new(session, decoder, &head.headers);
            upload = Upload::new(body, &connection.settings).with_expect_header(&head.headers);
        }
        let transport = if session.is_link { Transport::Other } else { Transport::DirectHttp1 };
        let inbound = Inbound {
            head,
            upload,
            peer: connection.peer.clone(),
            hangup: Hangup::of(connection.wire.readiness()),
            connection: connection.scope(transport).with_interim(session),
        };
        drop(connection);
        let step = Step::Answering(Arc::clone(&http.dispatcher).dispatch(inbound));
        Self { request, step, is_input_unread: false }
    }

    /// Answers a head that is not acceptable, of which `raw` has arrived.
    pub(super) fn refuse(session: &Session, refusal: &Refusal, raw: &[u8]) -> Self {
        let (line, peer) = (head::request_line(raw), &session.connection.borrow().peer);
        let answer = refusal.report(&*session.http.dispatcher, peer, line);
        Self {
            request: RequestKind { is_head: line.starts_with(b"HEAD "), ..RequestKind::default() },
            step: Step::Answering(Box::pin(ready(answer))),
            // A client that timed out is given no more time.
            is_input_unread: refusal.status != StatusCode::REQUEST_TIMEOUT,
        }
    }

    /// Waits for the answer and sends it. `Ok` keeps the connection.
    pub(super) fn run(
        mut self,
        session: &Session,
    ) -> impl Future<Output = Result<Unconfirmed, Ending>> {
        poll_fn(move |cx| {
            let outcome = self.poll(session, cx);
            if outcome.is_pending() {
                ready!(session.connection.borrow().wire.readiness().poll_broken(cx));
                return Poll::Ready(Err(Ending::Abort));
            }
            outcome
        })
    }

    fn poll(
        &mut self,
        session: &Session,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Unconfirmed, Ending>> {
        let answering = match &mut self.step {
            Step::Answering(answering) => answering,
            Step::Sending(sending) => return sending.poll(session, self.is_input_unread, cx),
        };
        let Poll::Ready(answer) = answering.poll(cx) else {
            // A write that fails leaves the connection broken.
            _ = session.poll_interim(cx);
            return Poll::Pending;
        };
        let mut sending = Sending::new(answer, self.request, session, cx);
        let outcome = sending.poll(session, self.is_input_unread, cx);
        if outcome.is_pending() {
            self.step = Step::Sending(Box::new(sending));
        }
        outcome
    }
}

impl Sending {
    fn new(
        Answer { response, reporter, upgrade }: Answer,
        mut request: RequestKind,
        session: &Session,
        cx: &mut Context<'_>,
    ) -> Self {
        session.may_send_interim.set(false);
        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        // A streamed response may yet read the rest of the upload, as an echo does.
        let is_upload_refused = !session.upload_ended.get()
            && (response.body().as_bytes().is_some() || session.is_link);
        request.keeps_alive &= !switches && !is_upload_refused && !session.is_last_of_drain(cx);
        let writer = ResponseWriter::new(response, request, &session.interim.take());
        Self { writer, reporter, upgrade: upgrade.filter(|_| switches) }
    }

    fn poll(
        &mut self,
        session: &Session,
        is_input_unread: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Unconfirmed, Ending>> {
        let written = self.writer.poll(session, cx);
        self.reporter.delivery.bytes = self.writer.body_bytes;
        self.reporter.delivery.complete = ready!(written).is_ok();
        let connection = session.connection.borrow();
        Poll::Ready(if !self.reporter.delivery.complete {
            if self.writer.ends_at_close() {
                connection.wire.stream.socket().reset_on_close();
            }
            Err(Ending::Abort)
        } else if is_input_unread || !session.upload_ended.get() {
            Err(Ending::Close { still_sending: true })
        } else if !self.writer.keeps_alive {
            Err(self.upgrade.take().map_or(Ending::Close { still_sending: false }, Ending::Upgrade))
        } else {
            let is_confirmed = connection.peer_confirms && self.writer.body_bytes > CONFIRMED_BODY;
            Ok(is_confirmed.then(|| Box::new(std::mem::take(&mut self.reporter))))
        })
    }
}
