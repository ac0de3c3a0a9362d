//! Receives a response's body, within its limits of size and time.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use futures_lite::FutureExt;
use http::response;
use http_body::Body as _;
use hyper::body::Incoming;

use super::decode::{Decoded, Decoder};
use super::job::Job;
use super::settings::Settings;
use super::transport::Transport;
use super::{Error, ErrorKind};
use crate::reactor::{after, now};
use crate::upstream::find_cause;
use crate::{BUFFERED_BODY, BodySender};

type Chunk = Result<Option<Bytes>, Error>;

pub(super) struct Download {
    source: Incoming,
    decoder: Option<Decoder>,
    whole: bool,
    limit: u64,
    received: u64,
    ended: bool,
}

impl Download {
    /// If the body is to be decoded, `head` comes to describe the decoded one.
    pub(super) fn new(head: &mut response::Parts, source: Incoming, settings: &Settings) -> Self {
        let ended = source.is_end_stream();
        let decoded_limit = settings.max_decoded_size.filter(|_| !ended);
        Self {
            decoder: decoded_limit.and_then(|limit| Decoder::for_response(head, limit)),
            source,
            whole: settings.whole_bodies,
            limit: settings.max_body_size,
            received: 0,
            ended,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(super) fn remaining(&self) -> Option<u64> {
        self.source.size_hint().exact().filter(|_| self.decoder.is_none())
    }

    /// Returns the bytes to deliver with the head: a short body whole, or else what has arrived.
    /// There is no wait for a body that is not `wanted`.
    pub(super) async fn read_start(
        &mut self,
        transport: &mut impl Transport,
        job: &Job,
        wanted: bool,
    ) -> Result<Bytes, Error> {
        self.check_size()?;
        let whole = wanted && self.whole;
        let short = wanted && self.remaining().is_some_and(|size| size <= BUFFERED_BODY as u64);
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while !self.ended && (whole || short || first.len() + joined.len() < BUFFERED_BODY) {
            let next = if whole || short {
                self.next(transport, job).await
            } else {
                let Some(next) = self.next_if_ready(transport).await else { break };
                next
            };
            match next? {
                Some(chunk) if first.is_empty() && joined.is_empty() => first = chunk,
                Some(chunk) => {
                    joined.extend_from_slice(&std::mem::take(&mut first));
                    joined.extend_from_slice(&chunk);
                }
                None => {}
            }
        }
        Ok(if joined.is_empty() { first } else { joined.freeze() })
    }

    /// Passes on the rest, as fast as it is read.
    pub(super) async fn stream_rest(
        &mut self,
        transport: &mut impl Transport,
        job: &Job,
        sender: &mut BodySender,
    ) -> Result<(), Error> {
        let cancelled = || Error::new(ErrorKind::Cancelled);
        loop {
            let dropped = async {
                sender.closed().await;
                Err(cancelled())
            };
            let Some(chunk) = self.next(transport, job).or(dropped).await? else { return Ok(()) };
            let sent = async { sender.send(chunk).await.map_err(|_| cancelled()) };
            poll_fn(|cx| job.poll_ended(cx).map(Err)).or(sent).await?;
        }
    }

    async fn next_if_ready(&mut self, transport: &mut impl Transport) -> Option<Chunk> {
        futures_lite::future::poll_once(poll_fn(|cx| self.poll_chunk(transport, cx))).await
    }

    fn next(&mut self, transport: &mut impl Transport, job: &Job) -> impl Future<Output = Chunk> {
        let mut last = (self.received, now());
        poll_fn(move |cx| {
            if let Poll::Ready(chunk) = self.poll_chunk(transport, cx) {
                return Poll::Ready(chunk);
            }
            if self.received != last.0 {
                last = (self.received, now());
            }
            job.poll_ended_by(cx, after(last.1, job.read_timeout), ErrorKind::ReadTimeout).map(Err)
        })
    }

    fn poll_chunk(&mut self, transport: &mut impl Transport, cx: &mut Context<'_>) -> Poll<Chunk> {
        while !self.ended {
            match self.decoder.as_mut().map(|decoder| decoder.poll(cx)) {
                None => {
                    let chunk = ready!(self.poll_raw(transport, cx))?;
                    self.ended = chunk.is_none() || self.source.is_end_stream();
                    return Poll::Ready(Ok(chunk));
                }
                Some(decoded) => match ready!(decoded)? {
                    Decoded::Chunk(chunk) => return Poll::Ready(Ok(Some(chunk))),
                    Decoded::End => self.ended = true,
                    Decoded::NeedsInput => {
                        let input = ready!(self.poll_raw(transport, cx))?;
                        if let Some(decoder) = &mut self.decoder {
                            decoder.feed(input);
                        }
                    }
                },
            }
        }
        Poll::Ready(Ok(None))
    }

    /// Trailers are skipped.
    fn poll_raw(&mut self, transport: &mut impl Transport, cx: &mut Context<'_>) -> Poll<Chunk> {
        loop {
            let frame = ready!(transport.drive(cx, |cx| Pin::new(&mut self.source).poll_frame(cx)));
            let Some(frame) = frame.transpose().map_err(classify)? else {
                return Poll::Ready(Ok(None));
            };
            let chunk = frame.into_data().unwrap_or_default();
            self.received += chunk.len() as u64;
            self.check_size()?;
            if !chunk.is_empty() {
                return Poll::Ready(Ok(Some(chunk)));
            }
        }
    }

    fn check_size(&self) -> Result<(), Error> {
        if self.received.saturating_add(self.source.size_hint().lower()) <= self.limit {
            return Ok(());
        }
        Err(Error::new(ErrorKind::BodyTooLarge)
            .because(format!("the limit is {} bytes", self.limit)))
    }
}

fn classify(error: hyper::Error) -> Error {
    let kind = match find_cause(&error).map(io::Error::kind) {
        Some(io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput) => ErrorKind::Protocol,
        _ => ErrorKind::Truncated,
    };
    Error::new(kind).because(error)
}
