//! One upstream, as one handler sees it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_connector::upstream::Endpoint;
use cofferdam_engine::spec::SelectorSpec;

use super::changes;
use super::probe::ServedHost;
use super::upstream::UpstreamState;
use crate::php::DocumentRoot;
use crate::registry::Proxies;
use crate::spec::ProxySpec;

pub(crate) struct Backend {
    pub(crate) state: Arc<UpstreamState>,
    pub(crate) endpoint: Endpoint,
    pub(crate) root: Option<Arc<DocumentRoot>>,
    /// Names it in a cookie. It is the same on every copy of the server.
    pub(crate) id: String,
    pub(crate) is_backup: bool,
    pub(crate) speaks_http2: bool,
    pub(crate) fails_checks: AtomicBool,
    /// One for all the upstreams of the handler, since a backup has no clients to learn it from.
    pub(crate) served_host: Arc<ServedHost>,
}

impl Backend {
    /// Makes one for each upstream of `spec`. It reads the `ca-file`.
    pub(crate) fn all_of(
        spec: &ProxySpec,
        root: Option<&Arc<DocumentRoot>>,
        proxies: &Proxies,
    ) -> Result<Vec<Arc<Self>>, String> {
        let (endpoints, served_host) = (endpoints(spec)?, Arc::default());
        let backends = spec.upstreams.iter().zip(endpoints).map(|(upstream, endpoint)| {
            let name = upstream.name();
            Arc::new(Self {
                state: proxies.upstream(&name),
                endpoint,
                root: root.cloned(),
                id: format!("{:08x}", crc32fast::hash(name.as_bytes())),
                is_backup: upstream.backup,
                speaks_http2: upstream.http2,
                fails_checks: false.into(),
                served_host: Arc::clone(&served_host),
            })
        });
        Ok(backends.collect())
    }

    pub(crate) fn take_out(&self, cause: &str) {
        if !self.fails_checks.swap(true, Relaxed) {
            self.state.failed_checks.fetch_add(1, Relaxed);
            changes::announce();
            tracing::warn!(
                upstream = &*self.state.name,
                ?cause,
                "an upstream fails its health check"
            );
        }
    }

    pub(crate) fn bring_back(&self) {
        if self.fails_checks.swap(false, Relaxed) {
            self.state.failed_checks.fetch_sub(1, Relaxed);
            changes::announce();
            tracing::info!(
                upstream = &*self.state.name,
                "an upstream passes its health check again"
            );
        }
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        if *self.fails_checks.get_mut() {
            self.state.failed_checks.fetch_sub(1, Relaxed);
        }
    }
}

pub(crate) fn endpoints(spec: &ProxySpec) -> Result<Vec<Endpoint>, String> {
    spec.validate()?;
    #[cfg(feature = "tls")]
    let roots = spec.load_roots()?;
    let endpoints = spec.upstreams.iter().map(|upstream| {
        let endpoint = Endpoint::new(&upstream.address()?).map_err(|error| error.to_string())?;
        let endpoint = if upstream.is_fastcgi() { endpoint.fastcgi() } else { endpoint };
        #[cfg(feature = "http2")]
        let endpoint = if upstream.http2 { endpoint.http2() } else { endpoint };
        #[cfg(feature = "tls")]
        if let Some(roots) = &roots {
            return Ok(endpoint.tls(roots));
        }
        Ok(endpoint)
    });
    endpoints.collect()
}
