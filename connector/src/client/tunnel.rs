//! A connection after `101 Switching Protocols`, as two streams of bytes that any thread can use.

use std::sync::Arc;

use bytes::Bytes;
use futures_lite::future::try_zip;
use futures_lite::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, FutureExt};
use http::{Response, response};
use parking_lot::Mutex;

use super::job::Job;
use crate::upstream::Upgraded;
use crate::{Body, BodyError, BodySender};

const READ_SIZE: usize = 16 * 1024;

#[derive(Clone)]
struct ToServer(Arc<Mutex<BodySender>>);

/// Turns a `101 Switching Protocols` into its connection: a sender of bytes to the server, and the
/// bytes from it. Any other response gives `None`.
///
/// [`BodySender::finish`] half-closes the connection. Dropping either end early closes it. It has no
/// timeouts, and no longer counts in the pool.
pub fn into_tunnel(mut response: Response<Body>) -> Option<(BodySender, Body)> {
    let ToServer(sender) = response.extensions_mut().remove()?;
    Some((Arc::into_inner(sender)?.into_inner(), response.into_body()))
}

pub(super) async fn run(mut job: Box<Job>, mut head: response::Parts, wire: Box<dyn Upgraded>) {
    let (to_server, outgoing) = Body::pipe(None);
    let (to_caller, incoming) = Body::pipe(None);
    head.extensions.clear();
    head.extensions.insert(ToServer(Arc::new(to_server.into())));
    job.complete(Response::from_parts(head, incoming));
    drop(job);
    let (reader, writer) = futures_lite::io::split(wire);
    // The caller learns of a failure from its ends, which are dropped unfinished.
    let _ended = try_zip(send(outgoing, writer), receive(reader, to_caller)).await;
}

/// A failed write is no error here: what the server sent before it is still worth reading.
async fn send(mut outgoing: Body, mut writer: impl AsyncWrite + Unpin) -> Result<(), BodyError> {
    while let Some(chunk) = outgoing.chunk().await? {
        if writer.write_all(&chunk).await.is_err() || writer.flush().await.is_err() {
            break;
        }
    }
    let _already_closed = writer.close().await;
    Ok(())
}

async fn receive(mut reader: impl AsyncRead + Unpin, mut to: BodySender) -> Result<(), BodyError> {
    let mut buffer = vec![0; READ_SIZE];
    loop {
        let dropped = async {
            to.closed().await;
            Err(BodyError::Closed)
        };
        let read = async { reader.read(&mut buffer).await.map_err(BodyError::failed) };
        match read.or(dropped).await? {
            0 => break,
            count => to.send(Bytes::copy_from_slice(&buffer[..count])).await?,
        }
    }
    to.finish();
    Ok(())
}
