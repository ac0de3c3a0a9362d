//! `<proxy>` and `<alert-webhook>`.

use std::sync::Arc;

use cofferdam_config::Sticky;

use crate::runtime::SharedSink;
use crate::{Handler, Proxy, ServerError, Webhook};

pub(super) fn handler(model: &cofferdam_config::Proxy) -> Result<Arc<dyn Handler>, String> {
    let mut proxy = Proxy::new(model.upstreams.iter().map(|upstream| &upstream.url));
    proxy = match model.sticky {
        Sticky::None => proxy.sticky(false),
        Sticky::Cookie => proxy.sticky(true),
        Sticky::JvmRoute => proxy.jvm_routes(model.upstreams.iter().flat_map(|it| &it.route)),
        _ => return Err("this kind of stickiness is not supported".into()),
    };
    proxy = model.connect_timeout.into_iter().fold(proxy, Proxy::connect_timeout);
    proxy = model.response_timeout.into_iter().fold(proxy, Proxy::response_timeout);
    proxy = model.read_timeout.into_iter().fold(proxy, Proxy::read_timeout);
    proxy = model.abandon_hold.into_iter().fold(proxy, Proxy::abandon_hold);
    proxy = model.tunnel_idle_timeout.into_iter().fold(proxy, Proxy::tunnel_idle_timeout);
    Ok(Arc::new(model.ca_file.iter().fold(proxy, Proxy::ca_file)))
}

pub(super) fn webhook(url: &str) -> Result<SharedSink, ServerError> {
    Webhook::new(url).map(SharedSink::new)
}
