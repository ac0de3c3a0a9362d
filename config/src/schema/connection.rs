//! `<web-connections>`: what all five types share, and the three that listen.

use super::listener::Listeners;
use super::{address, connector, pool, prefix, response};
use crate::read::{Node, Unique, Unknown, Value};
use crate::{
    Ajp13, Connection, ConnectionKind, Framing, Limits, Listener, Network, Pool, Secret, Tcp,
};

pub(super) const KINDS: &[&str] =
    &["http-listener", "ajp13-listener", "tcp-listener", "webtob-connector", "tmax-connector"];

pub(super) const COMMON: &[&str] = &[
    "name",
    "thread-pool",
    "trusted-proxies",
    "max-connections",
    "max-header-size",
    "max-header-count",
    "max-post-size",
    "head-timeout",
    "stall-timeout",
    "min-data-rate",
    "max-concurrent-streams",
    "max-querystring-size",
    "max-parameter-count",
    "postdata-read-timeout",
    "compression",
];

pub(super) const LISTENER: &[&str] =
    &["server-listener-ref", "server-access-control", "allowed-server", "proxy-protocol-from"];

pub(super) const HTTP: &[&str] = &["redirect-to-https"];
pub(super) const AJP: &[&str] = &["secret", "secret-required", "packet-size"];
pub(super) const TCP: &[&str] = &["framing", "dispatch-path", "max-frame-size"];

/// The name of JEUS's own listener for its admin traffic.
const ADMIN_HTTP: &str = "ADMIN-HTTP";

pub(super) fn read_all<'a>(list: Node<'a>, listeners: &mut Listeners<'a>) -> Vec<Connection> {
    list.check_children(KINDS, Unknown::Skip);
    let mut names = Unique::default();
    let mut connections = Vec::new();
    let all = || list.children().filter(|it| KINDS.contains(&it.name()));
    let has_ordinary = all().any(|node| !is_admin_http(node));
    for (index, node) in all().enumerate() {
        if is_admin_http(node) {
            let fix = "give it another <name> if it should serve applications";
            if has_ordinary {
                node.note(
                    format!("`{ADMIN_HTTP}` is skipped: JEUS serves no application on it"),
                    fix,
                );
                continue;
            }
            let cause = format!(
                "`{ADMIN_HTTP}` is the server's only web connection, so it serves applications, \
                 which it does not in JEUS"
            );
            node.warn(cause, fix);
        }
        let default_name = format!("{}-{}", node.name(), index + 1);
        let name = node.require("name", &default_name).and_then(|value| {
            value.name().inspect(|name| _ = names.claim_name(name, value.node, "connection name"))
        });
        connections.extend(read(node, name.unwrap_or(default_name), listeners));
    }
    connections
}

fn is_admin_http(node: Node<'_>) -> bool {
    node.name() == "http-listener" && node.all("name").any(|name| name.raw_text() == ADMIN_HTTP)
}

fn read(node: Node<'_>, name: String, listeners: &mut Listeners<'_>) -> Option<Connection> {
    node.reader.record_part(node.name(), &name, node.location());
    let limits = limits(node);
    let trusted_proxies =
        node.list("trusted-proxies").iter().filter_map(address::network).collect();
    let (kind, pool) = match node.name() {
        "http-listener" => (http(node, listeners), own_pool(node, &name, &[], None)),
        "ajp13-listener" => (ajp13(node, &name, listeners), own_pool(node, &name, &[], None)),
        "tcp-listener" => (tcp(node, listeners), own_pool(node, &name, &[], None)),
        _ => connector::read(node, &name),
    };
    let (allowed_servers, compressed_types) = (allowed_servers(node), response::compression(node));
    let (kind, pool) = kind.zip(pool)?;
    Some(Connection {
        name,
        kind,
        pool,
        limits,
        trusted_proxies,
        allowed_servers,
        compressed_types,
    })
}

/// Deals with the children that are neither common to all connections nor in `own`.
pub(super) fn check_children(node: Node<'_>, own: &[&'static str]) {
    node.check_children(&[COMMON, own].concat(), Unknown::Warn);
}

fn check_listener_children(node: Node<'_>, own: &[&'static str]) {
    check_children(node, &[LISTENER, own].concat());
}

/// The value of a protection that is on. JEUS switches one off with `false` or a number below 1.
fn protection<'a>(node: Node<'a>, name: &'static str) -> Option<Value<'a>> {
    node.get(name).filter(|it| !it.is_off() && !it.text.eq_ignore_ascii_case("false"))
}

fn allowed_servers(node: Node<'_>) -> Vec<Network> {
    let Some(control) = protection(node, "server-access-control") else {
        if let Some(unused) = node.all("allowed-server").find(|it| !it.is_blank()) {
            let cause = "<allowed-server> does nothing, so every peer may connect";
            // JEUS keeps the list in the file when its operator switches the control off.
            if node.has("server-access-control") {
                unused.warn(cause, "set <server-access-control> to true, or remove it");
            } else if !node.has_misspelt("server-access-control") {
                unused.error(cause, "add <server-access-control>true</server-access-control>");
            }
        }
        return Vec::new();
    };
    if node.name().ends_with("-connector") {
        let cause = "<server-access-control> cannot be honoured: a connector accepts no connection";
        control.node.error(cause, "remove it, and restrict who can reach the gateway");
    } else if control.flag() == Some(true) && !node.has("allowed-server") {
        let cause = "<server-access-control> is on with no <allowed-server>, so nobody can connect";
        control.node.error(cause, "add one, such as <allowed-server>10.0.0.0/8</allowed-server>");
    }
    node.list("allowed-server").iter().flat_map(address::peers).collect()
}

/// The pool that every connection must have. The arguments are those of [`pool::read`].
pub(super) fn own_pool(
    node: Node<'_>,
    name: &str,
    extra: &[&'static str],
    size: Option<usize>,
) -> Option<Pool> {
    let Some(pool) = node.child("thread-pool") else {
        node.error(
            format!("connection `{name}` has no <thread-pool>, and every connection needs one"),
            "add <thread-pool><min>10</min><max>20</max></thread-pool>",
        );
        return None;
    };
    pool::read(pool, "connection", name, extra, size)
}

fn limits(node: Node<'_>) -> Limits {
    let limit = |name| node.get(name).and_then(Value::warn_if_off);
    Limits {
        max_connections: limit("max-connections").and_then(|it| it.integer(1..=10_000_000)),
        max_header_size: limit("max-header-size").and_then(|it| it.bytes(256..=16 << 20)),
        max_header_count: limit("max-header-count").and_then(|it| it.integer(1..=10_000)),
        max_post_size: node.get("max-post-size").and_then(|it| it.body_limit()),
        head_timeout: node.get("head-timeout").and_then(|it| it.millis(1)),
        stall_timeout: node.get("stall-timeout").and_then(|it| it.millis(1)),
        min_data_rate: node.get("min-data-rate").and_then(|it| it.bytes(0..=1 << 30)),
        max_concurrent_streams: node
            .get("max-concurrent-streams")
            .and_then(|it| it.integer(1..=100_000)),
        max_querystring_size: protection(node, "max-querystring-size")
            .and_then(|it| it.bytes(1..=i64::MAX)),
        max_parameter_count: protection(node, "max-parameter-count")
            .and_then(|it| it.integer(1..=i64::MAX)),
        postdata_read_timeout: node
            .get_if_filled("postdata-read-timeout")
            .and_then(Value::warn_if_off)
            .and_then(|it| it.millis(1)),
    }
}

fn http(node: Node<'_>, listeners: &mut Listeners<'_>) -> Option<ConnectionKind> {
    check_listener_children(node, HTTP);
    let redirect_to_https = node.get("redirect-to-https").and_then(|it| it.integer(1..=65535));
    Some(ConnectionKind::Http(Listener { redirect_to_https, ..listeners.take(node)? }))
}

fn ajp13(node: Node<'_>, name: &str, listeners: &mut Listeners<'_>) -> Option<ConnectionKind> {
    check_listener_children(node, AJP);
    let secret = ajp13_secret(node, name);
    let packet_size = node.get("packet-size").and_then(|it| it.bytes(8192..=65536));
    Some(ConnectionKind::Ajp13(Ajp13 { listener: listeners.take(node)?, secret, packet_size }))
}

fn ajp13_secret(node: Node<'_>, name: &str) -> Option<Secret> {
    let required = node.flag("secret-required").unwrap_or(true);
    let element = node.child("secret");
    if let Some(secret) = element.filter(|secret| !secret.is_blank()) {
        return secret.secret();
    }
    if required {
        element.unwrap_or(node).report_missing(
            format!("AJP listener `{name}` requires a <secret>, and has none"),
            "add <secret>${AJP_SECRET}</secret> with the front server's secret, or opt out with \
             <secret-required>false</secret-required>",
        );
    }
    None
}

fn tcp(node: Node<'_>, listeners: &mut Listeners<'_>) -> Option<ConnectionKind> {
    check_listener_children(node, TCP);
    let framings = [("line", Framing::Line), ("length-prefix", Framing::LengthPrefix)];
    let framing = node.require("framing", "line").and_then(|it| it.keyword(&framings));
    let dispatch_path = node.require("dispatch-path", "/app/frames");
    let dispatch_path = dispatch_path.and_then(dispatch_target);
    let max_frame_size = node.get("max-frame-size").and_then(|it| it.bytes(1..=1 << 30));
    Some(ConnectionKind::Tcp(Tcp {
        listener: listeners.take(node)?,
        framing: framing?,
        dispatch_path: dispatch_path?,
        max_frame_size,
    }))
}

/// A frame's path becomes the target of a request, so it must be valid in a URL as it is written.
fn dispatch_target(value: Value<'_>) -> Option<String> {
    prefix::read(&value)?;
    if http::Uri::try_from(&value.text).is_err() {
        return value.refuse("has a character that a URL must escape", "write it with `%`");
    }
    Some(value.text)
}
