//! Compresses a body on its pool's own threads, as its client takes it.
//!
//! Each chunk is deflated apart from the others and flushed, so nothing is held back. The
//! compressor's 300 KB then belong to a thread and not to a response, and a slow client costs no
//! more memory than it does without compression.

use std::cell::RefCell;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use cofferdam_connector::{BUFFERED_BODY, Body, BodyError};
use cofferdam_pool::Handle;
use cofferdam_pool::admission::Holder;
use flate2::{Compress, Compression, Crc, FlushCompress};
use http_body::Frame;

use crate::bulkhead::Bulkhead;

/// RFC 1952, section 2.3: deflate, with no name, time or system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// RFC 1951, section 3.2.3: a final block that is empty.
const LAST_BLOCK: [u8; 2] = [3, 0];
/// Responses are compressed anew each time, so speed counts for more than the last few percent.
const LEVEL: Compression = Compression::new(3);

/// Returns `None` if the system refuses a thread. The body can then still go out as it is.
pub(super) async fn whole(body: Bytes, bulkhead: &Bulkhead) -> Option<Bytes> {
    let mut job = Job(submit(bulkhead, vec![body], Progress::default(), true).ok()?);
    Some((&mut job.0).await.ok()?.ok()?.0)
}

pub(super) fn stream(source: Body, bulkhead: Arc<Bulkhead>) -> Body {
    let progress = Some(Progress::default());
    Body::wrap(Gzip { source, bulkhead, progress, job: None, ending: None })
}

/// All that one chunk needs to know of those before it.
#[derive(Default)]
struct Progress {
    has_header: bool,
    crc: Crc,
}

type Output = io::Result<(Bytes, Option<Progress>)>;

/// Dropping it takes the chunks out of the queue.
struct Job(Handle<Output>);

impl Drop for Job {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn submit(
    bulkhead: &Bulkhead,
    chunks: Vec<Bytes>,
    mut progress: Progress,
    is_last: bool,
) -> Result<Handle<Output>, BodyError> {
    let memory = bulkhead.shares.budget(Holder::default());
    let task = move || {
        let mut output = Vec::new();
        if !std::mem::replace(&mut progress.has_header, true) {
            output.write_all(&HEADER)?;
        }
        let input = chunks.concat();
        progress.crc.update(&input);
        deflate(&input, &mut output)?;
        if is_last {
            output.write_all(&LAST_BLOCK)?;
            output.write_all(&progress.crc.sum().to_le_bytes())?;
            output.write_all(&progress.crc.amount().to_le_bytes())?;
        }
        let output = Bytes::from(output.into_boxed_slice());
        // It takes the place of its chunks, so it goes out even if the share is full.
        Ok((memory.hold(&output).unwrap_or(output), (!is_last).then_some(progress)))
    };
    bulkhead.compressors().submit(task).map_err(|it| BodyError::failed(it.into_cause()))
}

/// Adds whole blocks that refer to nothing before them.
fn deflate(input: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
    thread_local!(static COMPRESSOR: RefCell<Compress> = RefCell::new(Compress::new(LEVEL, false)));
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.reset();
        loop {
            let rest = &input[compressor.total_in() as usize..];
            output.reserve(rest.len() + 1024);
            compressor.compress_vec(rest, output, FlushCompress::Sync)?;
            // The flush is complete only if it has left room.
            if compressor.total_in() == input.len() as u64 && output.len() < output.capacity() {
                return Ok(());
            }
        }
    })
}

struct Gzip {
    source: Body,
    bulkhead: Arc<Bulkhead>,
    /// `None` while a job has it, and after the last one.
    progress: Option<Progress>,
    job: Option<Job>,
    /// The trailers or the failure that follow the job's bytes.
    ending: Option<Result<Frame<Bytes>, BodyError>>,
}

impl Gzip {
    /// Takes the chunks that are ready, and waits only if there is none. True ends the body.
    fn poll_chunks(&mut self, cx: &mut Context<'_>) -> Poll<(Vec<Bytes>, bool)> {
        let (mut chunks, mut size) = (Vec::new(), 0);
        while size < BUFFERED_BODY / 2 {
            let frame = match http_body::Body::poll_frame(Pin::new(&mut self.source), cx) {
                Poll::Pending if chunks.is_empty() => return Poll::Pending,
                Poll::Pending => break,
                Poll::Ready(None) => return Poll::Ready((chunks, true)),
                Poll::Ready(Some(frame)) => frame,
            };
            match frame.map(Frame::into_data) {
                Ok(Ok(chunk)) => {
                    size += chunk.len();
                    chunks.push(chunk);
                }
                Ok(Err(trailers)) => {
                    self.ending = Some(Ok(trailers));
                    return Poll::Ready((chunks, true));
                }
                // With no gzip trailer, a client cannot take what came for the whole.
                Err(failure) => {
                    self.ending = Some(Err(failure));
                    break;
                }
            }
        }
        Poll::Ready((chunks, false))
    }
}

impl http_body::Body for Gzip {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let this = self.get_mut();
        loop {
            if let Some(job) = &mut this.job {
                let outcome = ready!(Pin::new(&mut job.0).poll(cx));
                this.job = None;
                let output = outcome.map_err(|_| BodyError::Truncated)?;
                let (bytes, progress) = output.map_err(BodyError::failed)?;
                this.progress = progress.filter(|_| this.ending.is_none());
                return Poll::Ready(Some(Ok(Frame::data(bytes))));
            }
            if this.progress.is_none() {
                return Poll::Ready(this.ending.take());
            }
            let (chunks, is_last) = ready!(this.poll_chunks(cx));
            let progress = this.progress.take().unwrap_or_default();
            this.job = Some(Job(submit(&this.bulkhead, chunks, progress, is_last)?));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_lite::future::{block_on, poll_once};

    use super::*;
    use crate::Workers;
    use crate::bulkhead::ServerShares;

    #[test]
    fn a_pool_whose_compressors_are_busy_delays_only_itself() {
        let shares = ServerShares::new();
        let [busy, other] = ["busy", "other"].map(|id| {
            Arc::new(Bulkhead::start(id, &Workers::new(0..=1), None, None, &shares).unwrap())
        });
        let occupy = |_| {
            let (release, released) = std::sync::mpsc::channel::<()>();
            busy.compressors().execute(move || _ = released.recv()).unwrap();
            release
        };
        let cores = std::thread::available_parallelism().unwrap().get();
        let _occupied: Vec<_> = (0..cores).map(occupy).collect();

        let mut waiting = stream("text".into(), Arc::clone(&busy));
        assert!(block_on(poll_once(waiting.chunk())).is_none(), "the selector must not compress");
        assert!(block_on(whole("text".into(), &other)).unwrap().starts_with(&HEADER));
        assert!(block_on(poll_once(waiting.chunk())).is_none());
    }
}
