//! The routing table, and the walk from host to context to service group and handler.

use std::collections::HashMap;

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
}

#[derive(Clone, Debug)]
pub(crate) struct HostTable<P, C, H> {
    pub(crate) name: Option<String>,
    pub(crate) pool: Option<P>,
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
    /// the request is on the default host. One host's contexts are never reached through another.
    ///
    /// No [`Group`](crate::Group) with a condition matches. For those, use [`resolve`](Self::resolve).
    pub fn route<'r>(
        &'r self,
        connection: Connection<'r, P>,
        host: &str,
        path: &CanonicalPath<'_>,
    ) -> Option<Route<'r, P, C, H>> {
        self.find(connection, host, path, &NoHead)
    }

    pub(crate) fn find<'r>(
        &'r self,
        connection: Connection<'r, P>,
        host: &str,
        path: &CanonicalPath<'_>,
        head: &impl RequestHead,
    ) -> Option<Route<'r, P, C, H>> {
        let host =
            self.host_names.get(host).map_or(&self.default_host, |&i| &self.virtual_hosts[i]);
        let context = host.contexts.longest_match(path.as_str())?;
        let path = &path.as_str()[context.matched_len()..];
        let group = context.value.groups.find(path, head);
        let handler = context.value.handlers.prefixes.longest_match(path);
        Some(Route { connection, host, context, group, handler })
    }
}
