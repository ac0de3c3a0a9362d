//! The state of a connection and of its current exchange.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_lite::FutureExt;
use http::request::Parts;
use http::{Method, Version};

use super::chunks::ChunkScanner;
use super::codec::Permit;
use crate::header_case::HeaderCase;
use crate::hop_by_hop;
use crate::reactor::LocalFuture;
use crate::server::answer::{DeliveryReporter, UpgradeHandler};
use crate::server::{Answer, Connection, Http};

/// A gateway confirms each response whose body is longer than this.
pub(crate) const CONFIRMED_BODY: u64 = 128 * 1024;

/// What the loop shares with hyper's reader, writer and service.
pub(super) struct Session {
    pub(super) connection: RefCell<Connection>,
    pub(super) http: Arc<Http>,
    pub(super) exchange: RefCell<Exchange>,
    /// The dispatcher's future. It is kept here so that it can outlive the codec.
    pub(super) answer: RefCell<Option<LocalFuture<Answer>>>,
    /// Whether the socket was read for pipelined requests since the drain began.
    pub(super) swept: Cell<bool>,
    /// Over a gateway link, an answer must say so whenever the connection may close after it.
    pub(super) is_link: bool,
    /// A long response that the gateway has not read yet. It keeps the link busy until then, even
    /// if the sockets' buffers have taken all of it, so its request must stay in flight.
    pub(super) unconfirmed: Cell<Option<DeliveryReporter>>,
}

impl Session {
    pub(super) fn new(connection: Connection, http: Arc<Http>, is_link: bool) -> Rc<Self> {
        Rc::new(Self {
            connection: connection.into(),
            http,
            exchange: RefCell::default(),
            answer: RefCell::default(),
            swept: Cell::new(false),
            is_link,
            unconfirmed: Cell::new(None),
        })
    }

    pub(super) fn poll_answer(&self, cx: &mut Context<'_>) -> Poll<Answer> {
        let mut future = self.answer.borrow_mut();
        let answer = ready!(future.as_mut().expect("a request was dispatched").poll(cx));
        *future = None;
        Poll::Ready(answer)
    }

    /// Drops an unfinished exchange. An upload that is winding down holds the session only weakly.
    pub(super) fn into_parts(self: Rc<Self>) -> Option<(Connection, Arc<Http>)> {
        Rc::into_inner(self).map(|session| (session.connection.into_inner(), session.http))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Parsing,
    /// The dispatcher has the request.
    Answering,
    Sending,
    /// hyper has taken all of the body that it wants.
    Buffered,
    Delivered,
}

#[derive(Default)]
pub(super) struct Exchange {
    pub(super) stage: Stage,
    pub(super) read_limit: ReadLimit,
    pub(super) largest_read: usize,
    pub(super) large_reads: Option<Permit>,
    pub(super) request: RequestKind,
    pub(super) target_is_escaped: bool,
    pub(super) upload_ended: bool,
    /// Whether hyper has begun a write and not yet flushed it.
    pub(super) is_writing: bool,
    /// Bytes of the response body that hyper has taken since its last flush.
    pub(super) unflushed: usize,
    pub(super) body_awaits_flush: bool,
    /// Whether closing the connection is what marks the end of the response.
    pub(super) ends_at_close: bool,
    /// How the response spells its header names, until hyper first writes its head.
    pub(super) header_case: Option<HeaderCase>,
    /// What is unwritten of the head in that spelling. It goes out in the place of hyper's.
    pub(super) respelled_head: Bytes,
    /// Interim responses that are still to be written and flushed.
    pub(super) interim: Option<Vec<u8>>,
    pub(super) reporter: DeliveryReporter,
    pub(super) upgrade: Option<UpgradeHandler>,
}

impl Exchange {
    pub(super) fn flushed(&mut self, cx: &Context<'_>) {
        (self.is_writing, self.unflushed) = (false, 0);
        if mem::take(&mut self.body_awaits_flush) {
            cx.waker().wake_by_ref();
        }
        if self.stage == Stage::Buffered {
            (self.stage, self.read_limit) = (Stage::Delivered, ReadLimit::Nothing);
        }
    }

    /// Returns whether hyper has nothing to do until the answer comes.
    pub(super) fn only_awaits_answer(&self) -> bool {
        self.stage == Stage::Answering && self.upload_ended && !self.is_writing
    }
}

/// How much more hyper may read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum ReadLimit {
    #[default]
    Nothing,
    /// The head stays in the input until hyper has accepted it, so that a refusal can look at it.
    Head {
        length: usize,
        fed: usize,
    },
    Bytes(u64),
    Chunks(ChunkScanner),
}

/// All that the framing of a response depends on in its request.
#[derive(Default)]
pub(super) struct RequestKind {
    method: &'static str,
    pub(super) version: Version,
    keeps_alive: bool,
    pub(super) accepts_trailers: bool,
}

impl RequestKind {
    pub(super) fn of(head: &Parts) -> Self {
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
