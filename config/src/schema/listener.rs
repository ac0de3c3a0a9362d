//! `<listeners>`. Some serve other engines, so one is read only when a web connection names it.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::{address, tls};
use crate::diagnostic::shorten;
use crate::read::{Node, Purpose, Unique, Unknown, Value, choose_from};
use crate::{Listener, Network};

/// The default in both schemas of JEUS.
const DEFAULT_PORT: u16 = 9736;
pub(super) const SETTINGS: &[&str] =
    &["name", "listen-address", "listen-port", "keep-alive-timeout", "backlog", "ssl"];

#[derive(Default)]
pub(super) struct Listeners<'a> {
    /// Each listener, and whether a connection has taken it.
    by_name: BTreeMap<String, (Node<'a>, bool)>,
    references: Unique,
    /// For each port, the addresses that are bound and the listeners that bind them.
    ports: HashMap<u16, BTreeMap<IpAddr, String>>,
}

impl<'a> Listeners<'a> {
    pub(super) fn read(server: Node<'a>) -> Self {
        let mut listeners = Self::default();
        let Some(list) = server.child("listeners") else { return listeners };
        list.check_children(&["listener"], Unknown::Skip);
        let mut names = Unique::default();
        for node in list.all("listener") {
            let Some(value) = node.require("name", "web") else { continue };
            let name = value.name().filter(|it| names.claim_name(it, value.node, "listener name"));
            listeners.by_name.extend(name.map(|name| (name, (node, false))));
        }
        listeners
    }

    /// Gives `connection` the listener that it names.
    pub(super) fn take(&mut self, connection: Node<'_>) -> Option<Listener> {
        let reference = connection.require("server-listener-ref", "web")?;
        let what = format!("the listener `{}`", reference.shown);
        let fix = "give each web connection a listener of its own";
        if !self.references.claim(&reference.text, reference.node, &what, fix)
            || connection.reader.purpose.get() == Purpose::CheckFragment
        {
            return None;
        }
        let Some((node, taken)) = self.by_name.get_mut(&reference.text) else {
            let fix = choose_from(&reference.text, self.by_name.keys().map(String::as_str));
            return reference.refuse("is not defined in <listeners>", fix);
        };
        *taken = true;
        let node = *node;
        let balancers = connection.list("proxy-protocol-from");
        let listener =
            read(node, reference.text, balancers.iter().flat_map(address::peers).collect())?;
        self.claim_address(node, &listener);
        Some(listener)
    }

    pub(super) fn report_unused(&self) {
        for (name, (node, _)) in self.by_name.iter().filter(|(_, (_, taken))| !taken) {
            let cause = format!("listener `{name}` is not bound, as no web connection names it");
            node.note(cause, "name it in a <server-listener-ref> if it should serve requests");
        }
    }

    fn claim_address(&mut self, node: Node<'_>, listener: &Listener) {
        let (ip, port) = (listener.address.ip(), listener.address.port());
        if port == 0 {
            return;
        }
        let bound = self.ports.entry(port).or_default();
        let everywhere = IpAddr::from(Ipv4Addr::UNSPECIFIED);
        // IPv4 addresses sort first. Whether `::` also covers them depends on the machine.
        let conflicting = match ip {
            IpAddr::V4(_) if ip == everywhere => bound.iter().next().filter(|it| it.0.is_ipv4()),
            IpAddr::V4(_) => bound.get_key_value(&ip).or(bound.get_key_value(&everywhere)),
            IpAddr::V6(_) => bound.get_key_value(&ip),
        };
        if let Some((_, conflicting)) = conflicting {
            let name = shorten(&listener.name);
            let cause = format!("listeners `{conflicting}` and `{name}` both bind port {port}");
            node.all("listen-port").next().unwrap_or(node).error(cause, "change one of the ports");
        }
        bound.insert(ip, listener.name.clone());
    }
}

fn read(node: Node<'_>, name: String, proxy_protocol_from: Vec<Network>) -> Option<Listener> {
    node.check_children(SETTINGS, Unknown::Warn);
    let ip = match node.child("listen-address") {
        Some(address) => address.value().and_then(|it| address::listen_address(&it)),
        None => Some(Ipv4Addr::UNSPECIFIED.into()),
    };
    let port = match node.child("listen-port") {
        Some(port) => port.value().and_then(|it| it.integer(0..=65535)),
        None => Some(DEFAULT_PORT),
    };
    let keep_alive_timeout = node.get("keep-alive-timeout").and_then(Value::warn_if_off);
    let keep_alive_timeout = keep_alive_timeout.and_then(|it| it.millis(1));
    let backlog = node.get("backlog").and_then(|it| it.integer(1..=i32::MAX.into()));
    let tls = node.child("ssl").and_then(tls::server);
    let address = SocketAddr::new(ip?, port?);
    Some(Listener {
        name,
        address,
        keep_alive_timeout,
        backlog,
        tls,
        redirect_to_https: None,
        proxy_protocol_from,
    })
}
