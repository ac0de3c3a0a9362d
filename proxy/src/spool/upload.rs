//! Receives a whole upload, in memory if it is small and else on disk.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use cofferdam_connector::server::Upload;
use cofferdam_connector::{BUFFERED_BODY, Body, BodyError};
use http::HeaderMap;
use http_body::{Frame, SizeHint};

use super::buffer::Buffer;
use super::file::{FileReader, SpoolFile};
use super::{Spool, SpoolError};

impl Spool {
    /// Receives all of `upload`. `limit` replaces the listener's limit on its size.
    pub(crate) async fn receive(
        &self,
        upload: Upload,
        limit: Option<u64>,
    ) -> Result<SpooledUpload, SpoolError> {
        let mut upload = upload.with_limit(limit)?;
        let mut writer = UploadWriter::new(self, upload.length())?;
        while let Some(chunk) = upload.chunk().await? {
            writer.write(&chunk).await?;
        }
        writer.finish(upload.take_trailers()).await
    }
}

pub(super) struct UploadWriter {
    spool: Spool,
    memory: Buffer,
    file: Option<Arc<SpoolFile>>,
    on_disk: u64,
}

impl UploadWriter {
    /// Refuses an announced `length` that does not fit now, before the client sends it.
    ///
    /// Space is taken only as bytes arrive, or a client could fill the spool with announcements.
    pub(super) fn new(spool: &Spool, length: Option<u64>) -> Result<Self, SpoolError> {
        if let Some(length) = length.filter(|length| *length > BUFFERED_BODY as u64) {
            let folder = &spool.0.folder;
            if length > folder.limit() {
                return Err(SpoolError::TooLarge(folder.limit()));
            }
            if folder.used() + length > folder.limit() {
                return Err(SpoolError::Full);
            }
        }
        let memory = Buffer::new(&spool.0.memory);
        Ok(Self { spool: spool.clone(), memory, file: None, on_disk: 0 })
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
            Some(file) => Content::File { file, length: self.on_disk },
            None => Content::Memory(self.memory.take()),
        };
        Ok(SpooledUpload { content, trailers })
    }

    async fn flush(&mut self) -> Result<(), SpoolError> {
        let (offset, end) = (self.on_disk, self.on_disk + self.memory.len() as u64);
        let limit = self.spool.0.folder.limit();
        // A smaller body comes here only for lack of memory, and could fit another time.
        if end > limit && end >= BUFFERED_BODY as u64 {
            return Err(SpoolError::TooLarge(limit));
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(SpoolFile::new(&self.spool).ok_or(SpoolError::NoDescriptor)?),
        };
        if !file.reserve(self.memory.len()) {
            return Err(SpoolError::Full);
        }
        Arc::clone(file).write(self.memory.take(), offset).await?;
        self.on_disk = end;
        Ok(())
    }
}

/// A whole upload. Its space is freed when it and all its bodies have been dropped.
pub(crate) struct SpooledUpload {
    content: Content,
    trailers: Option<HeaderMap>,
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
