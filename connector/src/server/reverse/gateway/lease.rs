//! Hands one request to the task of an idle link, and takes it back if the link closes first.

use http::{Request, Response, response};

use crate::Body;
use crate::upstream::Error;

/// The right to send the next request on one link. Dropping it makes the link idle again.
pub(super) struct LinkLease(pub(super) oneshot::Sender<QueuedRequest>);

/// Ends its receiver's wait when it is dropped.
pub(super) type Presence = oneshot::Sender<()>;

/// What a link's task says of a request.
pub(super) enum Reply {
    /// With what it says next.
    Interim(response::Parts, oneshot::Receiver<Self>),
    /// With the end of the link's work, if the body is still coming.
    Answered(Response<Body>, Option<oneshot::Receiver<()>>),
    /// The link closed before any of the request was written.
    Unsent(Request<Body>),
    Failed(Error),
}

impl LinkLease {
    /// Dropping the `Presence` before the answer's end cancels the request, by ending its link.
    pub(super) fn send(self, request: Request<Body>) -> (oneshot::Receiver<Reply>, Presence) {
        let ((reply, replied), (presence, cancelled)) = (oneshot::channel(), oneshot::channel());
        // If the link has gone, the request is dropped here, and its `Drop` sends it back.
        drop(self.0.send(QueuedRequest(Some(Assignment { request, reply, cancelled }))));
        (replied, presence)
    }
}

pub(super) struct Assignment {
    pub(super) request: Request<Body>,
    pub(super) reply: oneshot::Sender<Reply>,
    pub(super) cancelled: oneshot::Receiver<()>,
}

/// A request on its way to a link's task. If it is dropped, the request goes back.
pub(super) struct QueuedRequest(pub(super) Option<Assignment>);

impl Drop for QueuedRequest {
    fn drop(&mut self) {
        if let Some(Assignment { request, reply, .. }) = self.0.take() {
            let _client_left = reply.send(Reply::Unsent(request));
        }
    }
}
