//! What a server is to be. Builders and files make a plan, and the engine makes it so.

mod app;
mod builder;
mod difference;
mod explain;
mod host;
mod listener;
mod workers;

#[cfg(feature = "ajp")]
mod ajp;

#[cfg(feature = "reverse")]
mod connector;
#[cfg(feature = "reverse")]
mod dialing;

use std::collections::HashSet;

#[cfg(feature = "ajp")]
pub use ajp::Ajp13;
pub use app::{App, Mount};
pub use builder::ServerBuilder;
pub(crate) use builder::Settings;
use cofferdam_router::{BlockedPatterns, Context, Router, VirtualHost};
#[cfg(feature = "reverse")]
pub use connector::Connector;
pub use explain::Explanation;
pub use host::Host;
pub use listener::Listener;
pub(crate) use listener::{ConnectionPlan, Link, PortPlan};
pub use workers::Workers;

use crate::ServerError;
use crate::runtime::SharedSink;

/// All that can change while a server runs.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(crate) connections: Vec<ConnectionPlan>,
    pub(crate) hosts: Vec<Host>,
    pub(crate) apps: Vec<App>,
    pub(crate) blocked: BlockedPatterns,
    pub(crate) buffer_budget: Option<usize>,
    pub(crate) io_threads: Option<usize>,
    /// The sinks that files configure, which a reload replaces.
    pub(crate) mail: Option<SharedSink>,
    pub(crate) webhook: Option<SharedSink>,
    /// What the files said when they were last read.
    #[cfg(feature = "xml")]
    pub(crate) files: Option<std::sync::Arc<cofferdam_config::Server>>,
}

impl Plan {
    /// Returns each pool with its id, from the outermost level in.
    pub(crate) fn pools(&self) -> impl Iterator<Item = (String, &Workers)> {
        let connections = self.connections.iter().map(|it| (it.pool_id(), &it.workers));
        let hosts = self.hosts.iter().filter_map(|it| Some((it.pool_id(), it.workers.as_ref()?)));
        let contexts = self
            .apps
            .iter()
            .flat_map(|app| app.pools.iter().map(|it| (app.pool_id(&it.name), &it.workers)));
        connections.chain(hosts).chain(contexts)
    }

    pub(crate) fn pool_mut(&mut self, id: &str) -> Result<&mut Workers, ServerError> {
        let position = self
            .pools()
            .position(|(known, _)| known == id)
            .ok_or_else(|| ServerError::unknown("pool", id))?;
        let connections = self.connections.iter_mut().map(|it| &mut it.workers);
        let hosts = self.hosts.iter_mut().filter_map(|it| it.workers.as_mut());
        let contexts =
            self.apps.iter_mut().flat_map(|app| &mut app.pools).map(|it| &mut it.workers);
        Ok(connections
            .chain(hosts)
            .chain(contexts)
            .nth(position)
            .expect("both list the pools in one order"))
    }

    /// Finds every mistake that can be found without touching the system.
    pub(crate) fn check(&self) -> Result<(), ServerError> {
        unique("connection", self.connections.iter().map(|it| it.name.clone()))?;
        unique("application", self.apps.iter().map(|it| it.id.clone()))?;
        unique("pool", self.pools().map(|(id, _)| id))?;
        for (id, workers) in self.pools() {
            workers.check().map_err(|cause| ServerError::part("pool", &id, cause))?;
        }
        self.connections.iter().try_for_each(ConnectionPlan::check)?;
        self.apps.iter().try_for_each(App::check)?;
        self.router(|_| (), |_| (), |_, _| ()).map(drop)
    }

    /// Builds the router, asking for what stands for each pool id, application and mount in it.
    pub(crate) fn router<P, C, H>(
        &self,
        pool: impl Fn(String) -> P,
        context: impl Fn(usize) -> C,
        mount: impl Fn(usize, usize) -> H,
    ) -> Result<Router<P, C, H>, ServerError> {
        let mut router = Router::builder();
        for host in &self.hosts {
            let named =
                host.host_names.iter().fold(VirtualHost::new(&host.name), VirtualHost::host_name);
            router = router.host(if host.workers.is_some() {
                named.pool(pool(host.pool_id()))
            } else {
                named
            });
        }
        for (index, app) in self.apps.iter().enumerate() {
            let mut entry = app
                .host
                .iter()
                .fold(Context::new(&app.context_path, context(index)), Context::host);
            for level in &app.pools {
                let pool = pool(app.pool_id(&level.name));
                entry = match &level.uris {
                    Some(uris) => entry.group(uris, pool),
                    None => entry.base(pool),
                };
            }
            for (position, it) in app.mounts.iter().enumerate().filter(|(_, it)| !it.is_fallback())
            {
                entry = entry.handler(&it.uris, mount(index, position));
            }
            router = router.context(entry);
        }
        router.build().map_err(ServerError::server)
    }
}

fn unique(kind: &str, mut names: impl Iterator<Item = String>) -> Result<(), ServerError> {
    let mut seen = HashSet::new();
    names.try_for_each(|name| match seen.replace(name.clone()) {
        Some(_) => Err(ServerError::part(kind, &name, "the name is taken")),
        None if name.is_empty() || name.contains(char::is_control) => {
            Err(ServerError::part(kind, &name, "a name cannot be empty or hold control characters"))
        }
        None => Ok(()),
    })
}
