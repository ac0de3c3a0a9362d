//! A proxy inside middleware, which is called on a worker and goes on without it.

use std::sync::Arc;

use cofferdam_connector::Body as WireBody;

use super::forward::Forwarding;
use super::forwarder::Forwarder;
use crate::handler::{Body, Content, Request, Responder, Result};
use crate::request::{Reply, WakeSelector};

/// A body that middleware replaced with a reader cannot be read on a selector, so it is read first.
const LONGEST_REPLACED_BODY: u64 = 16 << 20;

/// Hands the request and its place back to its selector.
pub(super) fn serve(proxy: Arc<Forwarder>, request: Request, mut responder: Responder) {
    let (mut head, body) = request.into_parts();
    let body = match wire_body(body) {
        Ok(body) => body,
        Err(error) => return responder.conclude(Err(error)),
    };
    // The others are the user's types, whose drop must not run on a selector.
    cofferdam_connector::upstream::keep_only_header_case(&mut head.extensions);
    let state = Arc::clone(responder.state());
    state.keep_place();
    let reply = Reply::continued(move |hangup, connection| {
        Box::pin(async move {
            match Forwarding::new(&proxy, head, &connection, hangup, state) {
                Ok(mut request) => request.run(body.into()).await.unwrap_or_else(|answer| answer),
                Err(answer) => answer,
            }
        })
    });
    responder.publish(reply, WakeSelector::Now);
}

fn wire_body(body: Body) -> Result<WireBody> {
    match body.0 {
        Content::Wire(body) => Ok(body),
        reader @ Content::Reader(_) => Ok(Body(reader).bytes(LONGEST_REPLACED_BODY)?.into()),
    }
}
