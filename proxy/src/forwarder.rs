//! A proxy that runs in a server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use cofferdam_connector::reactor::{LocalFuture, now};
use cofferdam_connector::server::Answer;
use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_engine::request::{Exchange, RequestMeta, SelectorHandler, Shared};
use http::HeaderName;
use parking_lot::Mutex;

use crate::balance::backend::Backend;
use crate::balance::health;
use crate::forward::screen::Reason;
use crate::php::DocumentRoot;
use crate::pool::PoolUpstreams;
use crate::registry::Proxies;
use crate::spec::ProxySpec;
use crate::{forward, hook, php};

const HINT_INTERVAL: Duration = Duration::from_secs(3600);

pub(crate) struct Forwarder {
    pub(crate) spec: Arc<ProxySpec>,
    pub(crate) backends: Vec<Arc<Backend>>,
    pub(crate) root: Option<Arc<DocumentRoot>>,
    proxies: Arc<Proxies>,
    has_hook: bool,
    pub(crate) alternatives: BTreeMap<String, Arc<Self>>,
    /// By the pool's address, which the entry's weak reference keeps from being used again.
    pools: ArcSwap<BTreeMap<usize, Arc<PoolUpstreams>>>,
    adding_pool: Mutex<()>,
    /// Indexed by [`Reason`].
    last_hints: [Mutex<Option<Instant>>; 2],
}

impl Forwarder {
    /// Starts the health checks, which end when it is dropped.
    pub(crate) fn start(spec: &ProxySpec, shared: &Shared) -> Result<Self, String> {
        let proxies = Arc::clone(Proxies::of(shared));
        let root = spec.root.as_deref().map(DocumentRoot::new).transpose()?.map(Arc::new);
        let backends = Backend::all_of(spec, root.as_ref(), &proxies)?;
        proxies.backends.add(&backends);
        if let Some(check) = &spec.health_check {
            for backend in &backends {
                let (backend, check) = (Arc::downgrade(backend), check.clone());
                shared.reactor.spawn(move || health::run(backend, check));
            }
        }
        let mut alternatives = BTreeMap::new();
        for (name, spec) in &spec.alternatives {
            alternatives.insert(name.clone(), Arc::new(Self::start(spec, shared)?));
        }
        Ok(Self {
            // The user's handler must not be dropped with a request, on a selector.
            spec: Arc::new(ProxySpec { hook: None, ..spec.clone() }),
            backends,
            root,
            proxies,
            has_hook: spec.hook.is_some(),
            alternatives,
            pools: ArcSwap::default(),
            adding_pool: Mutex::default(),
            last_hints: Default::default(),
        })
    }

    pub(crate) fn pass_on(self: Arc<Self>, exchange: Exchange) -> LocalFuture<Answer> {
        match self.root.clone() {
            Some(root) => Box::pin(php::serve(self, root, exchange)),
            None => forward::serve(&self, exchange),
        }
    }

    pub(crate) fn upstreams_for(&self, bulkhead: &Arc<Bulkhead>) -> Arc<PoolUpstreams> {
        let key = Arc::as_ptr(bulkhead).addr();
        if let Some(known) = self.pools.load().get(&key) {
            return Arc::clone(known);
        }
        let _alone = self.adding_pool.lock();
        let mut pools = BTreeMap::clone(&self.pools.load());
        pools.retain(|_, known| known.bulkhead.strong_count() > 0);
        let new = || PoolUpstreams::new(&self.spec, &self.backends, bulkhead, &self.proxies);
        let upstreams = Arc::clone(pools.entry(key).or_insert_with(new));
        self.pools.store(Arc::new(pools));
        upstreams
    }

    /// A header that is missing shows only as wrong links and failed logins, so say it now and then.
    pub(crate) fn hint_at_dropped(&self, name: &HeaderName, reason: Reason, meta: &RequestMeta) {
        let mut last_hint = self.last_hints[reason as usize].lock();
        if last_hint.is_none_or(|last| now() >= last + HINT_INTERVAL) {
            *last_hint = Some(now());
            let peer = meta.peer.remote.ip().to_canonical();
            let advice = match reason {
                Reason::Untrusted => {
                    "if it is your own proxy, add it to the listener's trusted-proxies"
                }
                Reason::Ambiguous => "if the application needs it, name it in pass-header",
            };
            tracing::warn!("dropped the header {:.64} that {peer} sent; {advice}", name.as_str());
        }
    }
}

impl SelectorHandler for Forwarder {
    fn serve(self: Arc<Self>, exchange: Exchange) -> LocalFuture<Answer> {
        if self.has_hook {
            return Box::pin(hook::run(exchange));
        }
        self.pass_on(exchange)
    }
}
