//! `<web-connections>`: what all five types share, and the three that listen.

use super::listener::Listeners;
use super::{address, connector, pool, prefix};
use crate::read::{Node, Others, Unique, Value};
use crate::{Ajp13, Connection, ConnectionKind, Framing, Limits, Listener, Pool, Secret, Tcp};

pub(super) const KINDS: [&str; 5] =
    ["http-listener", "ajp13-listener", "tcp-listener", "webtob-connector", "tmax-connector"];

const COMMON: [&str; 11] = [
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
];

/// Guards of JEUS that we cannot honour, and what to use in their place.
const UNSUPPORTED: [(&str, &str); 3] = [
    ("server-access-control", "restrict peers with <listen-address> or a firewall"),
    ("max-querystring-size", "set <max-header-size>, which counts the query too"),
    ("max-parameter-count", "set <max-header-size> and <max-post-size>; parameters are not parsed"),
];

pub(super) fn read_all<'a>(list: Node<'a>, listeners: &mut Listeners<'a>) -> Vec<Connection> {
    list.allow(&KINDS, Others::Skip);
    let mut names = Unique::default();
    let mut connections = Vec::new();
    for (index, node) in list.children().filter(|it| KINDS.contains(&it.name())).enumerate() {
        let stand_in = format!("{}-{}", node.name(), index + 1);
        let name = node.require("name", &stand_in).and_then(|value| {
            value.name().inspect(|name| _ = names.claim_name(name, value.node, "connection name"))
        });
        connections.extend(read(node, name.unwrap_or(stand_in), listeners));
    }
    connections
}

fn read(node: Node<'_>, name: String, listeners: &mut Listeners<'_>) -> Option<Connection> {
    node.reader.found_part(node.name(), &name, node.place());
    let limits = limits(node);
    let trusted_proxies =
        node.list("trusted-proxies").iter().filter_map(address::network).collect();
    let (kind, pool) = match node.name() {
        "http-listener" => (http(node, listeners), own_pool(node, &name, &[], None)),
        "ajp13-listener" => (ajp13(node, &name, listeners), own_pool(node, &name, &[], None)),
        "tcp-listener" => (tcp(node, listeners), own_pool(node, &name, &[], None)),
        _ => connector::read(node, &name),
    };
    Some(Connection { name, kind: kind?, pool: pool?, limits, trusted_proxies })
}

/// Deals with the children that are neither common to all connections nor in `own`.
pub(super) fn allow(node: Node<'_>, own: &[&str]) {
    for (name, instead) in UNSUPPORTED {
        let is_on = |it: &Value<'_>| !it.is_off() && !it.text.eq_ignore_ascii_case("false");
        if let Some(value) = node.get(name).filter(is_on) {
            let cause = format!("<{name}> is a protection that cannot be honoured");
            value.node.error(cause, format!("remove it, and {instead}"));
        }
    }
    node.allow(&[&COMMON, own, &UNSUPPORTED.map(|(name, _)| name)].concat(), Others::Skip);
}

/// The pool that every connection must have. The arguments are those of [`pool::read`].
pub(super) fn own_pool(
    node: Node<'_>,
    name: &str,
    extra: &[&str],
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
    let limit = |name| node.get(name).and_then(Value::kept_on);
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
    }
}

fn http(node: Node<'_>, listeners: &mut Listeners<'_>) -> Option<ConnectionKind> {
    allow(node, &["server-listener-ref", "redirect-to-https"]);
    let redirect_to_https = node.get("redirect-to-https").and_then(|it| it.integer(1..=65535));
    Some(ConnectionKind::Http(Listener { redirect_to_https, ..listeners.take(node)? }))
}

fn ajp13(node: Node<'_>, name: &str, listeners: &mut Listeners<'_>) -> Option<ConnectionKind> {
    allow(node, &["server-listener-ref", "secret", "secret-required", "packet-size"]);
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
        element.unwrap_or(node).lacks(
            format!("AJP listener `{name}` requires a <secret>, and has none"),
            "add <secret>${AJP_SECRET}</secret> with the front server's secret, or opt out with \
             <secret-required>false</secret-required>",
        );
    }
    None
}

fn tcp(node: Node<'_>, listeners: &mut Listeners<'_>) -> Option<ConnectionKind> {
    allow(node, &["server-listener-ref", "framing", "dispatch-path", "max-frame-size"]);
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
