//! The `tracing` span of one request.

use tracing::Span;
use tracing::field::Empty;

use crate::request::RequestState;

/// Returns no span unless the server traces requests. The query is left out: it often holds tokens.
pub(super) fn request_span(state: &RequestState) -> Span {
    if !state.shared().traces_requests {
        return Span::none();
    }
    tracing::info_span!(
        target: "cofferdam",
        parent: None,
        "request",
        id = %state.meta.id,
        method = %state.meta.method,
        path = state.route.path(),
        pool = state.route.bulkhead.id(),
        route = Empty,
        status = Empty,
    )
}
