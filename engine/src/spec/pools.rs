//! The one walk over a server's pools.

use std::collections::BTreeSet;

use cofferdam_router::Group;

use super::{AppSpec, HostSpec, ListenerSpec, MountSpec, ServerSpec, Workers};
use crate::error::ServerError;

/// A pool, and where it stands in the server.
pub struct PoolSpec<'a> {
    pub id: String,
    pub workers: &'a Workers,
    /// `connection`, `host`, `base` or `service-group`.
    pub level: &'static str,
    pub host: Option<&'a str>,
    pub application: Option<&'a str>,
    /// Empty unless it is a service group.
    pub uris: &'a [String],
    pub group: Option<&'a Group>,
}

impl<'a> PoolSpec<'a> {
    fn new(id: String, level: &'static str, workers: &'a Workers) -> Self {
        Self { id, workers, level, host: None, application: None, uris: &[], group: None }
    }
}

impl ServerSpec {
    /// Returns every pool, from the outermost level in.
    pub fn pools(&self) -> impl Iterator<Item = PoolSpec<'_>> {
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

impl ServerSpec {
    /// Returns the ids of the pools that can run a request of `mount`.
    pub fn pools_of(&self, mount: &MountSpec, app: &AppSpec) -> Vec<String> {
        let serves = |uri: &str| {
            let all = app.mounts.iter().flat_map(|it| it.uris.iter().map(move |uri| (uri, it)));
            let covering = all.filter(|(prefix, it)| !it.is_fallback() && covers(prefix, uri));
            covering.max_by_key(|it| it.0.len()).is_some_and(|it| std::ptr::eq(it.1, mount))
        };
        let overlaps = |uri: &String| serves(uri) || mount.uris.iter().any(|own| covers(uri, own));
        let groups = app.pools.iter().filter(|pool| pool.uris().iter().any(overlaps));
        let mut ids: Vec<_> = groups.map(|pool| app.pool_id(&pool.name)).collect();
        let groups = || app.pools.iter().filter_map(|pool| pool.group.as_ref());
        let group_uris = || groups().filter(|it| !it.has_conditions()).flat_map(|it| it.uris());
        if mount.uris.iter().all(|own| group_uris().any(|uri| covers(uri, own))) {
            return ids;
        }
        let host = self.hosts.iter().find(|host| Some(&host.name) == app.host.as_ref());
        if let Some(base) = app.pools.iter().find(|pool| pool.group.is_none()) {
            ids.push(app.pool_id(&base.name));
        } else if let Some(host) = host.filter(|host| host.workers.is_some()) {
            ids.push(host.pool_id());
        } else {
            // The upstream would keep one of its workers for a pool that never uses it.
            let serving = self.connections.iter().filter(|it| !it.only_redirects());
            ids.extend(serving.map(|connection| connection.pool_id()));
        }
        ids
    }
}

fn covers(prefix: &str, uri: &str) -> bool {
    let rest = uri.strip_prefix(prefix.trim_end_matches(['/', '*']));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
