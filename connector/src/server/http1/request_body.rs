//! A request's body, read from its connection as it is asked for.

use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::HeaderMap;
use http::header::EXPECT;
use http_body::{Frame, SizeHint};

use super::session::Session;
use crate::BodyError;
use crate::body::NextFrame;
use crate::http1::{Decoder, Malformed};
use crate::net::BufferedStream;

/// The limit on a body's size counts only its data, so the framing around that has one of its own.
const FIRST_FRAMING: usize = 32 * 1024;
const FRAMING_PER_BYTE: usize = 100;

pub(super) struct RequestBody {
    session: Weak<Session>,
    decoder: Decoder,
    trailers: Option<Box<HeaderMap>>,
    owes_continue: bool,
    framing_left: usize,
}

impl RequestBody {
    pub(super) fn new(session: &Rc<Session>, decoder: Decoder, headers: &HeaderMap) -> Self {
        let expectation = headers.get(EXPECT).map(|it| it.as_bytes());
        Self {
            session: Rc::downgrade(session),
            decoder,
            trailers: None,
            framing_left: FIRST_FRAMING,
            owes_continue: expectation.is_some_and(|it| it.eq_ignore_ascii_case(b"100-continue")),
        }
    }

    fn count_framing(&mut self, framing: usize, data: usize) -> Result<(), BodyError> {
        let allowed = self.framing_left.saturating_add(data * FRAMING_PER_BYTE);
        let too_much = || BodyError::failed(Malformed("its chunks are nearly all extensions"));
        self.framing_left = allowed.checked_sub(framing).ok_or_else(too_much)?;
        Ok(())
    }

    /// Returns no bytes only at the end.
    fn poll_data(
        &mut self,
        wire: &mut BufferedStream,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Bytes, BodyError>> {
        loop {
            let mut input = wire.input.split().freeze();
            let available = input.len();
            let data = self.decoder.decode(&mut input, &mut self.trailers);
            wire.input.extend_from_slice(&input);
            let data = data.map_err(BodyError::failed)?;
            self.count_framing(available - input.len() - data.len(), data.len())?;
            if self.decoder.has_ended() {
                wire.shed();
            }
            if !data.is_empty() || self.decoder.has_ended() {
                return Poll::Ready(Ok(data));
            }
            // Letting go of the last slices lets the buffer be used again.
            drop((data, input));
            match wire.poll_fill(cx).map_err(BodyError::failed)? {
                Poll::Ready(0) => return Poll::Ready(Err(BodyError::Truncated)),
                Poll::Ready(_) => {}
                Poll::Pending => {
                    wire.shed();
                    return Poll::Pending;
                }
            }
        }
    }
}

impl http_body::Body for RequestBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        if self.decoder.has_ended() {
            return Poll::Ready(self.trailers.take().map(|it| Ok(Frame::trailers(*it))));
        }
        let session = self.session.upgrade().ok_or(BodyError::Truncated)?;
        if std::mem::take(&mut self.owes_continue) && session.may_send_interim.get() {
            session.interim.borrow_mut().extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        // A write that fails shows in the read as well.
        _ = session.poll_interim(cx);
        let data = self.poll_data(&mut session.connection.borrow_mut().wire, cx)?;
        session.upload_ended.set(self.decoder.has_ended());
        session.upload_reader.0.set(data.is_pending().then(|| cx.waker().clone()));
        match data {
            Poll::Ready(data) if data.is_empty() => self.poll_frame(cx),
            data => data.map(|data| Some(Ok(Frame::data(data)))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.decoder.has_ended() && self.trailers.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.decoder.remaining().map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
