//! A user's handler that sees each request on a worker, before the proxy does.

use std::sync::Arc;

use cofferdam_connector::server::{Answer, Upload};
use cofferdam_connector::{Body, hop_by_hop, upstream};
use cofferdam_engine::request::{Exchange, hand_back, selector_handler, serve_on_worker};
use cofferdam_engine::{Error, Handler, Request, Responder};
use http::header::CONNECTION;
use http::{HeaderMap, HeaderName};

use crate::forward::Forwarding;
use crate::forwarder::Forwarder;

/// The handler with which a proxy's [hook](crate::Proxy::hook) passes a request on.
///
/// It returns at once. The request keeps its place in the pool, and needs its worker no more.
#[derive(Clone, Debug, Default)]
pub struct Forward {
    alternative: Option<Arc<str>>,
}

impl Forward {
    /// Forwards to the proxy's own upstreams.
    pub fn new() -> Self {
        Self::default()
    }

    /// Forwards to the [alternative](crate::Proxy::alternative) of this name.
    pub fn to(alternative: &str) -> Self {
        Self { alternative: Some(alternative.into()) }
    }

    fn forwarder(&self, responder: &Responder) -> Result<Arc<Forwarder>, String> {
        let proxy = selector_handler::<Forwarder>(responder);
        let proxy = proxy.ok_or("`Forward` works only inside the hook of a `Proxy`")?;
        let Some(name) = &self.alternative else { return Ok(proxy) };
        let found = proxy.alternatives.get(&**name).cloned();
        found.ok_or_else(|| format!("the proxy has no alternative {name:?}"))
    }
}

impl Handler for Forward {
    fn handle(&self, mut request: Request, responder: Responder) {
        let proxy = match self.forwarder(&responder) {
            Ok(proxy) => proxy,
            Err(cause) => return responder.fail(Error::internal(cause)),
        };
        // The others are the user's types, whose drop must not run on a selector.
        upstream::keep_only_header_case(request.extensions_mut());
        hand_back(request, responder, |exchange| Box::pin(resume(proxy, exchange)));
    }
}

pub(crate) async fn run(mut exchange: Exchange) -> Answer {
    remove_named_headers(&mut exchange.head.headers);
    serve_on_worker(exchange).await
}

/// Acts on `Connection` before the hook does anything, or a client could name a header that the
/// hook sets, and so have it dropped.
fn remove_named_headers(headers: &mut HeaderMap) {
    let options = hop_by_hop::members(headers, CONNECTION);
    let (kept, named): (Vec<_>, Vec<_>) = options
        .filter_map(|option| HeaderName::from_bytes(option).ok())
        .partition(|name| matches!(name.as_str(), "close" | "keep-alive" | "te" | "upgrade"));
    if named.is_empty() {
        return;
    }
    for name in named.into_iter().chain([CONNECTION]) {
        headers.remove(name);
    }
    for option in kept {
        headers.append(CONNECTION, option.into());
    }
}

async fn resume(proxy: Arc<Forwarder>, exchange: Exchange<Body>) -> Answer {
    let Exchange { head, upload: body, hangup, connection, state } = exchange;
    if body.as_bytes().is_none() || proxy.root.is_some() {
        // The rest of a long upload arrives in no place, and a root's files need none.
        state.release_kept_place();
        let upload = Upload::from(body).charge_to(&state.memory());
        return proxy.pass_on(Exchange { head, upload, hangup, connection, state }).await;
    }
    match Forwarding::new(&proxy, head, &connection, hangup, state) {
        Ok(mut request) => request.run_with(body).await.unwrap_or_else(|answer| answer),
        Err(answer) => answer,
    }
}
