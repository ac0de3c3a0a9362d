//! Takes a parsed request from hyper to the dispatcher.

use std::convert::Infallible;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Buf;
use http::request::Parts;
use http::{Method, Request, Response, Version};
use http_body::Body as _;
use hyper::body::Incoming;

use super::chunks::ChunkScanner;
use super::exchange::Stage;
use super::response::{PendingResponse, ResponseBody};
use super::scoped_io::ReadLimit;
use super::{Session, head};
use crate::header_case::HeaderCase;
use crate::hop_by_hop;
use crate::reactor::LocalFuture;
use crate::server::http::RequestBody;
use crate::server::scope::Transport;
use crate::server::{Answer, EscapedTarget, Hangup, Inbound, Upload};

/// All that the framing of a response depends on in its request.
#[derive(Default)]
pub(super) struct RequestKind {
    method: &'static str,
    pub(super) version: Version,
    keeps_alive: bool,
    pub(super) accepts_trailers: bool,
}

impl RequestKind {
    fn of(head: &Parts) -> Self {
        let is_http_11 = head.version == Version::HTTP_11;
        let has_option = |option| hop_by_hop::has_option(&head.headers, option);
        Self {
            method: match head.method {
                Method::HEAD => "HEAD",
                Method::CONNECT => "CONNECT",
                _ => "GET",
            },
            version: head.version,
            keeps_alive: !has_option("close") && (is_http_11 || has_option("keep-alive")),
            accepts_trailers: is_http_11 && hop_by_hop::accepts_trailers(&head.headers),
        }
    }

    /// Returns a head that hyper answers in the same way as the request.
    pub(super) fn stand_in_head(&self) -> String {
        let connection = match (self.version, self.keeps_alive) {
            (Version::HTTP_10, true) => "Connection: keep-alive\r\n",
            (Version::HTTP_11, false) => "Connection: close\r\n",
            _ => "",
        };
        let te = if self.accepts_trailers { "Te: trailers\r\n" } else { "" };
        format!("{} / {:?}\r\n{connection}{te}\r\n", self.method, self.version)
    }
}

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
    let upload = Upload::new(RequestBody { source, at_end: Some(at_end) }, &connection.settings)
        .with_expect_header(&head.headers);
    let transport = if session.is_link { Transport::Other } else { Transport::DirectHttp1 };
    Inbound {
        head,
        upload,
        peer: connection.peer.clone(),
        hangup: Hangup::of(connection.wire.readiness()),
        connection: connection.scope(transport),
    }
}
