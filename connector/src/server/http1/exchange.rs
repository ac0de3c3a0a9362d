//! One request and its response, through hyper.

use std::future::{poll_fn, ready};
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use http::StatusCode;

use super::codec::{Codec, INITIAL_BUFFER};
use super::head;
use super::state::{CONFIRMED_BODY, ReadLimit, Session, Stage};
use crate::reactor::{now, poll_deadline};
use crate::server::answer::UpgradeHandler;
use crate::server::connection::SHED_AFTER;
use crate::server::refusal::Refusal;

/// The longest target that a `Uri` holds.
const LONGEST_TARGET: usize = u16::MAX as usize - 1;

/// Why a connection leaves its loop.
pub(super) enum Ending {
    /// No further request came.
    Idle,
    Close {
        still_sending: bool,
    },
    /// The head at the start of the input is not acceptable.
    Refuse(Refusal),
    Abort,
    Upgrade(UpgradeHandler),
    Http2,
}

/// Serves the request whose head is the next `head_length` bytes. `None` keeps the connection.
///
/// `codec` is the last request's, if it was kept, and is left for the next one.
pub(super) fn serve<'a>(
    session: &'a Rc<Session>,
    codec: &'a mut Option<Codec>,
    head_length: usize,
) -> impl Future<Output = Option<Ending>> {
    begin_head(session, codec, head_length);
    let mut driver = Driver { session, codec, head_length, quiet_at: now() + SHED_AFTER };
    poll_fn(move |cx| driver.poll(cx))
}

/// Lets hyper read the head at the start of the input.
fn begin_head(session: &Rc<Session>, codec: &mut Option<Codec>, length: usize) {
    session.exchange.borrow_mut().read_limit = ReadLimit::Head { length, fed: 0 };
    codec.get_or_insert_with(|| Codec::new(session));
}

struct Driver<'a> {
    session: &'a Rc<Session>,
    codec: &'a mut Option<Codec>,
    head_length: usize,
    quiet_at: Instant,
}

impl Driver<'_> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Ending>> {
        let outcome = self.poll_codec(cx);
        let stage = self.session.exchange.borrow().stage;
        match outcome {
            Poll::Ready(Err(error)) if stage == Stage::Parsing && error.is_parse() => {
                if self.escape_target() {
                    return self.poll(cx);
                }
                Poll::Ready(Some(Ending::Refuse(self.refusal(&error))))
            }
            Poll::Pending if stage != Stage::Delivered => {
                if poll_deadline(self.quiet_at).is_ready() {
                    self.shed_buffers();
                }
                let wire = &mut self.session.connection.borrow_mut().wire;
                // A write that fails leaves the connection broken.
                _ = self.session.exchange.borrow_mut().poll_interim(wire, cx);
                ready!(wire.readiness().poll_broken(cx));
                Poll::Ready(Some(Ending::Abort))
            }
            outcome => Poll::Ready(self.finish(outcome)),
        }
    }

    /// With no codec, it waits for the answer, and has a new codec read a stand-in for the request.
    fn poll_codec(&mut self, cx: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        loop {
            if let Some(codec) = self.codec {
                return codec.poll(cx);
            }
            let answer = ready!(self.session.poll_answer(cx));
            self.session.answer.replace(Some(Box::pin(ready(answer))));
            let stand_in = self.session.exchange.borrow().request.stand_in_head();
            self.replace_head(0, stand_in.as_bytes());
        }
    }

    fn shed_buffers(&mut self) {
        self.session.connection.borrow_mut().wire.shed();
        if self.session.exchange.borrow().only_awaits_answer() {
            *self.codec = None;
        }
    }

    /// Tries a refused head again with its target escaped. Returns false if nothing needs escaping.
    fn escape_target(&mut self) -> bool {
        let escaped = {
            let input = &self.session.connection.borrow().wire.input;
            head::with_escaped_target(&input[..self.head_length])
        };
        let Some(escaped) = escaped else { return false };
        self.session.exchange.borrow_mut().target_is_escaped = true;
        self.replace_head(self.head_length, &escaped);
        true
    }

    /// Puts `head` in the place of the first `length` bytes of the input, for a new codec to read.
    fn replace_head(&mut self, length: usize, head: &[u8]) {
        {
            let input = &mut self.session.connection.borrow_mut().wire.input;
            *input = Bytes::from([head, &input[length..]].concat()).into();
        }
        (*self.codec, self.head_length) = (None, head.len());
        begin_head(self.session, self.codec, head.len());
    }

    fn refusal(&self, error: &hyper::Error) -> Refusal {
        if !error.is_parse_too_large() {
            return Refusal::new(
                StatusCode::BAD_REQUEST,
                format!("the request is malformed: {error}"),
            );
        }
        let connection = self.session.connection.borrow();
        if head::request_line(&connection.wire.input).len() > LONGEST_TARGET {
            return Refusal::new(StatusCode::URI_TOO_LONG, "the request's target is too long");
        }
        let limit = connection.settings.limits.max_header_count;
        let cause = format!("the request has more than {limit} headers, or one that is too large");
        Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, cause)
    }

    fn finish(&mut self, outcome: Poll<hyper::Result<()>>) -> Option<Ending> {
        let mut exchange = self.session.exchange.take();
        exchange.reporter.delivery.complete =
            exchange.stage == Stage::Delivered && !matches!(outcome, Poll::Ready(Err(_)));
        match outcome {
            Poll::Ready(Err(_)) => {
                if exchange.ends_at_close {
                    self.session.connection.borrow().wire.stream.socket().reset_on_close();
                }
                Some(Ending::Abort)
            }
            _ if !exchange.upload_ended => Some(Ending::Close { still_sending: true }),
            Poll::Ready(Ok(())) => Some(
                exchange.upgrade.map_or(Ending::Close { still_sending: false }, Ending::Upgrade),
            ),
            Poll::Pending => {
                // The next request's head would hold on to the whole of a grown buffer.
                if exchange.largest_read >= INITIAL_BUFFER - 1 {
                    *self.codec = None;
                }
                if exchange.reporter.delivery.bytes > CONFIRMED_BODY
                    && self.session.connection.borrow().peer_confirms
                {
                    self.session.unconfirmed.set(Some(exchange.reporter));
                }
                None
            }
        }
    }
}
