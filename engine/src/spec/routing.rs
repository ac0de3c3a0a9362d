//! Builds the routing table that a spec describes.

use cofferdam_router::{BuildError, Context, Router, VirtualHost};

use super::ServerSpec;

impl ServerSpec {
    /// Builds a router. The closures supply the value for a pool's id, for an application's index,
    /// and for the indexes of an application and one of its mounts.
    pub(crate) fn router<P, C, H>(
        &self,
        pool: impl Fn(String) -> P,
        context: impl Fn(usize) -> C,
        mount: impl Fn(usize, usize) -> H,
    ) -> Result<Router<P, C, H>, BuildError> {
        let mut router = Router::builder();
        for host in &self.hosts {
            let mut entry = VirtualHost::new(&host.name)
                .match_ports(host.matches_ports)
                .default_host_fallback(host.default_host_fallback);
            for name in &host.host_names {
                entry = entry.host_name(name);
            }
            if host.workers.is_some() {
                entry = entry.pool(pool(host.pool_id()));
            }
            router = router.host(entry);
        }
        for (app_index, app) in self.apps.iter().enumerate() {
            let mut entry = Context::new(&app.context_path, context(app_index));
            if let Some(host) = &app.host {
                entry = entry.host(host);
            }
            for level in &app.pools {
                let pool = pool(app.pool_id(&level.name));
                entry = match &level.group {
                    Some(group) => entry.service_group(group.clone(), pool),
                    None => entry.base(pool),
                };
            }
            for (mount_index, mounted) in app.mounts.iter().enumerate() {
                if !mounted.is_fallback() {
                    entry = entry.handler(&mounted.uris, mount(app_index, mount_index));
                }
            }
            router = router.context(entry);
        }
        router.build()
    }
}
