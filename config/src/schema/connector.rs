//! `<webtob-connector>` and `<tmax-connector>`, which dial out.

use super::{address, connection, pool, tls};
use crate::read::{Node, Unknown};
use crate::{ConnectionKind, Pool, Reverse};

const MAX_CONNECTION_COUNT: i64 = 32_767;

pub(super) const SETTINGS: &[&str] = &[
    "registration-id",
    "network-address",
    "secret",
    "connection-count",
    "number",
    "server-access-control",
    "use-nio",
    "ssl",
    "allow-plain-text",
];

pub(super) fn read(node: Node<'_>, name: &str) -> (Option<ConnectionKind>, Option<Pool>) {
    check_children(node);
    node.note(
        format!(
            "connector `{name}` speaks an open wire that is not TmaxSoft's, so it cannot talk to \
             WebtoB or Tmax"
        ),
        "point it at `cofferdam gateway`",
    );
    let number = number(node);
    let pool = match number {
        Some(size) if !node.has("thread-pool") => Some(pool::fixed(node, "connection", name, size)),
        _ => connection::own_pool(node, name, &["number"], number),
    };
    let kind = if is_tmax(node) { ConnectionKind::Tmax } else { ConnectionKind::Webtob };
    (reverse(node, name, number, pool.as_ref()).map(kind), pool)
}

fn check_children(node: Node<'_>) {
    let mut known = SETTINGS.to_vec();
    if is_tmax(node) {
        known.extend(["tmax-address", "port"]);
    }
    // These are refused only while nothing of ours stands in for them.
    for (theirs, ours) in [("domain-socket-address", "network-address"), ("secure", "ssl")] {
        if node.has(ours) {
            known.push(theirs);
            for replaced in node.all(theirs) {
                replaced.warn(format!("<{theirs}> is ignored, and <{ours}> applies"), "remove it");
            }
        }
    }
    connection::check_children(node, &known);
}

fn is_tmax(node: Node<'_>) -> bool {
    node.name() == "tmax-connector"
}

/// Older files give one `<number>`, in the pool or beside it, for the count, min and max.
fn number(node: Node<'_>) -> Option<usize> {
    let in_pool = node.child("thread-pool").and_then(|pool| pool.get("number"));
    let beside = node.get("number");
    if let (Some(_), Some(beside)) = (&in_pool, &beside) {
        beside.node.error("<number> is given both here and in the pool", "keep one of them");
    }
    // A wrong number is already an error, and 1 keeps it from causing more.
    in_pool.or(beside).map(|it| it.integer(1..=MAX_CONNECTION_COUNT).unwrap_or(1))
}

fn reverse(
    node: Node<'_>,
    name: &str,
    number: Option<usize>,
    pool: Option<&Pool>,
) -> Option<Reverse> {
    let use_nio = use_nio(node);
    let count = node.get("connection-count").and_then(|it| it.integer(1..=MAX_CONNECTION_COUNT));
    let connection_count = count.or(number).or(pool.map(|pool| pool.settings.max));
    if let (false, Some(count), Some(pool)) = (use_nio, connection_count, pool) {
        check_blocking_sizes(node, count, pool);
    }
    let registration_id = node.get("registration-id").and_then(|it| it.name());
    node.expect("secret", "${COFFERDAM_GATEWAY_SECRET}");
    let secret = node.child("secret").and_then(Node::secret);
    let tls = node.child("ssl").map(tls::client);
    let allow_plain_text = node.flag("allow-plain-text").unwrap_or(false);
    let (host, port) = network_address(node)?;
    if tls.is_none() && !allow_plain_text && !address::is_loopback(&host) {
        node.report_missing(
            format!("connector `{name}` would send its secret off this machine in plain text"),
            "add <ssl/>, or <allow-plain-text>true</allow-plain-text> on a network that you trust",
        );
    }
    Some(Reverse {
        host,
        port,
        registration_id: registration_id.unwrap_or_else(|| name.to_owned()),
        secret: secret?,
        connection_count: connection_count?,
        use_nio,
        tls,
    })
}

fn use_nio(node: Node<'_>) -> bool {
    if is_tmax(node) {
        if let Some(value) = node.get("use-nio").filter(|value| value.flag() == Some(true)) {
            value.node.apply_decision();
        }
        return false;
    }
    if !node.has("use-nio") {
        node.note(
            "<use-nio> is true by default here, while JEUS 7 and 8 block by default",
            "set it to false to keep every request on the connector's own pool",
        );
    }
    node.flag("use-nio").unwrap_or(true)
}

/// On a blocking connector, each connection needs a worker.
fn check_blocking_sizes(node: Node<'_>, count: usize, pool: &Pool) {
    let (name, min, max) = (&pool.name, pool.settings.min, pool.settings.max);
    let location = node.all("connection-count").next().unwrap_or(node);
    if is_tmax(node) && count > max {
        location.error(
            format!("connector `{name}` has connection-count {count}, but max {max} workers"),
            "make <max> at least <connection-count>: each connection needs a worker",
        );
    } else if !is_tmax(node) && (count != min || count != max) {
        location.error(
            format!(
                "connector `{name}` has use-nio false with connection-count {count}, min {min} \
                 and max {max}"
            ),
            "make the three equal, as each connection needs a worker, or set <use-nio> to true",
        );
    }
}

fn network_address(connector: Node<'_>) -> Option<(String, u16)> {
    let (node, host) = match connector.child("network-address") {
        Some(node) => {
            node.check_children(&["ip-address", "port"], Unknown::Refuse);
            (node, "ip-address")
        }
        None if is_tmax(connector) => (connector, "tmax-address"),
        // It has been refused, with the fix.
        None if connector.has("domain-socket-address") => return None,
        None => {
            let example = "<ip-address>127.0.0.1</ip-address><port>9900</port>";
            connector.expect("network-address", example);
            return None;
        }
    };
    let host = match node.has(host) {
        true => node.get(host).and_then(|it| address::host(&it)),
        false => Some("localhost".to_owned()),
    };
    let port = node.require("port", "9900").and_then(|it| it.integer(1..=65535));
    host.zip(port)
}
