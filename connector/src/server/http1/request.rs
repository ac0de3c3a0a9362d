//! Takes a parsed request from hyper to the dispatcher.

use std::convert::Infallible;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Buf;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body as _;
use hyper::body::Incoming;

use super::chunks::ChunkScanner;
use super::head;
use super::response::{PendingResponse, ResponseBody};
use super::state::{ReadLimit, RequestKind, Session, Stage};
use crate::header_case::HeaderCase;
use crate::reactor::LocalFuture;
use crate::server::hyper_body::HyperBody;
use crate::server::scope::Transport;
use crate::server::{Answer, EscapedTarget, Hangup, Inbound, Upload};

pub(super) struct Service(pub(super) Rc<Session>);

impl hyper::service::Service<Request<Incoming>> for Service {
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = PendingResponse;

    fn call(&self, request: Request<Incoming>) -> PendingResponse {
        let session = &self.0;
        let read_limit = mem::take(&mut session.exchange.borrow_mut().read_limit);
        let ReadLimit::Head { length, .. } = read_limit else {
            unreachable!("hyper is given a head only at the start of an exchange")
        };
        // A stand-in's answer is already there.
        if session.answer.borrow().is_none() {
            let answer = dispatch(session, request, length);
            session.answer.replace(Some(answer));
        }
        session.connection.borrow_mut().wire.input.advance(length);
        PendingResponse(Rc::clone(session))
    }
}

fn dispatch(
    session: &Rc<Session>,
    request: Request<Incoming>,
    head_length: usize,
) -> LocalFuture<Answer> {
    let (mut head, source) = request.into_parts();
    {
        let mut exchange = session.exchange.borrow_mut();
        exchange.stage = Stage::Answering;
        exchange.request = RequestKind::of(&head);
        exchange.upload_ended = source.is_end_stream();
        exchange.read_limit = match source.size_hint().exact() {
            Some(length) => ReadLimit::Bytes(length),
            None => ReadLimit::Chunks(ChunkScanner::START),
        };
        if exchange.target_is_escaped {
            head.extensions.insert(EscapedTarget);
        }
    }
    let (dispatcher, connection) = (&session.http.dispatcher, session.connection.borrow());
    let raw = &connection.wire.input[..head_length];
    if let Err(refusal) = head::validate(&head, raw) {
        let answer = refusal.report(&**dispatcher, &connection.peer, head::request_line(raw));
        return Box::pin(std::future::ready(answer));
    }
    if session.http.preserves_header_case
        && let Some(case) = HeaderCase::of(raw)
    {
        head.extensions.insert(case);
    }
    Arc::clone(dispatcher).dispatch(inbound(session, head, source))
}

fn inbound(session: &Rc<Session>, head: Parts, source: Incoming) -> Inbound {
    let weak = Rc::downgrade(session);
    let at_end = move || {
        if let Some(session) = weak.upgrade() {
            session.exchange.borrow_mut().upload_ended = true;
        }
    };
    let connection = session.connection.borrow();
    let upload = Upload::new(HyperBody { source, at_end: Some(at_end) }, &connection.settings)
        .with_expect_header(&head.headers);
    let transport = if session.is_link { Transport::Other } else { Transport::DirectHttp1 };
    Inbound {
        head,
        upload,
        peer: connection.peer.clone(),
        hangup: Hangup::of(connection.wire.readiness()),
        connection: connection.scope(transport).with_interim(session),
    }
}
