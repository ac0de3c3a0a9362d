//! Receives a whole upload, in memory if it is small and else on disk.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use cofferdam_connector::reactor::timeout;
use cofferdam_connector::server::Upload;
use cofferdam_connector::{Body, BodyError};
use cofferdam_engine::request::LONGEST_SHARE_WAIT;
use futures_lite::FutureExt;
use http::HeaderMap;
use http_body::{Frame, SizeHint};

use super::arrivals::{Arrival, TRICKLE};
use super::buffer::Buffer;
use super::file::{FileReader, SpoolFile};
use super::{Spool, SpoolError};

/// In the first wait, an upload that has only just slowed down shows that it trickles.
const WAITS_FOR_SPACE: u8 = 3;

impl Spool {
    /// Receives all of `upload`. `limit` replaces the listener's limit on its size.
    ///
    /// If it `keeps_part`, an upload whose client broke off is returned as well, with the error.
    pub(crate) async fn receive(
        &self,
        upload: Upload,
        limit: Option<u64>,
        keeps_part: bool,
    ) -> Result<(SpooledUpload, Option<BodyError>), SpoolError> {
        let mut upload = upload.with_limit(limit)?;
        let (mut writer, mut has_part) = (UploadWriter::new(self, upload.length())?, false);
        let broke_off = loop {
            let evicted = poll_fn(|cx| writer.poll_evicted(cx).map(|()| Err(SpoolError::Full)));
            match async { Ok(upload.chunk().await) }.or(evicted).await? {
                Ok(Some(chunk)) => writer.write(&chunk).await?,
                Ok(None) => break None,
                Err(error @ (BodyError::Truncated | BodyError::TooSlow | BodyError::Failed(_)))
                    if keeps_part && has_part =>
                {
                    break Some(error);
                }
                Err(error) => return Err(error.into()),
            }
            has_part = true;
        };
        Ok((writer.finish(upload.take_trailers()).await?, broke_off))
    }
}

pub(super) struct UploadWriter {
    spool: Spool,
    memory: Buffer,
    file: Option<(Arc<SpoolFile>, Arc<Arrival>)>,
    on_disk: u64,
}

impl UploadWriter {
    /// Refuses an announced `length` that can never fit, before the client sends it.
    ///
    /// Space is taken only as bytes arrive, or a client could fill the spool with announcements.
    pub(super) fn new(spool: &Spool, length: Option<u64>) -> Result<Self, SpoolError> {
        let memory = Buffer::new(&spool.memory);
        let writer = Self { spool: spool.clone(), memory, file: None, on_disk: 0 };
        writer.check_size(length.unwrap_or(0))?;
        Ok(writer)
    }

    fn check_size(&self, length: u64) -> Result<(), SpoolError> {
        let largest = self.spool.largest_upload();
        if length > largest { Err(SpoolError::TooLarge(largest)) } else { Ok(()) }
    }

    fn poll_evicted(&self, cx: &Context<'_>) -> Poll<()> {
        self.file.as_ref().map_or(Poll::Pending, |(_, arrival)| arrival.poll_evicted(cx))
    }

    pub(super) async fn write(&mut self, mut bytes: &[u8]) -> Result<(), SpoolError> {
        loop {
            self.memory.fill(&mut bytes);
            if bytes.is_empty() {
                return Ok(());
            }
            self.flush().await?;
        }
    }

    pub(super) async fn finish(
        mut self,
        trailers: Option<HeaderMap>,
    ) -> Result<SpooledUpload, SpoolError> {
        // An upload that has a file keeps no memory while it waits for a place.
        if self.file.is_some() {
            self.flush().await?;
        }
        let content = match self.file {
            Some((file, _)) => Content::File { file, length: self.on_disk },
            None => Content::Memory(self.memory.take()),
        };
        Ok(SpooledUpload { content, trailers })
    }

    async fn flush(&mut self) -> Result<(), SpoolError> {
        let (spool, length) = (&self.spool, self.memory.len());
        self.check_size(self.on_disk + length as u64)?;
        let (file, arrival) = match &mut self.file {
            Some(open) => open,
            none => {
                let file = timeout(LONGEST_SHARE_WAIT, SpoolFile::new(spool.clone())).await;
                let file = file.ok_or(SpoolError::NoDescriptor)?;
                none.insert((file, spool.pool.arrivals.add()))
            }
        };
        let mut waits_left = WAITS_FOR_SPACE;
        let mut has_space = file.space.try_grow(length);
        while !has_space {
            waits_left = waits_left.checked_sub(1).ok_or(SpoolError::Full)?;
            spool.measure_disk();
            spool.pool.arrivals.evict_one_above(self.on_disk);
            has_space = timeout(TRICKLE, file.space.grow(length)).await.is_some();
        }
        Arc::clone(file).write(self.memory.take(), self.on_disk).await?;
        self.on_disk += length as u64;
        arrival.record_full_buffer(self.on_disk);
        Ok(())
    }
}

/// A whole upload. Its space is freed when it and all its bodies have been dropped.
pub(crate) struct SpooledUpload {
    content: Content,
    pub(crate) trailers: Option<HeaderMap>,
}

enum Content {
    Memory(Bytes),
    File { file: Arc<SpoolFile>, length: u64 },
}

impl SpooledUpload {
    pub(crate) fn in_memory(&self) -> Option<&[u8]> {
        match &self.content {
            Content::Memory(bytes) => Some(bytes),
            Content::File { .. } => None,
        }
    }

    /// Returns the upload from its first byte, with its length, each time that it is called.
    pub(crate) fn body(&self) -> Body {
        let body = match &self.content {
            Content::Memory(bytes) => Body::from(bytes.clone()),
            Content::File { file, length } => Body::wrap(FileReader::new(file.clone(), *length)),
        };
        match &self.trailers {
            Some(trailers) => body.with_trailers(trailers.clone()),
            None => body,
        }
    }
}

impl http_body::Body for FileReader {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        if self.unread.is_empty() {
            return Poll::Ready(None);
        }
        self.get_mut().poll_next(cx).map(|read| Some(read.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.unread.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.unread.end - self.unread.start)
    }
}
