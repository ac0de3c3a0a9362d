//! The body of a response, which keeps its request's place while it streams.

use std::error::Error;
use std::fmt::{self, Debug};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use super::outcome::Outcome;
use super::permit::Permit;

type BoxError = Box<dyn Error + Send + Sync>;

pub(super) const INTERRUPTED: &str = "the request was interrupted";

pin_project! {
    /// The body of a response from a [`BulkheadService`](super::BulkheadService): the inner
    /// service's, or the text of a refusal.
    pub struct ResponseBody<B> {
        #[pin]
        inner: Option<B>,
        // What is left to send if there is no inner body.
        text: &'static str,
        permit: Option<Box<Permit>>,
    }
}

impl<B> ResponseBody<B> {
    pub(super) fn new(inner: B, permit: Option<Box<Permit>>) -> Self {
        Self { inner: Some(inner), text: "", permit }
    }

    pub(super) fn text(text: &'static str) -> Self {
        Self { inner: None, text, permit: None }
    }
}

/// An empty body. Some middleware needs this to give answers of its own.
impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Self::text("")
    }
}

impl<B> Body for ResponseBody<B>
where
    B: Body<Data: From<&'static [u8]>, Error: Into<BoxError>>,
{
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let mut this = self.project();
        let Some(mut inner) = this.inner.as_mut().as_pin_mut() else {
            let text = mem::take(this.text).as_bytes();
            return Poll::Ready((!text.is_empty()).then(|| Ok(Frame::data(text.into()))));
        };
        let Some(permit) = this.permit else {
            return inner.poll_frame(context).map_err(Into::into);
        };
        if permit.poll_interrupt(context).is_ready() {
            this.inner.set(None);
            permit.finish(Outcome::Interrupted);
            return Poll::Ready(Some(Err(INTERRUPTED.into())));
        }
        let frame = ready!(permit.note_panic(|| inner.as_mut().poll_frame(context)));
        let ending = match &frame {
            None => Some(permit.outcome()),
            Some(Err(_)) => Some(Outcome::Failed),
            Some(Ok(frame)) => match frame.trailers_ref() {
                Some(trailers) => Some(Outcome::of_grpc(trailers).unwrap_or(permit.outcome())),
                None => inner.is_end_stream().then(|| permit.outcome()),
            },
        };
        match ending {
            Some(outcome) => {
                permit.finish(outcome);
                *this.permit = None;
            }
            None => permit.progress(),
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().map_or(self.text.is_empty(), Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.inner {
            Some(inner) => inner.size_hint(),
            None => SizeHint::with_exact(self.text.len() as u64),
        }
    }
}

impl<B> Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
