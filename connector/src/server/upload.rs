//! Receives a request body on the selector, within its limits of size, pace and memory.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http_body::Frame;

use super::grpc::Confirmation;
use super::limits::ConnectionLimits;
use super::parameters::ParameterCounter;
use crate::body::ChargedBuffer;
use crate::net::MinRate;
use crate::reactor::spawn_local;
use crate::{BUFFERED_BODY, Body, BodyError, Budget};

type Source = Pin<Box<dyn http_body::Body<Data = Bytes, Error = BodyError>>>;

/// A request body that has not been asked for. Dropping it refuses the body.
#[derive(Default)]
pub struct Upload(Option<Box<BodyReceiver>>);

struct BodyReceiver {
    source: Source,
    budget: Budget,
    min_rate: MinRate,
    limit: u64,
    received: u64,
    awaits_continue: bool,
    trailers: Option<HeaderMap>,
    parameters: Option<ParameterCounter>,
    /// With the limit that holds once it is given.
    grpc: Option<(Confirmation, u64)>,
}

impl Upload {
    pub(crate) fn new(
        source: impl http_body::Body<Data = Bytes, Error = BodyError> + 'static,
        settings: &ConnectionLimits,
    ) -> Self {
        Self((!source.is_end_stream()).then(|| {
            Box::new(BodyReceiver {
                source: Box::pin(source),
                budget: settings.budget.clone(),
                min_rate: settings.limits.upload_min_rate(),
                limit: settings.limits.max_body_size,
                received: 0,
                awaits_continue: false,
                trailers: None,
                parameters: None,
                grpc: None,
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

    /// Returns the number of bytes still to come, if the client announced it.
    pub fn length(&self) -> Option<u64> {
        self.0.as_ref().map_or(Some(0), |receiver| receiver.length())
    }

    /// Charges what is buffered to `budget`, in place of the listener's.
    #[must_use]
    pub fn charge_to(mut self, budget: &Budget) -> Self {
        if let Some(receiver) = &mut self.0 {
            receiver.budget = budget.clone();
        }
        self
    }

    /// Fails the body, which is a URL-encoded form, once `counter` is over its limit.
    pub fn count_parameters(&mut self, counter: ParameterCounter) {
        if let Some(receiver) = &mut self.0 {
            receiver.parameters = Some(counter);
        }
    }

    /// Makes [`receive`](Self::receive) ask for the body even if its client awaits `100 Continue`.
    #[must_use]
    pub fn ask_at_once(self) -> Self {
        self.with_expect_header(&HeaderMap::new())
    }

    /// Lowers the listener's limit on the size.
    #[must_use]
    pub fn at_most(mut self, bytes: u64) -> Self {
        if let Some(receiver) = &mut self.0 {
            receiver.limit = receiver.limit.min(bytes);
        }
        self
    }

    /// Streams the body of a [gRPC call](super::grpc::is_call). Until that is confirmed, it may be
    /// silent for `patience`, and the listener's limit on its size holds. `limit` replaces that
    /// limit, and holds in any case.
    pub fn stream_grpc(
        mut self,
        limit: Option<u64>,
        patience: Duration,
    ) -> Result<(Body, Confirmation), BodyError> {
        let confirmation = Confirmation::default();
        if let Some(receiver) = &mut self.0 {
            receiver.min_rate = MinRate::new(patience, 0);
            receiver.grpc = Some((confirmation.clone(), limit.unwrap_or(u64::MAX)));
        }
        Ok((self.stream(limit)?, confirmation))
    }

    /// Replaces the listener's limit on the size, and fails if the announced length is over it.
    pub fn with_limit(mut self, limit: Option<u64>) -> Result<Self, BodyError> {
        if let Some(receiver) = &mut self.0 {
            receiver.limit = limit.unwrap_or(receiver.limit);
            if receiver.length() > Some(receiver.limit.saturating_sub(receiver.received)) {
                return Err(BodyError::TooLarge(receiver.limit));
            }
        }
        Ok(self)
    }

    /// Waits for the first [`BUFFERED_BODY`] bytes, so that a short body needs no waiting reader.
    /// The rest streams in as it is read.
    ///
    /// `limit` replaces the listener's limit on the size. A long body whose client awaits
    /// `100 Continue` is not asked for until the first read.
    pub async fn receive(self, limit: Option<u64>) -> Result<Body, BodyError> {
        let Some(mut receiver) = self.with_limit(limit)?.0 else { return Ok(Body::empty()) };
        if receiver.awaits_continue && receiver.length() > Some(BUFFERED_BODY as u64) {
            return Ok(receiver.into_stream());
        }
        let (beginning, ended) = receiver.buffer().await?;
        Ok(match (ended, receiver.trailers.take()) {
            (true, Some(trailers)) => Body::from(beginning).with_trailers(trailers),
            (true, None) => beginning.into(),
            (false, _) => receiver.into_stream().preceded_by(beginning),
        })
    }

    /// Like [`receive`](Self::receive), but waits for nothing: all of it streams in as it is read.
    pub fn stream(self, limit: Option<u64>) -> Result<Body, BodyError> {
        Ok(self.with_limit(limit)?.0.map_or_else(Body::empty, BodyReceiver::into_stream))
    }

    /// Reads the next bytes in the calling task, or `None` at the end.
    ///
    /// They are not charged, and may be a slice of a larger buffer. Copy them to keep them.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        match &mut self.0 {
            Some(receiver) => receiver.chunk().await,
            None => Ok(None),
        }
    }

    /// Returns the trailers, once [`chunk`](Self::chunk) has reached the end.
    pub fn take_trailers(&mut self) -> Option<HeaderMap> {
        self.0.as_mut()?.trailers.take()
    }
}

impl BodyReceiver {
    fn length(&self) -> Option<u64> {
        self.source.size_hint().exact()
    }

    /// Returns the beginning of the body, and whether that is all of it.
    async fn buffer(&mut self) -> Result<(Bytes, bool), BodyError> {
        let expected = self.length().unwrap_or(u64::MAX).min(BUFFERED_BODY as u64);
        let mut buffer = ChargedBuffer::new(&self.budget, expected as usize);
        while buffer.len() <= BUFFERED_BODY {
            match self.chunk().await? {
                Some(chunk) => buffer.append(&chunk)?,
                None => return Ok((buffer.freeze(), true)),
            }
        }
        Ok((buffer.freeze(), false))
    }

    fn into_stream(mut self: Box<Self>) -> Body {
        let (mut sender, body) = Body::pipe(self.length());
        sender.charge_to(&self.budget);
        spawn_local(async move {
            // A queued request holds only its beginning, so read no further until asked.
            if sender.wanted().await.is_ok() {
                sender.pump(|cx| self.poll_frame(cx)).await;
            }
        });
        body.sent_by_client()
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        while let Some(frame) = poll_fn(|cx| self.poll_frame(cx)).await.transpose()? {
            match frame.into_data() {
                Ok(chunk) if chunk.is_empty() => {}
                Ok(chunk) => return Ok(Some(chunk)),
                Err(frame) => self.trailers = frame.into_trailers().ok(),
            }
        }
        Ok(None)
    }

    fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        if let Some((_, limit)) = self.grpc.take_if(|(confirmation, _)| confirmation.is_given()) {
            (self.limit, self.min_rate) = (limit, MinRate::new(Duration::MAX, 0));
        }
        let Poll::Ready(frame) = self.source.as_mut().poll_frame(cx) else {
            ready!(self.min_rate.poll_spent());
            return Poll::Ready(Some(Err(BodyError::TooSlow)));
        };
        if let Some(Ok(frame)) = &frame {
            let size = frame.data_ref().map_or(0, Bytes::len);
            self.min_rate.moved(size);
            self.received += size as u64;
            if let Some((counter, data)) = self.parameters.as_mut().zip(frame.data_ref()) {
                counter.count(data)?;
            }
        }
        if self.received > self.limit {
            return Poll::Ready(Some(Err(BodyError::TooLarge(self.limit))));
        }
        Poll::Ready(frame)
    }
}

/// For a body that has been held to its limits already.
impl From<Body> for Upload {
    fn from(body: Body) -> Self {
        let mut settings = ConnectionLimits::default();
        (settings.limits.max_body_size, settings.limits.stall_timeout) = (u64::MAX, Duration::MAX);
        Self::new(body, &settings)
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("is_empty", &self.is_empty()).finish()
    }
}
