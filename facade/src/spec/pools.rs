//! The one walk over a server's pools.

use std::collections::BTreeSet;

use cofferdam_router::Group;

use super::{HostSpec, ListenerSpec, ServerSpec, Workers};
use crate::error::ServerError;

/// A pool, and where it stands in the server.
#[cfg_attr(not(feature = "admin"), allow(dead_code))]
pub(crate) struct PoolSpec<'a> {
    pub(crate) id: String,
    pub(crate) workers: &'a Workers,
    /// `connection`, `host`, `base` or `service-group`.
    pub(crate) level: &'static str,
    pub(crate) host: Option<&'a str>,
    pub(crate) application: Option<&'a str>,
    /// Empty unless it is a service group.
    pub(crate) uris: &'a [String],
    pub(crate) group: Option<&'a Group>,
}

impl<'a> PoolSpec<'a> {
    fn new(id: String, level: &'static str, workers: &'a Workers) -> Self {
        Self { id, workers, level, host: None, application: None, uris: &[], group: None }
    }
}

impl ServerSpec {
    /// Returns every pool, from the outermost level in.
    pub(crate) fn pools(&self) -> impl Iterator<Item = PoolSpec<'_>> {
        let connections = self
            .connections
            .iter()
            .map(|it| PoolSpec::new(it.pool_id(), "connection", &it.workers));
        let hosts = self.hosts.iter().filter_map(|host| {
            let pool = PoolSpec::new(host.pool_id(), "host", host.workers.as_ref()?);
            Some(PoolSpec { host: Some(&host.name), ..pool })
        });
        let contexts = self.apps.iter().flat_map(|app| {
            app.pools.iter().map(|pool| PoolSpec {
                id: app.pool_id(&pool.name),
                workers: &pool.workers,
                level: if pool.group.is_some() { "service-group" } else { "base" },
                host: app.host.as_deref(),
                application: Some(&app.id),
                uris: pool.uris(),
                group: pool.group.as_ref(),
            })
        });
        connections.chain(hosts).chain(contexts)
    }

    /// Returns the ids of the pools that a request over `listener` can be routed to.
    pub(crate) fn pools_behind(&self, listener: &ListenerSpec) -> BTreeSet<String> {
        if listener.is_pinned() {
            return BTreeSet::from([listener.pool_id()]);
        }
        let mut ids = BTreeSet::new();
        for app in &self.apps {
            ids.extend(app.pools.iter().map(|pool| app.pool_id(&pool.name)));
            if app.pools.iter().all(|pool| pool.group.is_some()) {
                let host = self.hosts.iter().find(|host| Some(&host.name) == app.host.as_ref());
                let host = host.filter(|host| host.workers.is_some());
                ids.insert(host.map_or_else(|| listener.pool_id(), HostSpec::pool_id));
            }
        }
        ids
    }

    pub(crate) fn pool_mut(&mut self, id: &str) -> Result<&mut Workers, ServerError> {
        if let Some(connection) = self.connections.iter_mut().find(|it| it.pool_id() == id) {
            return Ok(&mut connection.workers);
        }
        let host = self.hosts.iter_mut().find(|it| it.pool_id() == id);
        if let Some(workers) = host.and_then(|host| host.workers.as_mut()) {
            return Ok(workers);
        }
        for app in &mut self.apps {
            if let Some(index) = app.pools.iter().position(|pool| app.pool_id(&pool.name) == id) {
                return Ok(&mut app.pools[index].workers);
            }
        }
        Err(ServerError::unknown("pool", id))
    }
}
