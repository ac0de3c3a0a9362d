//! A request as every protocol hands it on.

use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, future};

use http::StatusCode;
use http::request::Parts;

use super::{Answer, ConnectionScope, Peer, Upload};
use crate::reactor::{LocalFuture, Readiness};

/// Answers requests. It runs on a selector thread, so it must hand blocking work elsewhere.
pub trait Dispatcher: Send + Sync + 'static {
    /// Returns the future of the answer. The future is dropped if the client is surely gone.
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer>;

    /// Learns of a request that the listener answered itself, and so did not dispatch.
    fn refused(&self, _request: &RefusedRequest<'_>) {}

    /// May change the answer to such a request. Its body must stay in memory.
    fn edit_refusal(&self, _response: &mut http::Response<crate::Body>) {}
}

/// A request that was malformed, too large or too slow to be dispatched.
#[derive(Debug)]
#[non_exhaustive]
pub struct RefusedRequest<'a> {
    /// Who sent it.
    pub peer: &'a Peer,
    /// The status of the answer.
    pub status: StatusCode,
    /// The cause that the answer gives. It quotes nothing from the request.
    pub cause: &'a str,
    /// The request line as far as there is one. It can hold any bytes.
    pub request_line: &'a [u8],
    /// The length of the answer's body.
    pub body_bytes: u64,
}

/// Marks a request whose target had bytes that no `Uri` can hold, and that are now percent-encoded.
#[derive(Clone, Copy, Debug)]
pub struct EscapedTarget;

impl<F, A> Dispatcher for F
where
    F: Fn(Inbound) -> A + Send + Sync + 'static,
    A: Future<Output = Answer> + 'static,
{
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        Box::pin(self(request))
    }
}

/// A request whose head has arrived.
#[derive(Debug)]
#[non_exhaustive]
pub struct Inbound {
    /// Method, raw target and headers.
    pub head: Parts,
    /// The body, of which nothing has been asked for yet.
    pub upload: Upload,
    /// Who sent it.
    pub peer: Peer,
    /// Tells when the client ends its side of the connection.
    pub hangup: Hangup,
    /// The connection that it came over.
    pub connection: ConnectionScope,
}

impl Inbound {
    /// Makes a request that came over no socket.
    pub fn new(request: http::Request<crate::Body>, peer: Peer) -> Self {
        let (head, body) = request.into_parts();
        let upload = Upload::new(body, &Default::default());
        Self { head, upload, peer, hangup: Hangup::never(), connection: ConnectionScope::default() }
    }
}

/// A future that is ready once the client has ended its side of the connection.
///
/// That client has nearly always gone, but one that only half-closed still reads its answer.
#[derive(Clone)]
pub struct Hangup(Option<Rc<Readiness>>);

impl Hangup {
    pub(crate) fn of(readiness: &Rc<Readiness>) -> Self {
        Self(Some(Rc::clone(readiness)))
    }

    /// Is never ready. For protocols that cancel a request in some other way.
    pub fn never() -> Self {
        Self(None)
    }
}

impl future::Future for Hangup {
    type Output = ();

    fn poll(self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_ref().map_or(Poll::Pending, |readiness| readiness.poll_hangup(cx))
    }
}

impl fmt::Debug for Hangup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hangup").field(&self.0.as_ref().is_some_and(|it| it.has_hung_up())).finish()
    }
}
