//! A request body, which the front server sends a packet at a time, when asked.
//!
//! Its reader may be another task, but a socket wakes only one. So the reader registers its waker,
//! and the connection's task fetches the packet.

use std::cell::RefCell;
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Bytes, BytesMut};
use http_body::{Frame, SizeHint};

use super::packet::{self, Fault};
use super::{Ajp, response};
use crate::BodyError;
use crate::net::BufferedStream;
use crate::throttle::warn_throttled;

#[derive(Default)]
struct SharedBody {
    data: Bytes,
    end: Option<Result<(), BodyError>>,
    /// Set while the reader waits for data.
    reader: Option<Waker>,
    connection: Option<Waker>,
}

/// Whether the front server still owes a packet of the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BodyState {
    NoPacketDue,
    /// The next packet is body data, whether or not anyone still wants it.
    PacketDue,
    /// What comes next cannot be trusted to be a request.
    Broken,
}

/// The connection's end.
pub(super) struct BodyRequester {
    shared: Rc<RefCell<SharedBody>>,
    left: Option<u64>,
    pub(super) body_state: BodyState,
}

/// The reader's end.
pub(super) struct RequestBody {
    shared: Rc<RefCell<SharedBody>>,
    left: Option<u64>,
}

pub(super) fn open(length: Option<u64>) -> (BodyRequester, RequestBody) {
    let shared = Rc::default();
    // The first packet of a body with a length comes unasked.
    let body_state = if length > Some(0) { BodyState::PacketDue } else { BodyState::NoPacketDue };
    (
        BodyRequester { shared: Rc::clone(&shared), left: length, body_state },
        RequestBody { shared, left: length },
    )
}

impl BodyRequester {
    /// If the reader waits, asks for a packet through `output` or hands over the one that came.
    pub(super) fn advance(
        &mut self,
        cx: &mut Context<'_>,
        wire: &mut BufferedStream,
        output: &mut BytesMut,
        ajp: &Ajp,
    ) {
        self.shared.borrow_mut().connection.get_or_insert_with(|| cx.waker().clone());
        if self.shared.borrow().reader.is_none() {
            return;
        }
        if self.body_state == BodyState::NoPacketDue {
            response::ask_for_body(output, ajp.packet_size);
            self.body_state = BodyState::PacketDue;
        }
        if let Poll::Ready(data) = poll_data(cx, wire, ajp.largest_incoming_packet()) {
            self.body_state = BodyState::NoPacketDue;
            if let Err(error) = data.and_then(|data| self.accept(data)) {
                self.body_state = BodyState::Broken;
                self.shared.borrow_mut().end = Some(Err(error));
            }
            self.wake_reader();
        }
    }

    fn accept(&mut self, data: Bytes) -> Result<(), BodyError> {
        const TOO_LONG: Fault = Fault::Malformed("the body is longer than its Content-Length");
        if let Some(left) = &mut self.left {
            if data.is_empty() {
                return Err(BodyError::Truncated);
            }
            *left = left.checked_sub(data.len() as u64).ok_or_else(|| reported(TOO_LONG))?;
        }
        let mut shared = self.shared.borrow_mut();
        shared.end = (data.is_empty() || self.left == Some(0)).then_some(Ok(()));
        shared.data = data;
        Ok(())
    }

    fn wake_reader(&self) {
        if let Some(reader) = self.shared.borrow_mut().reader.take() {
            reader.wake();
        }
    }
}

impl Drop for BodyRequester {
    fn drop(&mut self) {
        self.shared.borrow_mut().end.get_or_insert(Err(BodyError::Truncated));
        self.wake_reader();
    }
}

fn poll_data(
    cx: &mut Context<'_>,
    wire: &mut BufferedStream,
    limit: usize,
) -> Poll<Result<Bytes, BodyError>> {
    loop {
        if let Some(payload) = packet::split(&mut wire.input, limit).map_err(reported)? {
            return Poll::Ready(packet::body_data(payload).map_err(reported));
        }
        if !matches!(ready!(wire.poll_fill(cx)), Ok(1..)) {
            return Poll::Ready(Err(BodyError::Truncated));
        }
    }
}

fn reported(fault: Fault) -> BodyError {
    warn_throttled!(cause = %fault, "an AJP request body broke off");
    BodyError::failed(fault)
}

impl http_body::Body for RequestBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let this = self.get_mut();
        let mut shared = this.shared.borrow_mut();
        if !shared.data.is_empty() {
            this.left = this.left.map(|left| left - shared.data.len() as u64);
            return Poll::Ready(Some(Ok(Frame::data(mem::take(&mut shared.data)))));
        }
        if let Some(end) = shared.end.clone() {
            return Poll::Ready(end.err().map(Err));
        }
        if shared.reader.replace(cx.waker().clone()).is_none()
            && let Some(connection) = &shared.connection
        {
            connection.wake_by_ref();
        }
        Poll::Pending
    }

    fn is_end_stream(&self) -> bool {
        self.left == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        self.left.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
