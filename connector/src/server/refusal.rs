//! A request that a listener answers itself, with no dispatch.

use std::borrow::Cow;

use http::StatusCode;

use super::{Answer, Dispatcher, Peer, RefusedRequest};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    cause: Cow<'static, str>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, cause: impl Into<Cow<'static, str>>) -> Self {
        Self { status, cause: cause.into() }
    }

    /// Tells the dispatcher, and returns the answer to send.
    pub(super) fn report(
        &self,
        dispatcher: &dyn Dispatcher,
        peer: &Peer,
        request_line: &[u8],
    ) -> Answer {
        let (status, cause) = (self.status, &*self.cause);
        tracing::debug!(client = %peer.remote, %status, cause, "refused a request");
        let mut answer = Answer::error(status, cause);
        dispatcher.edit_refusal(&mut answer.response);
        let body_bytes = answer.response.body().length().unwrap_or_default();
        dispatcher.refused(&RefusedRequest { peer, status, cause, request_line, body_bytes });
        answer
    }
}
