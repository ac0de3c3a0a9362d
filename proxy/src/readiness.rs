//! Whether a server that only proxies has any upstream left to serve with.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use cofferdam_engine::spec::{AppSpec, ServerSpec};
use parking_lot::Mutex;

use crate::balance::backend::Backend;
use crate::registry::Proxies;
use crate::spec::ProxySpec;

/// For all upstreams together. Kubernetes gives a probe one second.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(800);

/// The upstreams of every proxy that runs.
#[derive(Default)]
pub(crate) struct Backends(Mutex<Vec<Weak<Backend>>>);

impl Backends {
    pub(crate) fn add(&self, backends: &[Arc<Backend>]) {
        let mut all = self.0.lock();
        all.retain(|backend| backend.strong_count() > 0);
        all.extend(backends.iter().map(Arc::downgrade));
    }
}

impl Proxies {
    /// Returns true if every application of `spec` is a proxy, and none of their upstreams works.
    ///
    /// It connects to those that have no request, because a server that is not ready gets no
    /// traffic to show that they are back. It must run on a selector.
    pub async fn have_lost_every_upstream(&self, spec: &ServerSpec) -> bool {
        if spec.apps.is_empty() || !spec.apps.iter().all(is_proxied) {
            return false;
        }
        let mut backends: Vec<_> =
            self.backends.0.lock().iter().filter_map(Weak::upgrade).collect();
        backends.retain(|backend| !backend.fails_checks.load(Relaxed));
        backends.sort_by_key(|backend| backend.state.is_unreachable.load(Relaxed));
        for backend in &backends {
            let state = &backend.state;
            if state.outstanding() > 0 && !state.is_unreachable.load(Relaxed) {
                return false;
            }
            let limit = CONNECT_TIMEOUT.div_f64(backends.len() as f64);
            let is_reachable = backend.endpoint.connect(limit).await.is_ok();
            state.is_unreachable.store(!is_reachable, Relaxed);
            if is_reachable {
                return false;
            }
        }
        true
    }
}

fn is_proxied(app: &AppSpec) -> bool {
    let proxies = app.mounts.iter().filter(|it| it.handler.settings::<ProxySpec>().is_some());
    proxies.flat_map(|mount| &mount.uris).any(|uri| uri.trim_end_matches(['/', '*']).is_empty())
}
