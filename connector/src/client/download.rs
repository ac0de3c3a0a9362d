//! Receives a response's body, within its limits of size and time.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use futures_lite::FutureExt;
use futures_lite::future::poll_once;
use http::response;

use super::decode::{Decoded, Decoder};
use super::job::Job;
use super::settings::Settings;
use super::{Error, ErrorKind};
use crate::reactor::{after, now};
use crate::upstream::Call;
use crate::{BUFFERED_BODY, BodySender};

type Chunk = Result<Option<Bytes>, Error>;

pub(super) struct Download<'a> {
    call: &'a mut Call,
    decoder: Option<Decoder>,
    whole: bool,
    limit: u64,
    received: u64,
    ended: bool,
}

impl<'a> Download<'a> {
    /// If the body is to be decoded, `head` comes to describe the decoded one.
    pub(super) fn new(head: &mut response::Parts, call: &'a mut Call, settings: &Settings) -> Self {
        let ended = call.has_ended();
        let decoded_limit = settings.max_decoded_size.filter(|_| !ended);
        Self {
            decoder: decoded_limit.and_then(|limit| Decoder::for_response(head, limit)),
            call,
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
        self.call.remaining().filter(|_| self.decoder.is_none())
    }

    /// Returns the bytes to deliver with the head: a short body whole, or else what has arrived.
    /// There is no wait for a body that is not `wanted`.
    pub(super) async fn read_start(&mut self, job: &Job, wanted: bool) -> Result<Bytes, Error> {
        self.check_size()?;
        let whole = wanted && self.whole;
        let short = wanted && self.remaining().is_some_and(|size| size <= BUFFERED_BODY as u64);
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while !self.ended && (whole || short || first.len() + joined.len() < BUFFERED_BODY) {
            let next = if whole || short {
                self.next(job).await
            } else {
                let Some(next) = poll_once(poll_fn(|cx| self.poll_chunk(cx))).await else { break };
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
        job: &Job,
        sender: &mut BodySender,
    ) -> Result<(), Error> {
        let cancelled = || Error::new(ErrorKind::Cancelled);
        loop {
            let dropped = async {
                sender.closed().await;
                Err(cancelled())
            };
            let Some(chunk) = self.next(job).or(dropped).await? else { return Ok(()) };
            let sent = async { sender.send(chunk).await.map_err(|_| cancelled()) };
            let ended = poll_fn(|cx| {
                self.call.send_more(cx);
                job.poll_ended(cx).map(Err)
            });
            ended.or(sent).await?;
        }
    }

    fn next(&mut self, job: &Job) -> impl Future<Output = Chunk> {
        let mut last = (self.received, now());
        poll_fn(move |cx| {
            if let Poll::Ready(chunk) = self.poll_chunk(cx) {
                return Poll::Ready(chunk);
            }
            if self.received != last.0 {
                last = (self.received, now());
            }
            job.poll_ended_by(cx, after(last.1, job.read_timeout), ErrorKind::ReadTimeout).map(Err)
        })
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Chunk> {
        while !self.ended {
            match self.decoder.as_mut().map(|decoder| decoder.poll(cx)) {
                None => {
                    let chunk = ready!(self.poll_raw(cx))?;
                    self.ended = chunk.is_none() || self.call.has_ended();
                    return Poll::Ready(Ok(chunk));
                }
                Some(decoded) => match ready!(decoded)? {
                    Decoded::Chunk(chunk) => return Poll::Ready(Ok(Some(chunk))),
                    Decoded::End => self.ended = true,
                    Decoded::NeedsInput => {
                        let input = ready!(self.poll_raw(cx))?;
                        if let Some(decoder) = &mut self.decoder {
                            decoder.feed(input);
                        }
                    }
                },
            }
        }
        Poll::Ready(Ok(None))
    }

    fn poll_raw(&mut self, cx: &mut Context<'_>) -> Poll<Chunk> {
        let chunk = self.call.poll_chunk(cx);
        let chunk = ready!(self.call.or_body_error(chunk))?;
        self.received += chunk.as_ref().map_or(0, Bytes::len) as u64;
        Poll::Ready(self.check_size().map(|()| chunk))
    }

    fn check_size(&self) -> Result<(), Error> {
        if self.received.saturating_add(self.call.remaining().unwrap_or(0)) <= self.limit {
            return Ok(());
        }
        Err(Error::new(ErrorKind::BodyTooLarge)
            .because(format!("the limit is {} bytes", self.limit)))
    }
}
