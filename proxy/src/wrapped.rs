//! A proxy inside middleware, which is called on a worker and goes on without it.

use std::sync::Arc;

use cofferdam_engine::request::{Reply, WakeSelector};
use cofferdam_engine::{Request, Responder};

use crate::forward::Forwarding;
use crate::forwarder::Forwarder;

/// Hands the request and its place back to its selector.
pub(crate) fn serve(proxy: Arc<Forwarder>, request: Request, mut responder: Responder) {
    let (mut head, body) = request.into_parts();
    let body = match body.into_wire() {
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
