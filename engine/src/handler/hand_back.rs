//! Lets a request that is on a worker go on without it.

use std::any::Any;
use std::sync::Arc;

use cofferdam_connector::Body as WireBody;
use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::server::Answer;

use super::{Request, Responder};
use crate::request::{Exchange, Reply, SelectorHandler, WakeSelector};

/// Has the request's selector run `rest`. The request keeps its place, for
/// [`admit`](crate::request::RequestState::admit).
pub fn hand_back(
    request: Request,
    mut responder: Responder,
    rest: impl FnOnce(Exchange<WireBody>) -> LocalFuture<Answer> + Send + 'static,
) {
    let (head, body) = request.into_parts();
    let upload = match body.into_wire() {
        Ok(body) => body,
        Err(error) => return responder.conclude(Err(error)),
    };
    let state = Arc::clone(responder.state());
    state.keep_place();
    let reply = Reply::continued(move |hangup, connection| {
        rest(Exchange { head, upload, hangup, connection, state })
    });
    responder.publish(reply, WakeSelector::Now);
}

/// Returns the handler that left the request to a worker, if it is a `T`.
pub fn selector_handler<T: SelectorHandler>(responder: &Responder) -> Option<Arc<T>> {
    let handler: Arc<dyn Any + Send + Sync> =
        responder.state().route.mounted.on_selector.clone()?;
    handler.downcast().ok()
}
