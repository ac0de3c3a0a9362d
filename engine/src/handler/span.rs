//! The `tracing` span of one request.

use cofferdam_router::mask_path;
use tracing::Span;
use tracing::field::Empty;

use crate::request::RequestState;

/// Returns no span unless the server traces requests. The query is left out: it often holds tokens.
pub(super) fn request_span(state: &RequestState) -> Span {
    if !state.shared().traces_requests {
        return Span::none();
    }
    let path = match state.route.path() {
        path if state.shared().shows_query_values => path.to_owned(),
        path => mask_path(path).to_string(),
    };
    tracing::info_span!(
        target: "cofferdam",
        parent: None,
        "request",
        id = %state.meta.id,
        method = %state.meta.method,
        path = path.as_str(),
        pool = state.route.bulkhead.id(),
        route = Empty,
        status = Empty,
    )
}
