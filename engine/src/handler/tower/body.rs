//! Converts between our bodies and those of services and layers.

use std::any::Any;
use std::io::{self, Read};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use cofferdam_connector::blocking::{self, WaitingOn};
use cofferdam_connector::{BUFFERED_BODY, Body as WireBody, BodyError, BodySender};
use cofferdam_pool::admission::Ending;
use futures_lite::FutureExt;
use futures_lite::future::{poll_once, yield_now};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;

use super::BoxError;
use super::place::SharedPlace;
use crate::handler::body::Content;
use crate::handler::{Body, error};
use crate::request::RequestState;

pub(super) type Boxed = UnsyncBoxBody<Bytes, BoxError>;

pub(super) fn boxed(
    body: impl http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
) -> Boxed {
    body.map_err(Into::into).boxed_unsync()
}

/// Polling a body that was made [from a reader](Body::from_reader) blocks as that reader does.
impl http_body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let reader = match &mut self.get_mut().0 {
            Content::Wire(body) => return Pin::new(body).poll_frame(cx).map_err(Into::into),
            Content::Reader(reader) => reader,
        };
        let mut buffer = [0; 16 * 1024];
        Poll::Ready(loop {
            match reader.read(&mut buffer) {
                Ok(0) => break None,
                Ok(count) => break Some(Ok(Frame::data(buffer[..count].to_vec().into()))),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break Some(Err(error)),
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.0, Content::Wire(body) if body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.length().map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

/// Returns a body that a worker reads. `on` is whom it then waits for.
pub(super) fn readable<B>(body: B, on: WaitingOn) -> Body
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    match (Box::new(body) as Box<dyn Any>).downcast::<Body>() {
        Ok(ours) => *ours,
        Err(other) => {
            let body = boxed(*other.downcast::<B>().expect("it was boxed as a `B`"));
            Body::from_reader(Reader { unread: Bytes::new(), body, on })
        }
    }
}

struct Reader {
    unread: Bytes,
    body: Boxed,
    on: WaitingOn,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && !buffer.is_empty() {
            match blocking::wait(self.on, self.body.frame()).map_err(BodyError::from)? {
                Some(Ok(frame)) => self.unread = frame.into_data().unwrap_or_default(),
                Some(Err(cause)) if error::status_in(&*cause).is_some() => {
                    return Err(io::Error::other(cause));
                }
                // Such as an upload that a layer could not decompress.
                Some(Err(cause)) => return Err(BodyError::Failed(cause.into()).into()),
                None => break,
            }
        }
        let count = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

/// A response's body, of which all that was ready has been taken.
pub(super) enum Gathered {
    Whole(WireBody),
    Partial(Stream),
}

/// Takes what `body` has ready, until that passes `limit`. It never waits, so the head is not delayed.
pub(super) async fn gather(mut body: Boxed, limit: usize) -> Result<Gathered, BoxError> {
    let (mut chunks, mut length, mut trailers) = (Vec::new(), 0, None);
    let has_ended = loop {
        if body.is_end_stream() || length > limit {
            break body.is_end_stream();
        }
        match poll_once(body.frame()).await {
            Some(Some(frame)) => match frame?.into_data() {
                Ok(chunk) => {
                    length += chunk.len();
                    chunks.push(chunk);
                }
                Err(frame) => {
                    trailers = frame.into_trailers().ok();
                    break true;
                }
            },
            end_or_pending => break end_or_pending.is_some(),
        }
    };
    let unsent = if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() };
    Ok(match has_ended {
        true => Gathered::Whole(WireBody::from(unsent).with_trailers(trailers.unwrap_or_default())),
        false => Gathered::Partial(Stream { unsent, rest: body }),
    })
}

/// A response's body that is sent as it comes.
pub(super) struct Stream {
    unsent: Bytes,
    rest: Boxed,
}

impl Stream {
    pub(super) fn of(body: WireBody) -> Self {
        Self { unsent: Bytes::new(), rest: boxed(body) }
    }

    /// Returns how many bytes have been taken from the body and not yet sent.
    pub(super) fn held(&self) -> usize {
        self.unsent.len()
    }

    pub(super) fn length(&self) -> Option<u64> {
        self.rest.size_hint().exact().map(|rest| rest + self.unsent.len() as u64)
    }

    pub(super) fn into_reader(self) -> Body {
        Body::from_reader(Reader { unread: self.unsent, body: self.rest, on: WaitingOn::Upstream })
    }

    /// Makes the pipe to the selector. `announced` is the response's `Content-Length`.
    pub(super) fn pipe(
        &self,
        announced: Option<u64>,
        state: &RequestState,
    ) -> (BodySender, WireBody) {
        let (mut sender, body) = WireBody::pipe(self.length().or(announced));
        sender.charge_to(&state.memory());
        (sender, body)
    }

    /// Sends all of it, unless the client goes. `place` is given back with `ending` before the last
    /// byte, because a client that has that byte may ask again at once. `stop` ends the body early, and properly.
    pub(super) async fn pump(
        mut self,
        mut sender: BodySender,
        place: &SharedPlace,
        ending: Ending,
        stop: impl Future<Output = ()>,
    ) -> Result<(), BoxError> {
        let mut stop = pin!(stop);
        let trailers = loop {
            while !self.unsent.is_empty() {
                let piece = self.unsent.split_to(self.unsent.len().min(BUFFERED_BODY));
                if wait_for_room(&mut sender, place).await.is_err() {
                    return Ok(());
                }
                if self.unsent.is_empty() && self.rest.is_end_stream() {
                    place.finish(ending);
                }
                let _client_gone = sender.send(piece).await;
            }
            // A body that is always ready would keep its thread, and could not be aborted.
            yield_now().await;
            let client_gone = async {
                sender.closed().await;
                None
            };
            let stopped = async {
                stop.as_mut().await;
                Some(None)
            };
            let next = client_gone.or(stopped).or(async { Some(self.rest.frame().await) }).await;
            let Some(next) = next else { return Ok(()) };
            match next.transpose()?.map(Frame::into_data) {
                Some(Ok(chunk)) => self.unsent = chunk,
                Some(Err(frame)) => break frame.into_trailers().ok(),
                None => break None,
            }
        };
        place.finish(ending);
        sender.finish_with(trailers);
        Ok(())
    }
}

async fn wait_for_room(sender: &mut BodySender, place: &SharedPlace) -> Result<(), BodyError> {
    place.with(|place| place.progress());
    let mut room = pin!(sender.ready());
    if let Some(room) = poll_once(&mut room).await {
        return room;
    }
    place.with(|place| place.set_waiting_on_client(true));
    let room = room.await;
    place.with(|place| place.set_waiting_on_client(false));
    room
}
