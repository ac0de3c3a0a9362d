//! A request's body, held to the length that was announced for it.

use std::task::{Context, Poll, ready};
use std::time::Instant;
use std::{io, mem};

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, Method, request};

use crate::reactor::now;
use crate::{BUFFERED_BODY, Body, BodyError};

pub(crate) struct RequestBody {
    pub(super) source: Body,
    /// The bytes of the announced length that the source has yet to give. `None` if it has no length.
    pub(super) left: Option<u64>,
    /// The bytes that complete the announced length. They wait for the source's end, since a source
    /// that fails or goes on must not have made a whole request.
    last: Bytes,
    is_unread: bool,
    /// When the upstream last took some of the request. `None` while the wait is for the source.
    pub(super) waiting_since: Option<Instant>,
    pub(super) error: Option<BodyError>,
}

pub(super) enum Part {
    More(Bytes),
    Last(Bytes, Option<HeaderMap>),
    Failed,
}

impl RequestBody {
    pub(super) fn new(source: Body, length: Option<u64>) -> Self {
        Self {
            left: length,
            last: Bytes::new(),
            is_unread: source.as_bytes().is_none(),
            waiting_since: Some(now()),
            error: None,
            source,
        }
    }

    /// Returns the `Content-Length` to send. An empty body has one only if the request expects it.
    pub(super) fn content_length(&self, head: &request::Parts) -> Option<u64> {
        self.left.filter(|&length| {
            length > 0
                || matches!(head.method, Method::POST | Method::PUT | Method::PATCH)
                || head.headers.contains_key(CONTENT_LENGTH)
        })
    }

    pub(super) fn take_unread(&mut self) -> Option<Body> {
        mem::take(&mut self.is_unread).then(|| mem::take(&mut self.source))
    }

    pub(super) fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        let error = loop {
            self.waiting_since = None;
            let next = ready!(self.source.poll_chunk(cx, BUFFERED_BODY));
            (self.waiting_since, self.is_unread) = (Some(now()), false);
            match next {
                Some(Err(error)) => break error,
                Some(Ok(chunk)) if self.left.is_some_and(|left| chunk.len() as u64 > left) => {
                    break BodyError::failed(io::Error::other("it is longer than it announced"));
                }
                Some(Ok(chunk)) => {
                    self.left = self.left.map(|left| left - chunk.len() as u64);
                    if self.left != Some(0) {
                        return Poll::Ready(Part::More(chunk));
                    }
                    self.last = chunk;
                }
                None if self.left > Some(0) => break BodyError::Truncated,
                None => {
                    let trailers = self.source.take_trailers();
                    return Poll::Ready(Part::Last(mem::take(&mut self.last), trailers));
                }
            }
        };
        (self.source, self.error) = (Body::empty(), Some(error));
        Poll::Ready(Part::Failed)
    }
}
