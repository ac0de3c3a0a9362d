//! The routing table, and the walk from host to context to service group and handler.

use std::collections::{BTreeMap, HashMap};

use crate::group::{GroupTable, NoHead};
use crate::prefix::PrefixMap;
use crate::{CanonicalPath, Connection, RequestHead, Route, RouterBuilder};

/// A routing table over pools `P`, context data `C` and handlers `H`.
///
/// It never changes. For a live change, build another and swap it in.
#[derive(Clone, Debug)]
pub struct Router<P, C, H> {
    pub(crate) default_host: HostTable<P, C, H>,
    pub(crate) virtual_hosts: Vec<HostTable<P, C, H>>,
    /// From a canonical host name to an index in `virtual_hosts`.
    pub(crate) host_names: HashMap<String, usize>,
    pub(crate) host_ports: HostPorts,
}

/// From a canonical host name and a port to an index in `virtual_hosts`.
pub(crate) type HostPorts = HashMap<String, BTreeMap<u16, usize>>;

#[derive(Clone, Debug)]
pub(crate) struct HostTable<P, C, H> {
    pub(crate) name: Option<String>,
    pub(crate) pool: Option<P>,
    /// Whether a path that no context claims is routed on the default host.
    pub(crate) falls_back: bool,
    pub(crate) contexts: PrefixMap<Box<ContextTable<P, C, H>>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ContextTable<P, C, H> {
    pub(crate) data: C,
    pub(crate) base: Option<P>,
    pub(crate) groups: GroupTable<P>,
    pub(crate) handlers: HandlerTable<H>,
}

/// Handlers that each stand behind any number of prefixes.
#[derive(Clone, Debug)]
pub(crate) struct HandlerTable<H> {
    pub(crate) handlers: Vec<H>,
    /// From a prefix to an index in `handlers`.
    pub(crate) prefixes: PrefixMap<usize>,
}

impl<P, C, H> Router<P, C, H> {
    /// Starts a table with only the default host, and no context.
    pub fn builder() -> RouterBuilder<P, C, H> {
        RouterBuilder::default()
    }

    /// Routes a request, without allocating. `None` means that no context claims it: a 404.
    ///
    /// `host` comes from [`canonical_host`](crate::canonical_host). If no virtual host has it,
    /// the request is on the default host. A virtual host's contexts are reached only through it.
    ///
    /// No [`Group`](crate::Group) with a condition matches. For those, use [`resolve`](Self::resolve).
    pub fn route<'r>(
        &'r self,
        connection: Connection<'r, P>,
        host: &str,
        path: &CanonicalPath<'_>,
    ) -> Option<Route<'r, P, C, H>> {
        self.find(connection, self.host_table(host, None), path, &NoHead)
    }

    pub(crate) fn host_table(&self, host: &str, port: Option<u16>) -> &HostTable<P, C, H> {
        let on_port = self.host_ports.get(host).and_then(|ports| match port {
            Some(port) => ports.get(&port),
            None => ports.get(&80).or(ports.get(&443)),
        });
        let index = on_port.or_else(|| self.host_names.get(host));
        index.map_or(&self.default_host, |&index| &self.virtual_hosts[index])
    }

    pub(crate) fn find<'r>(
        &'r self,
        connection: Connection<'r, P>,
        host: &'r HostTable<P, C, H>,
        path: &CanonicalPath<'_>,
        head: &impl RequestHead,
    ) -> Option<Route<'r, P, C, H>> {
        let Some(context) = host.contexts.longest_match(path.as_str()) else {
            let fall_back = || self.find(connection, &self.default_host, path, head);
            return host.falls_back.then(fall_back).flatten();
        };
        let path = &path.as_str()[context.matched_len()..];
        let group = context.value.groups.find(path, head);
        let handler = context.value.handlers.prefixes.longest_match(path);
        Some(Route { connection, host, context, group, handler })
    }
}
