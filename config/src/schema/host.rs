//! `<virtual-host>`.

use std::net::Ipv6Addr;

use super::{address, pool, tls};
use crate::VirtualHost;
use crate::read::{Node, Others, Unique, Value};

/// JEUS's name for the host that takes what no other host claims.
pub(super) const DEFAULT_HOST: &str = "DEFAULT_HOST";
const SYSTEM_HOST: &str = "SYSTEM_HOST";

pub(super) fn read_all(engine: Node<'_>) -> Vec<VirtualHost> {
    let (mut names, mut host_names) = (Unique::default(), Unique::default());
    let mut hosts = Vec::new();
    for (index, node) in engine.all("virtual-host").enumerate() {
        node.allow(&["virtual-host-name", "host-name", "thread-pool", "ssl"], Others::Skip);
        let name = node.require("virtual-host-name", "shop").and_then(|value| {
            value.name().inspect(|name| _ = names.claim_name(name, value.node, "virtual host name"))
        });
        let name = name.unwrap_or_else(|| format!("virtual-host-{}", index + 1));
        hosts.extend(read(node, name, &mut host_names));
    }
    hosts
}

fn read(node: Node<'_>, name: String, taken: &mut Unique) -> Option<VirtualHost> {
    let pool = node.child("thread-pool");
    if let Some(pool) = pool.filter(|_| name == DEFAULT_HOST || name == SYSTEM_HOST) {
        let fix = "remove it: requests to this host use the pool of their context or connection";
        pool.error(format!("the built-in host `{name}` cannot have a <thread-pool>"), fix);
    }
    if name == DEFAULT_HOST {
        if let Some(ssl) = node.child("ssl") {
            ssl.error("the default host shows the certificate of the listener", "move <ssl> there");
        }
        return None;
    }
    node.expect("host-name", "shop.example.com");
    let mut host_names = Vec::new();
    for value in node.list("host-name") {
        let Some(host_name) = host_name(&value) else { continue };
        let what = format!("the host name `{}`", value.shown);
        if taken.claim(&host_name, value.node, &what, "keep it once, in one virtual host") {
            host_names.push(host_name);
        }
    }
    let pool = pool.and_then(|pool| pool::read(pool, "host", &name, &[], None));
    Some(VirtualHost { name, host_names, pool, tls: node.child("ssl").and_then(tls::server) })
}

fn host_name(value: &Value<'_>) -> Option<String> {
    let host = address::host(value)?;
    Some(match host.parse::<Ipv6Addr>() {
        Ok(address) => format!("[{address}]"),
        Err(_) => host.trim_end_matches('.').to_owned(),
    })
}
