//! `<virtual-host>`.

use std::net::Ipv6Addr;
use std::path::PathBuf;

use super::{access_log, address, pool, tls};
use crate::read::{Node, Unique, Unknown, Value};
use crate::{Server, VirtualHost};

/// JEUS's name for the host that takes what no other host claims.
pub(super) const DEFAULT_HOST: &str = "DEFAULT_HOST";
const SYSTEM_HOST: &str = "SYSTEM_HOST";
const FALLBACK: &str = "default-host-fallback";
pub(super) const SETTINGS: &[&str] =
    &["virtual-host-name", "host-name", "thread-pool", "ssl", "access-log", FALLBACK];

pub(super) fn read_all(engine: Node<'_>, log_folder: &dyn Fn() -> PathBuf) -> Vec<VirtualHost> {
    let (mut names, mut host_names) = (Unique::default(), Unique::default());
    let fallback = engine.flag(FALLBACK).unwrap_or(false);
    let mut hosts = Vec::new();
    for (index, node) in engine.all("virtual-host").enumerate() {
        node.check_children(SETTINGS, Unknown::Skip);
        let name = node.require("virtual-host-name", "shop").and_then(|value| {
            value.name().inspect(|name| _ = names.claim_name(name, value.node, "virtual host name"))
        });
        let name = name.unwrap_or_else(|| format!("virtual-host-{}", index + 1));
        hosts.extend(read(node, name, &mut host_names).map(|host| VirtualHost {
            default_host_fallback: node.flag(FALLBACK).unwrap_or(fallback),
            access_log: access_log::read(node, || log_folder().join(&host.name)),
            ..host
        }));
    }
    hosts
}

/// Says so if JEUS would serve the default host's applications on a virtual host, and we do not.
pub(super) fn note_missing_fallback(engine: Node<'_>, server: &Server) {
    let has_default = server.applications.iter().any(|it| it.virtual_host.is_none());
    let is_silent = !engine.has(FALLBACK) && !engine.all("virtual-host").any(|it| it.has(FALLBACK));
    if let Some(host) = engine.all("virtual-host").next()
        && has_default
        && is_silent
        && !server.hosts.is_empty()
    {
        host.note(
            "the default host's applications give 404 on a virtual host, where JEUS serves them",
            format!("set <{FALLBACK}> in <web-engine> to true to serve them, or to false"),
        );
    }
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
        if let Some(log) = node.child("access-log") {
            log.warn(
                "the default host has no log of its own",
                "move <access-log> into <web-engine>",
            );
        }
        return None;
    }
    node.expect("host-name", "shop.example.com");
    let (mut host_names, mut host_ports) = (Vec::new(), Vec::new());
    for value in node.list("host-name") {
        let Some((host_name, port)) = host_name(&value) else { continue };
        let what = format!("the host name `{}`", value.shown);
        let key = format!("{host_name}:{}", port.unwrap_or_default());
        if taken.claim(&key, value.node, &what, "keep it once, in one virtual host") {
            match port {
                Some(port) => host_ports.push((host_name, port)),
                None => host_names.push(host_name),
            }
        }
    }
    let pool = pool.and_then(|pool| pool::read(pool, "host", &name, &[], None));
    Some(VirtualHost {
        name,
        host_names,
        host_ports,
        pool,
        tls: node.child("ssl").and_then(tls::server),
        default_host_fallback: false,
        access_log: None,
    })
}

fn host_name(value: &Value<'_>) -> Option<(String, Option<u16>)> {
    let (host, port) = address::parse_host_and_port(&value.text).or_else(|| {
        value.refuse(
            "is not a host name or an IP address",
            "write it with no scheme, path or wildcard, and an international name as `xn--...`",
        )
    })?;
    let host = match host.parse::<Ipv6Addr>() {
        Ok(address) => format!("[{address}]"),
        Err(_) => host.trim_end_matches('.').to_owned(),
    };
    Some((host, port))
}
