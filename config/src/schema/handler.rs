//! `<handler>`.

use super::prefix::Prefixes;
use super::{address, tls};
use crate::read::{Node, Others, Unique, Value, choose_from};
use crate::{Handler, HandlerTarget, Proxy, Sticky, Upstream};

const SETTINGS: [&str; 5] = ["uri", "name", "proxy", "max-post-size", "watch"];
const PROXY_SETTINGS: [&str; 7] = [
    "connect-timeout",
    "response-timeout",
    "read-timeout",
    "abandon-hold",
    "tunnel-idle-timeout",
    "sticky",
    "ca-file",
];

pub(super) fn read(node: Node<'_>, prefixes: &mut Prefixes<'_>) -> Option<Handler> {
    node.allow(&[&SETTINGS[..], &PROXY_SETTINGS].concat(), Others::Warn);
    node.expect("uri", "/api");
    let uris = prefixes.read(node, "another <handler>".to_owned());
    let max_post_size = node.get("max-post-size").and_then(|it| it.body_limit());
    let watch = node.flag("watch").unwrap_or(true);
    let target = match (node.has("name"), node.has("proxy")) {
        (true, false) => HandlerTarget::Named(registered_name(node)?),
        (false, true) => HandlerTarget::Proxy(proxy(node)),
        (true, true) => {
            node.error("<handler> has both <name> and <proxy>", "keep one of them");
            return None;
        }
        (false, false) => {
            let fix = "add the <name> of a registered handler, or the URL of a server in <proxy>";
            node.error("<handler> has neither <name> nor <proxy>", fix);
            return None;
        }
    };
    Some(Handler { uris, target, max_post_size, watch })
}

fn registered_name(node: Node<'_>) -> Option<String> {
    for setting in node.children().filter(|child| PROXY_SETTINGS.contains(&child.name())) {
        setting.warn(format!("<{}> does nothing without <proxy>", setting.name()), "remove it");
    }
    let value = node.get("name")?;
    match &node.reader.loader.handler_names {
        Some(names) if !names.contains(&value.text) => {
            let fix = choose_from(&value.text, names.iter().map(String::as_str));
            value.refuse("is not a handler that this program registered", fix)
        }
        _ => Some(value.text),
    }
}

fn proxy(node: Node<'_>) -> Proxy {
    let sticky = node.get("sticky").and_then(|it| {
        it.keyword(&[
            ("none", Sticky::None),
            ("cookie", Sticky::Cookie),
            ("jvm-route", Sticky::JvmRoute),
        ])
    });
    let upstreams = upstreams(node, sticky == Some(Sticky::JvmRoute));
    let ca_file = node.get("ca-file");
    if let Some(ca_file) = &ca_file
        && !upstreams.is_empty()
        && upstreams.iter().all(|upstream| upstream.url.starts_with("http:"))
    {
        let cause = "<ca-file> is set, but every upstream is plain http";
        ca_file.node.error(cause, "use https in <proxy>, or remove <ca-file>");
    }
    let time = |name, least| node.get(name).and_then(|it| it.millis(least));
    Proxy {
        connect_timeout: time("connect-timeout", 1),
        response_timeout: time("response-timeout", 1),
        read_timeout: time("read-timeout", 1),
        abandon_hold: time("abandon-hold", 0),
        tunnel_idle_timeout: time("tunnel-idle-timeout", 1),
        sticky: sticky.unwrap_or(if upstreams.len() > 1 { Sticky::Cookie } else { Sticky::None }),
        ca_file: ca_file.and_then(tls::pem_file),
        upstreams,
    }
}

fn upstreams(handler: Node<'_>, needs_routes: bool) -> Vec<Upstream> {
    let (mut urls, mut routes) = (Unique::default(), Unique::default());
    let mut upstreams = Vec::new();
    for node in handler.all("proxy") {
        node.only_attributes(&["route"]);
        let Some(list) = node.value() else { continue };
        let items = list.items();
        let route = node.attribute("route");
        if needs_routes && route.is_none() {
            let fix = "add its jvmRoute, as in <proxy route=\"node1\">";
            node.error("<sticky> is `jvm-route`, but this <proxy> has no route", fix);
        }
        if route.is_some() && items.len() > 1 {
            node.error("one route is given to several URLs", "give each URL its own <proxy>");
        }
        let route = route.and_then(|it| it.name());
        let route = route.filter(|route| routes.claim_name(route, node, "route"));
        // A comma in a password would split it from its `@`.
        let may_quote = !node.raw_text().contains(['@', '?']);
        for url in items.iter().filter_map(|item| origin(item, may_quote)) {
            if urls.claim(&url, node, "the URL of this upstream", "list it once") {
                upstreams.push(Upstream { url, route: route.clone() });
            }
        }
    }
    upstreams
}

fn origin(value: &Value<'_>, may_quote: bool) -> Option<String> {
    let origin = address::http_url(&value.text).and_then(|url| {
        if url.path() == "/" && !value.text.contains(['?', '#']) {
            return Ok(value.text.trim_end_matches('/').to_ascii_lowercase());
        }
        Err(("has a path or a query", "end it after the port: requests keep their own path"))
    });
    match origin {
        Ok(origin) => Some(origin),
        Err((problem, fix)) if may_quote => value.refuse(problem, fix),
        Err((problem, fix)) => {
            value.node.error(format!("a URL in <proxy> {problem}"), fix);
            None
        }
    }
}
