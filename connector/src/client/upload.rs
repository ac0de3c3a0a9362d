//! A request's body on its way into hyper, watched so that the response timeout starts at its end.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::reactor::now;
use crate::{Body, BodyError};

#[derive(Default)]
struct Progress {
    last_taken: Cell<Option<Instant>>,
    /// Whether it waits for the body's source. That time does not count against the server.
    waits_for_source: Cell<bool>,
    failure: Cell<Option<BodyError>>,
}

pub(crate) struct Upload {
    pub(crate) body: Body,
    progress: Option<Rc<Progress>>,
}

pub(crate) struct UploadWatch {
    began: Instant,
    progress: Option<Rc<Progress>>,
}

impl Upload {
    pub(crate) fn new(body: Body) -> (Self, UploadWatch) {
        let progress = (body.length() != Some(0)).then(Rc::default);
        (Self { body, progress: progress.clone() }, UploadWatch { began: now(), progress })
    }
}

impl UploadWatch {
    /// Returns when the wait for the server began.
    pub(crate) fn waiting_since(&self) -> Instant {
        match &self.progress {
            Some(progress) if progress.waits_for_source.get() => now(),
            Some(progress) => progress.last_taken.get().unwrap_or(self.began),
            None => self.began,
        }
    }

    pub(crate) fn take_failure(&self) -> Option<BodyError> {
        self.progress.as_ref()?.failure.take()
    }
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        if let Some(progress) = &self.progress {
            progress.waits_for_source.set(frame.is_pending());
            progress.last_taken.set(Some(now()));
            if let Poll::Ready(Some(Err(failure))) = &frame {
                progress.failure.set(Some(failure.clone()));
            }
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
