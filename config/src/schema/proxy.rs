//! `<proxy>`, and the settings of its `<handler>`.

use std::path::PathBuf;

use http::HeaderName;
use http::uri::{Authority, PathAndQuery};

use super::{address, engine, tls};
use crate::read::{LocatedProxy, Node, Unique, Unknown, Value};
use crate::{HealthCheck, HoldStreams, Proxy, Sticky, Upstream};

pub(super) const SETTINGS: &[&str] = &[
    "connect-timeout",
    "wait-for-upstream",
    "response-timeout",
    "read-timeout",
    "abandon-hold",
    "tunnel-idle-timeout",
    "upstream-idle-timeout",
    "sticky",
    "root",
    "ca-file",
    "hold-streams",
    "buffer-uploads",
    "lenient-urls",
    "pass-header",
    "health-check",
];

/// The most bytes in the path of a unix socket, on Linux.
const LONGEST_SOCKET_PATH: usize = 107;

pub(super) fn read(node: Node<'_>) -> Proxy {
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
        && !upstreams.iter().any(|upstream| upstream.url.starts_with("https:"))
    {
        let cause = "<ca-file> is set, but every upstream is plain http";
        ca_file.node.error(cause, "use https in <proxy>, or remove <ca-file>");
    }
    let time = |name, least| node.get(name).and_then(|it| it.millis(least));
    Proxy {
        connect_timeout: time("connect-timeout", 1),
        wait_for_upstream: time("wait-for-upstream", 0),
        response_timeout: time("response-timeout", 1),
        read_timeout: time("read-timeout", 1),
        abandon_hold: time("abandon-hold", 0),
        tunnel_idle_timeout: time("tunnel-idle-timeout", 1),
        upstream_idle_timeout: time("upstream-idle-timeout", 0),
        sticky: sticky.unwrap_or(if upstreams.len() > 1 { Sticky::Cookie } else { Sticky::None }),
        ca_file: ca_file.and_then(tls::pem_file),
        root: root(node, &upstreams),
        hold_streams: hold_streams(node),
        buffer_uploads: node.flag("buffer-uploads").unwrap_or(true),
        lenient_urls: node.flag("lenient-urls").unwrap_or(false),
        passed_headers: node.list("pass-header").into_iter().filter_map(header_name).collect(),
        health_check: node.child("health-check").and_then(health_check),
        upstreams,
    }
}

fn root(handler: Node<'_>, upstreams: &[Upstream]) -> Option<PathBuf> {
    let is_fastcgi = |upstream: &Upstream| upstream.url.starts_with("fcgi");
    if upstreams.iter().any(|it| is_fastcgi(it) && it.http2) {
        handler
            .error("a FastCGI upstream cannot speak HTTP/2", "remove `protocol` from its <proxy>");
    }
    if !handler.has("root") && upstreams.iter().any(is_fastcgi) {
        handler.error("a FastCGI upstream needs a <root>", "add the folder of its scripts");
    }
    let root = handler.get("root")?;
    if !upstreams.iter().all(is_fastcgi) {
        let fix = "write each like `fcgi://127.0.0.1:9000` or `fcgi+unix:/run/php/php-fpm.sock`";
        root.node.error("<root> is set, but an upstream is not FastCGI", fix);
    }
    engine::folder(root)
}

fn hold_streams(handler: Node<'_>) -> Option<HoldStreams> {
    handler.get("hold-streams")?.keyword(&[
        ("except-events", HoldStreams::ExceptEvents),
        ("all", HoldStreams::All),
        ("none", HoldStreams::None),
    ])
}

fn header_name(name: Value<'_>) -> Option<String> {
    if name.text.parse::<HeaderName>().is_err() {
        return name.refuse("is not the name of a header", "write it like `api_key`");
    }
    Some(name.text)
}

fn health_check(node: Node<'_>) -> Option<HealthCheck> {
    node.check_children(&["path", "host", "interval", "timeout"], Unknown::Refuse);
    let time = |name| node.get(name).and_then(|it| it.millis(1));
    let (interval, timeout) = (time("interval"), time("timeout"));
    let path = node.require("path", "/healthz")?;
    if !path.text.starts_with('/') || path.text.parse::<PathAndQuery>().is_err() {
        return path.refuse("is not the path of a URL", "write it like `/healthz`");
    }
    let host = node.get("host");
    if let Some(host) = host.as_ref().filter(|host| host.text.parse::<Authority>().is_err()) {
        return host.refuse("is not the name of a host", "write it like `shop.example`");
    }
    Some(HealthCheck { path: path.text, host: host.map(|host| host.text), interval, timeout })
}

fn upstreams(handler: Node<'_>, needs_routes: bool) -> Vec<Upstream> {
    let (mut urls, mut routes) = (Unique::default(), Unique::default());
    let mut upstreams = Vec::new();
    for node in handler.all("proxy") {
        node.only_attributes(&["route", "workers", "backup", "protocol"]);
        let Some(list) = node.value() else { continue };
        let items = list.items();
        let route = route(node, needs_routes, items.len(), &mut routes);
        let workers = node.attribute("workers").and_then(|it| it.integer(1..=1_000_000));
        let backup = node.attribute("backup").and_then(|it| it.flag()).unwrap_or(false);
        let protocols = [("http1", false), ("http2", true)];
        let http2 = node.attribute("protocol").and_then(|it| it.keyword(&protocols)) == Some(true);
        // A comma in a password would split it from its `@`.
        let may_quote = !node.raw_text().contains(['@', '?']);
        for url in items.iter().filter_map(|item| upstream_url(item, may_quote)) {
            if !urls.claim(&url, node, "the URL of this upstream", "list it once") {
                continue;
            }
            if let Some(workers) = workers {
                let location = node.location().clone();
                node.reader.record_proxy(LocatedProxy { url: url.clone(), workers, location });
            }
            upstreams.push(Upstream { url, route: route.clone(), workers, backup, http2 });
        }
    }
    if !upstreams.is_empty() && upstreams.iter().all(|upstream| upstream.backup) {
        handler.error("every <proxy> is a backup", "remove `backup` from one of them");
    }
    upstreams
}

fn route(node: Node<'_>, is_needed: bool, urls: usize, taken: &mut Unique) -> Option<String> {
    let route = node.attribute("route");
    if is_needed && route.is_none() {
        let fix = "add its jvmRoute, as in <proxy route=\"node1\">";
        node.error("<sticky> is `jvm-route`, but this <proxy> has no route", fix);
    }
    if route.is_some() && urls > 1 {
        node.error("one route is given to several URLs", "give each URL its own <proxy>");
    }
    route?.name().filter(|route| taken.claim_name(route, node, "route"))
}

fn upstream_url(value: &Value<'_>, may_quote: bool) -> Option<String> {
    if let Some(path) = value.text.strip_prefix("unix:") {
        return unix_socket(value, path);
    }
    if let Some(path) = value.text.strip_prefix("fcgi+unix:") {
        return unix_socket(value, path).map(|url| format!("fcgi+{url}"));
    }
    let as_http = value.text.strip_prefix("fcgi:").map(|rest| format!("http:{rest}"));
    let origin = address::http_url(as_http.as_ref().unwrap_or(&value.text)).and_then(|url| {
        if as_http.is_some() && url.port().is_none() {
            return Err(("has no port", "write it like `fcgi://127.0.0.1:9000`"));
        }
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

/// The socket need not exist yet: the application may start later.
fn unix_socket(value: &Value<'_>, path: &str) -> Option<String> {
    if path.is_empty() {
        return value.refuse("names no socket", "write it like `unix:/run/shop.sock`");
    }
    let file = value.node.reader.files().absolute(&value.node.location().file);
    let path = file.parent().unwrap_or(&file).join(path);
    match path.to_str().filter(|path| path.len() <= LONGEST_SOCKET_PATH) {
        Some(path) => Some(format!("unix:{path}")),
        None => value.refuse(
            &format!("has a full path of more than {LONGEST_SOCKET_PATH} bytes"),
            "put the socket in a folder such as /run",
        ),
    }
}
