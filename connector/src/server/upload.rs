//! Receives a request body on the selector, within its limits of size, pace and memory.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use futures_lite::FutureExt;
use http::HeaderMap;

use super::listener::ConnectionLimits;
use crate::net::Pace;
use crate::reactor::spawn_local;
use crate::{BUFFERED_BODY, Body, BodyError, BodySender};

type Source = Pin<Box<dyn http_body::Body<Data = Bytes, Error = BodyError>>>;

/// A request body that has not been asked for. Dropping it refuses the body.
pub struct Upload(Option<Box<BodyReceiver>>);

struct BodyReceiver {
    source: Source,
    terms: Arc<ConnectionLimits>,
    pace: Pace,
    limit: u64,
    received: u64,
    awaits_continue: bool,
}

impl Upload {
    pub(crate) fn new(
        source: impl http_body::Body<Data = Bytes, Error = BodyError> + 'static,
        terms: &Arc<ConnectionLimits>,
    ) -> Self {
        Self((!source.is_end_stream()).then(|| {
            Box::new(BodyReceiver {
                source: Box::pin(source),
                pace: terms.limits.pace(),
                limit: terms.limits.max_body_size,
                terms: Arc::clone(terms),
                received: 0,
                awaits_continue: false,
            })
        }))
    }

    /// Notes whether the client holds the body back until it is asked for.
    pub(crate) fn with_expect_header(mut self, headers: &HeaderMap) -> Self {
        if let Some(receiver) = &mut self.0 {
            receiver.awaits_continue = headers.contains_key(http::header::EXPECT);
        }
        self
    }

    /// Returns whether the request has no body.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Waits for the first [`BUFFERED_BODY`] bytes, so that a short body needs no waiting reader.
    /// The rest streams in as it is read.
    ///
    /// `limit` replaces the listener's limit on the size. A long body whose client awaits
    /// `100 Continue` is not asked for until the first read.
    pub async fn receive(self, limit: Option<u64>) -> Result<Body, BodyError> {
        let Some(mut receiver) = self.0 else { return Ok(Body::empty()) };
        receiver.limit = limit.unwrap_or(receiver.limit);
        let length = receiver.source.size_hint().exact();
        if length.is_some_and(|length| length > receiver.limit) {
            return Err(BodyError::TooLarge(receiver.limit));
        }
        let deferred = receiver.awaits_continue && length > Some(BUFFERED_BODY as u64);
        let (beginning, ended) =
            if deferred { (Bytes::new(), false) } else { receiver.buffer().await? };
        if ended {
            return Ok(beginning.into());
        }
        let (sender, rest) = Body::pipe(length.map(|length| length - beginning.len() as u64));
        spawn_local(receiver.pump(sender));
        Ok(rest.preceded_by(beginning).sent_by_client())
    }
}

impl BodyReceiver {
    /// Returns the beginning of the body, and whether that is all of it.
    async fn buffer(&mut self) -> Result<(Bytes, bool), BodyError> {
        let (mut bytes, mut charge) = (BytesMut::new(), self.terms.budget.charge());
        while bytes.len() <= BUFFERED_BODY {
            let Some(chunk) = poll_fn(|cx| self.poll_chunk(cx)).await? else {
                return Ok((charge.attach(bytes.freeze()), true));
            };
            if !charge.grow(chunk.len()) {
                return Err(BodyError::OverBudget);
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok((charge.attach(bytes.freeze()), false))
    }

    async fn pump(mut self: Box<Self>, mut sender: BodySender) {
        match self.forward(&mut sender).await {
            Ok(()) => sender.finish(),
            Err(error) => sender.fail(error),
        }
    }

    async fn forward(&mut self, sender: &mut BodySender) -> Result<(), BodyError> {
        // Until then, what a queued request holds is its beginning, which the budget counts.
        sender.wanted().await?;
        loop {
            let abandoned = async {
                sender.closed().await;
                Err(BodyError::Closed)
            };
            match poll_fn(|cx| self.poll_chunk(cx)).or(abandoned).await? {
                Some(chunk) => sender.send(chunk).await?,
                None => return Ok(()),
            }
        }
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, BodyError>> {
        let Poll::Ready(frame) = self.source.as_mut().poll_frame(cx) else {
            ready!(self.pace.poll_spent());
            return Poll::Ready(Err(BodyError::TooSlow));
        };
        let Some(frame) = frame.transpose()? else { return Poll::Ready(Ok(None)) };
        let chunk = frame.into_data().unwrap_or_default();
        self.pace.moved(chunk.len());
        self.received += chunk.len() as u64;
        Poll::Ready(if self.received > self.limit {
            Err(BodyError::TooLarge(self.limit))
        } else {
            Ok(Some(chunk))
        })
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("is_empty", &self.is_empty()).finish()
    }
}
