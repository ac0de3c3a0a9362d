//! The routing table, and the walk from host to context to service group and handler.

use std::collections::HashMap;

use crate::prefix::PrefixMap;
use crate::{CanonicalPath, Connection, Route, RouterBuilder};

/// A routing table over pools `P`, context data `C` and handlers `H`.
///
/// It never changes. For a live change, build another and swap it in.
#[derive(Clone, Debug)]
pub struct Router<P, C, H> {
    pub(crate) default_host: HostTable<P, C, H>,
    pub(crate) virtual_hosts: Vec<HostTable<P, C, H>>,
    /// From a canonical host name to a place in `virtual_hosts`.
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
    pub(crate) groups: Targets<P>,
    pub(crate) handlers: Targets<H>,
}

/// Values that each stand behind any number of prefixes.
#[derive(Clone, Debug)]
pub(crate) struct Targets<T> {
    pub(crate) values: Vec<T>,
    /// From a prefix to a place in `values`.
    pub(crate) prefixes: PrefixMap<usize>,
}

/// The target with the longest matching prefix.
#[derive(Debug)]
pub(crate) struct Match<'r, T> {
    pub(crate) value: &'r T,
    pub(crate) prefix: &'r str,
    /// Where the prefix ends in the whole path.
    pub(crate) end: usize,
}

impl<T> Targets<T> {
    fn find(&self, path: &str, context_end: usize) -> Option<Match<'_, T>> {
        let entry = self.prefixes.longest_match(&path[context_end..])?;
        let end = context_end + entry.matched_len();
        Some(Match { value: &self.values[entry.value], prefix: &entry.prefix, end })
    }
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
    pub fn route<'r>(
        &'r self,
        connection: Connection<'r, P>,
        host: &str,
        path: &CanonicalPath<'_>,
    ) -> Option<Route<'r, P, C, H>> {
        let host =
            self.host_names.get(host).map_or(&self.default_host, |&i| &self.virtual_hosts[i]);
        let path = path.as_str();
        let context = host.contexts.longest_match(path)?;
        let group = context.value.groups.find(path, context.matched_len());
        let handler = context.value.handlers.find(path, context.matched_len());
        Some(Route { connection, host, context, group, handler })
    }
}
