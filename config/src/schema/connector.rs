//! `<webtob-connector>` and `<tmax-connector>`, which dial out.

use super::{address, connection, pool, tls};
use crate::read::{Node, Others};
use crate::{ConnectionKind, Pool, Reverse};

const MAX_CONNECTION_COUNT: i64 = 32_767;

const SETTINGS: [&str; 8] = [
    "registration-id",
    "network-address",
    "secret",
    "connection-count",
    "number",
    "use-nio",
    "ssl",
    "allow-plain-text",
];

pub(super) fn read(node: Node<'_>, name: &str) -> (Option<ConnectionKind>, Option<Pool>) {
    connection::allow(node, &SETTINGS);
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
    let connection_count = count.or(number).or(pool.map(|pool| pool.max));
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
        node.lacks(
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
    let Some(value) = node.get("use-nio") else { return !is_tmax(node) };
    let use_nio = value.flag().unwrap_or(!is_tmax(node));
    if use_nio && is_tmax(node) {
        let fix = "remove <use-nio>, or make it a <webtob-connector>";
        value.node.error("a <tmax-connector> is always blocking", fix);
        return false;
    }
    use_nio
}

/// On a blocking connector, each connection needs a worker.
fn check_blocking_sizes(node: Node<'_>, count: usize, pool: &Pool) {
    let Pool { name, min, max, .. } = pool;
    let place = node.all("connection-count").next().unwrap_or(node);
    if is_tmax(node) && count > *max {
        place.error(
            format!("connector `{name}` has connection-count {count}, but max {max} workers"),
            "make <max> at least <connection-count>: each connection needs a worker",
        );
    } else if !is_tmax(node) && (count != *min || count != *max) {
        place.error(
            format!(
                "connector `{name}` has use-nio false with connection-count {count}, min {min} \
                 and max {max}"
            ),
            "make the three equal, as each connection needs a worker, or set <use-nio> to true",
        );
    }
}

fn network_address(connector: Node<'_>) -> Option<(String, u16)> {
    connector.expect("network-address", "<ip-address>127.0.0.1</ip-address><port>9900</port>");
    let node = connector.child("network-address")?;
    node.allow(&["ip-address", "port"], Others::Skip);
    let host = node.require("ip-address", "127.0.0.1").and_then(|it| address::host(&it));
    let port = node.require("port", "9900").and_then(|it| it.integer(1..=65535));
    host.zip(port)
}
