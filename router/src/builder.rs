//! Hosts and contexts as the user describes them, and their checked way into a table.

use std::collections::HashMap;

use crate::group::GroupTable;
use crate::host::port_of;
use crate::prefix::{PrefixMap, canonical_prefix};
use crate::router::{ContextTable, HandlerTable, HostPorts, HostTable};
use crate::{BuildError, Group, HostError, Router, canonical_host};

/// A named set of host names, with its own contexts and perhaps its own pool.
#[derive(Clone, Debug)]
#[must_use]
pub struct VirtualHost<P> {
    name: String,
    host_names: Vec<String>,
    pool: Option<P>,
    matches_ports: bool,
    falls_back: bool,
}

impl<P> VirtualHost<P> {
    /// A virtual host that contexts refer to as `name`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            host_names: Vec::new(),
            pool: None,
            matches_ports: false,
            falls_back: false,
        }
    }

    /// Adds a host name or address to answer to. Case, port and trailing dot do not matter.
    pub fn host_name(mut self, host_name: impl Into<String>) -> Self {
        self.host_names.push(host_name.into());
        self
    }

    /// Whether a host name that has a port matches only requests for that port. Default: no.
    ///
    /// Such a name wins over one with no port. A request that names no port is for 80 or 443.
    pub fn match_ports(mut self, is_on: bool) -> Self {
        self.matches_ports = is_on;
        self
    }

    /// Whether a path that none of its contexts claims is routed on the default host. Default: no.
    pub fn default_host_fallback(mut self, is_on: bool) -> Self {
        self.falls_back = is_on;
        self
    }

    /// Sets the pool for requests that their context has no pool for.
    pub fn pool(mut self, pool: P) -> Self {
        self.pool = Some(pool);
        self
    }
}

/// An application: a path on a host, with its pools and handlers.
///
/// A URI is relative to the context path and covers every whole segment below it. `/a`, `/a/`
/// and `/a/*` are one prefix. URIs and the context path are read like a request's path.
#[derive(Clone, Debug)]
#[must_use]
pub struct Context<P, C, H> {
    path: String,
    data: C,
    host: Option<String>,
    base: Option<P>,
    groups: Vec<(Group, P)>,
    handlers: Vec<(Vec<String>, H)>,
}

impl<P, C, H> Context<P, C, H> {
    /// A context at `path` on the default host. Its routes give `data` back.
    pub fn new(path: impl Into<String>, data: C) -> Self {
        let path = path.into();
        Self { path, data, host: None, base: None, groups: Vec::new(), handlers: Vec::new() }
    }

    /// Moves the context to the virtual host with this name.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.host = Some(name.into());
        self
    }

    /// Sets the pool for requests that match no service group.
    pub fn base(mut self, pool: P) -> Self {
        self.base = Some(pool);
        self
    }

    /// Adds a service group: a pool for the requests below `uris`, in which braces are literal.
    pub fn group(self, uris: impl IntoIterator<Item: Into<String>>, pool: P) -> Self {
        self.service_group(Group::literal(uris), pool)
    }

    /// Adds a service group that may have parameters and conditions.
    pub fn service_group(mut self, group: Group, pool: P) -> Self {
        self.groups.push((group, pool));
        self
    }

    /// Adds a handler for the requests below `uris`. It plays no part in the choice of a pool.
    pub fn handler(mut self, uris: impl IntoIterator<Item: Into<String>>, handler: H) -> Self {
        self.handlers.push((uris.into_iter().map(Into::into).collect(), handler));
        self
    }

    fn add_to(self, host: &mut HostTable<P, C, H>) -> Result<(), BuildError> {
        let path = canonical_prefix(&self.path)
            .map_err(|cause| BuildError::BadContextPath { context: self.path, cause })?;
        if host.contexts.get(&path).is_some() {
            return Err(BuildError::DuplicateContext { context: path, host: self.host });
        }
        let groups = GroupTable::new(&path, self.groups)?;
        let handlers = index_handlers(&path, self.handlers)?;
        let table = ContextTable { data: self.data, base: self.base, groups, handlers };
        host.contexts.insert(path, Box::new(table));
        Ok(())
    }
}

/// A handler may repeat a prefix of its own.
fn index_handlers<H>(
    context: &str,
    given: Vec<(Vec<String>, H)>,
) -> Result<HandlerTable<H>, BuildError> {
    let mut prefixes = PrefixMap::default();
    let mut handlers = Vec::with_capacity(given.len());
    for (index, (uris, handler)) in given.into_iter().enumerate() {
        for uri in uris {
            let prefix = canonical_prefix(&uri).map_err(|cause| BuildError::BadUri {
                context: context.to_owned(),
                uri,
                cause,
            })?;
            match prefixes.get(&prefix) {
                None => prefixes.insert(prefix, index),
                Some(earlier) if earlier.value == index => {}
                Some(_) => {
                    let context = context.to_owned();
                    return Err(BuildError::DuplicateHandlerPrefix { context, prefix });
                }
            }
        }
        handlers.push(handler);
    }
    Ok(HandlerTable { handlers, prefixes })
}

/// Collects virtual hosts and contexts, in any order, for a [`Router`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RouterBuilder<P, C, H> {
    hosts: Vec<VirtualHost<P>>,
    contexts: Vec<Context<P, C, H>>,
}

impl<P, C, H> Default for RouterBuilder<P, C, H> {
    fn default() -> Self {
        Self { hosts: Vec::new(), contexts: Vec::new() }
    }
}

impl<P, C, H> RouterBuilder<P, C, H> {
    /// Adds a virtual host.
    pub fn host(mut self, host: VirtualHost<P>) -> Self {
        self.hosts.push(host);
        self
    }

    /// Adds a context.
    pub fn context(mut self, context: Context<P, C, H>) -> Self {
        self.contexts.push(context);
        self
    }

    /// Builds the table, in time proportional to its size.
    ///
    /// # Errors
    /// The first name, path or URI that is malformed, unknown or claimed twice.
    pub fn build(self) -> Result<Router<P, C, H>, BuildError> {
        let indexes = index_hosts(&self.hosts)?;
        let (host_names, host_ports) = index_host_names(&self.hosts)?;
        let empty_host = |name, pool, falls_back| HostTable {
            name,
            pool,
            falls_back,
            contexts: PrefixMap::default(),
        };
        let mut default_host = empty_host(None, None, false);
        let mut virtual_hosts: Vec<_> = self
            .hosts
            .into_iter()
            .map(|host| empty_host(Some(host.name), host.pool, host.falls_back))
            .collect();
        for context in self.contexts {
            let host = match &context.host {
                None => &mut default_host,
                Some(name) => match indexes.get(name) {
                    Some(&index) => &mut virtual_hosts[index],
                    None => {
                        let (context, host) = (context.path, name.clone());
                        return Err(BuildError::UnknownHost { context, host });
                    }
                },
            };
            context.add_to(host)?;
        }
        Ok(Router { default_host, virtual_hosts, host_names, host_ports })
    }
}

/// Maps each virtual host's name to its index in `hosts`.
fn index_hosts<P>(hosts: &[VirtualHost<P>]) -> Result<HashMap<String, usize>, BuildError> {
    let mut indexes = HashMap::new();
    for (index, host) in hosts.iter().enumerate() {
        if indexes.insert(host.name.clone(), index).is_some() {
            return Err(BuildError::DuplicateHost { name: host.name.clone() });
        }
    }
    Ok(indexes)
}

/// Maps each canonical host name to the index in `hosts` of the one that answers to it.
fn index_host_names<P>(
    hosts: &[VirtualHost<P>],
) -> Result<(HashMap<String, usize>, HostPorts), BuildError> {
    let (mut indexes, mut by_port) = (HashMap::new(), HostPorts::new());
    for (index, host) in hosts.iter().enumerate() {
        for given in &host.host_names {
            let canonical = match given.as_str() {
                "" => Err(HostError::EmptyLabel),
                given => canonical_host(given),
            };
            let host_name = canonical.map(String::from).map_err(|cause| {
                BuildError::BadHostName { host: host.name.clone(), host_name: given.clone(), cause }
            })?;
            let owner = match port_of(given).filter(|_| host.matches_ports) {
                Some(port) => {
                    *by_port.entry(host_name.clone()).or_default().entry(port).or_insert(index)
                }
                None => *indexes.entry(host_name.clone()).or_insert(index),
            };
            if owner != index {
                let (first, second) = (hosts[owner].name.clone(), host.name.clone());
                return Err(BuildError::DuplicateHostName { host_name, first, second });
            }
        }
    }
    Ok((indexes, by_port))
}
