//! What all the proxies of one server share: the upstreams and the spool's folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use cofferdam_engine::ServerError;
use cofferdam_engine::bulkhead::Fences;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_engine::lifecycle::{Change, Commit, Extension};
use cofferdam_engine::request::Shared;
use cofferdam_engine::spec::{ServerSpec, Workers};
use cofferdam_monitor::journal::UpstreamReading;
use parking_lot::Mutex;

use crate::balance::changes;
use crate::balance::upstream::{Limits, UpstreamState};
use crate::readiness::Backends;
use crate::spec::{ProxySpec, proxies};
use crate::spool::{self, SpoolFolder};

const DEFAULT_SPOOL_LIMIT: u64 = 2 << 30;

/// The upstreams of a server.
pub struct Proxies {
    pub(crate) spool_folder: SpoolFolder,
    pub(crate) backends: Backends,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    /// An upstream that was removed stays here until its last request has ended.
    by_name: BTreeMap<String, Weak<UpstreamState>>,
    /// What the running spec says.
    planned: Vec<Usage>,
}

/// One handler's use of one upstream, from one pool.
struct Usage {
    upstream: Arc<UpstreamState>,
    workers: Option<usize>,
    pool: Option<String>,
    auto_fence: bool,
    observe: bool,
    /// Whether the pool has places for other upstreams too, or more than this one has workers.
    is_unmatched: bool,
}

impl Default for Proxies {
    fn default() -> Self {
        let spool_folder = SpoolFolder::new(std::env::temp_dir(), DEFAULT_SPOOL_LIMIT);
        Self { spool_folder, backends: Backends::default(), registry: Mutex::default() }
    }
}

impl Proxies {
    /// Returns those of `server`.
    pub fn of(server: &Shared) -> &Arc<Self> {
        server.proxy_state.get()
    }

    /// Fails if the spool's folder is unusable, and was named or is needed for uploads.
    fn check_spool(spec: &ServerSpec) -> Result<(), String> {
        let mut proxies = proxies(spec).peekable();
        if spec.spool_limit == Some(0) || spec.spool_dir.is_none() && proxies.peek().is_none() {
            return Ok(());
        }
        let folder = spool_dir(spec);
        let Err(cause) = spool::check_folder(&folder) else { return Ok(()) };
        let problem = format!("the spool folder {} cannot be used: {cause}", folder.display());
        if spec.spool_dir.is_some() || proxies.any(|(proxy, ..)| proxy.buffer_uploads) {
            return Err(format!("{problem}; set spool-dir to a folder that can be written"));
        }
        tracing::warn!("{problem}; a slow client will keep its upstream busy");
        Ok(())
    }

    /// Applies `spec`. Call it before requests are routed by that spec.
    fn configure(&self, spec: &ServerSpec, fences: &Arc<Fences>) {
        let limit = spec.spool_limit.unwrap_or(DEFAULT_SPOOL_LIMIT);
        self.spool_folder.configure(spool_dir(spec), limit);
        let settings: BTreeMap<_, _> = spec.pools().map(|it| (it.id, it.workers)).collect();
        let mut registry = self.registry.lock();
        let mut planned = Vec::new();
        for (proxy, app, mount) in proxies(spec) {
            planned.extend(registry.usages(proxy, None));
            for pool in &spec.pools_of(mount, app) {
                planned.extend(registry.usages(proxy, Some((pool, settings[pool]))));
            }
        }
        registry.planned = planned;
        registry.apply(fences);
        changes::announce();
    }

    pub(crate) fn upstream(&self, name: &str) -> Arc<UpstreamState> {
        self.registry.lock().upstream(name)
    }

    /// Returns the upstreams in the order of their names.
    pub(crate) fn upstreams(&self) -> Vec<Arc<UpstreamState>> {
        let registry = self.registry.lock();
        let all = registry.by_name.values().filter_map(Weak::upgrade);
        all.filter(|it| !it.removed.load(Relaxed) || it.outstanding() > 0).collect()
    }
}

/// Keeps a server's [`Proxies`] in step with its spec.
pub struct ProxyExtension;

impl Extension for ProxyExtension {
    #[cfg(feature = "tls")]
    fn dry_run(&self, spec: &ServerSpec, problems: &mut cofferdam_engine::spec::Problems) {
        for (proxy, app, _) in proxies(spec) {
            problems.check("application", &app.id, proxy.load_roots());
        }
    }

    fn own_paths(&self, spec: &ServerSpec) -> Vec<std::path::PathBuf> {
        proxies(spec).filter_map(|(proxy, ..)| Some(proxy.ca_file.as_ref()?.path.clone())).collect()
    }

    fn prepare<'a>(
        &'a self,
        Change { engine, new, .. }: Change<'a>,
    ) -> Result<Commit<'a>, ServerError> {
        Proxies::check_spool(new).map_err(ServerError::server)?;
        Ok(Box::new(|| Proxies::of(&engine.shared).configure(new, &engine.fences)))
    }

    fn upstreams(&self, engine: &Engine) -> Vec<(UpstreamReading, Vec<String>)> {
        let mut upstreams = Proxies::of(&engine.shared).upstreams();
        upstreams.retain(|it| !it.removed.load(Relaxed) && !it.drained.load(Relaxed));
        let read = |upstream: &Arc<UpstreamState>| {
            let (is_down, silence) = (upstream.is_down(), upstream.silence());
            let reading = UpstreamReading { address: upstream.name.to_string(), is_down, silence };
            (reading, upstream.pools_and_waiting_clients().0)
        };
        upstreams.iter().map(read).collect()
    }

    fn mark_frozen(&self, engine: &Engine, frozen: &[String]) {
        for upstream in Proxies::of(&engine.shared).upstreams() {
            upstream.is_frozen.store(frozen.iter().any(|it| **it == *upstream.name), Relaxed);
        }
    }
}

impl Registry {
    fn upstream(&mut self, name: &str) -> Arc<UpstreamState> {
        let default_port = if name.starts_with("https:") { ":443" } else { ":80" };
        let key = name.strip_suffix(default_port).filter(|_| !name.contains("unix:"));
        let known = self.by_name.entry(key.unwrap_or(name).to_owned()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let upstream = Arc::new(UpstreamState::new(name));
            *known = Arc::downgrade(&upstream);
            upstream
        })
    }

    fn usages(&mut self, proxy: &ProxySpec, pool: Option<(&str, &Workers)>) -> Vec<Usage> {
        let usages = proxy.upstreams.iter().map(|upstream| Usage {
            upstream: self.upstream(&upstream.name()),
            workers: upstream.workers,
            pool: pool.map(|(id, _)| id.to_owned()),
            auto_fence: pool.is_some_and(|(_, pool)| pool.auto_fence),
            observe: pool.is_some_and(|(_, pool)| pool.observe),
            is_unmatched: proxy.upstreams.len() > 1
                || pool.is_some_and(|(_, pool)| {
                    upstream.workers.is_some_and(|it| *pool.size.end() > it)
                }),
        });
        usages.collect()
    }

    /// Gives each upstream the smallest `workers` that any handler gives it.
    fn apply(&mut self, fences: &Arc<Fences>) {
        let mut limits = BTreeMap::<&str, Limits>::new();
        for usage in &self.planned {
            let limits = limits.entry(&usage.upstream.name).or_default();
            limits.workers = [limits.workers, usage.workers].into_iter().flatten().min();
            limits.pools.extend(usage.pool.clone());
            limits.has_fenced_pool |= usage.auto_fence;
            limits.has_acting_fences |= usage.auto_fence && !usage.observe;
            limits.is_unmatched |= usage.is_unmatched;
        }
        self.by_name.retain(|_, upstream| {
            let Some(upstream) = upstream.upgrade() else { return false };
            let limits = limits.remove(&*upstream.name);
            upstream.removed.store(limits.is_none(), Relaxed);
            if let Some(limits) = limits {
                upstream.configure(limits);
                fences.add(&upstream);
            }
            true
        });
    }
}

fn spool_dir(spec: &ServerSpec) -> PathBuf {
    spec.spool_dir.clone().unwrap_or_else(std::env::temp_dir)
}
