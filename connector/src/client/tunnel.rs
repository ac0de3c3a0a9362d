//! A connection after `101 Switching Protocols`, as two streams of bytes that any thread can use.

use std::sync::Arc;
use std::task::Poll;

use http::{Response, response};
use parking_lot::Mutex;

use super::job::Job;
use crate::tunnel::{self, Pipes};
use crate::upstream::Upgraded;
use crate::{Body, BodySender};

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
    // The caller learns of a failure from its ends, which are dropped unfinished.
    tunnel::join(Pipes::new(to_caller, outgoing, false), wire, |_, _, _| Poll::Pending).await;
}
