//! The changes that are undone by setting what was there before.

use cofferdam_engine::ServerError;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_proxy::Proxies;

#[derive(Clone, PartialEq)]
pub(crate) enum Setting {
    Drain {
        upstream: String,
        draining: bool,
    },
    /// What is `None` stays as it is.
    Size {
        pool: String,
        min: Option<usize>,
        max: Option<usize>,
        max_queue: Option<Option<usize>>,
    },
    Observe {
        pools: Vec<String>,
        observe: bool,
    },
}

impl Setting {
    /// With no `pool`, it is for each one that has fences.
    pub(crate) fn observe(
        pool: Option<&str>,
        observe: bool,
        engine: &Engine,
    ) -> Result<Self, ServerError> {
        let running = engine.running.load();
        let fenced = running.spec.pools().filter(|it| it.workers.auto_fence);
        let chosen: Vec<_> = fenced.filter(|it| pool.is_none_or(|id| id == it.id)).collect();
        if chosen.is_empty() {
            let name = pool.map(|id| format!(" `{}`", id.escape_debug())).unwrap_or_default();
            return Err(ServerError::Unknown(format!("pool{name} with auto-fence")));
        }
        let others = chosen.into_iter().filter(|it| it.workers.observe != observe);
        Ok(Self::Observe { pools: others.map(|it| it.id).collect(), observe })
    }

    /// Returns what it has replaced, unless that was the same.
    pub(crate) fn apply(self, engine: &Engine) -> Result<Option<Self>, ServerError> {
        let previous = match self.clone() {
            Self::Drain { upstream, draining } => {
                let before = Proxies::of(&engine.shared).set_draining(&upstream, draining);
                let draining = before.ok_or_else(|| ServerError::unknown("upstream", &upstream))?;
                Self::Drain { upstream, draining }
            }
            Self::Size { pool, min, max, max_queue } => {
                let (old_min, old_max, old_queue) = size_of_pool(&pool, engine)?;
                engine.resize(&pool, min.unwrap_or(old_min)..=max.unwrap_or(old_max), max_queue)?;
                let (min, max) = (min.and(Some(old_min)), max.and(Some(old_max)));
                Self::Size { pool, min, max, max_queue: max_queue.and(Some(old_queue)) }
            }
            Self::Observe { pools, .. } if pools.is_empty() => return Ok(None),
            Self::Observe { pools, observe } => {
                engine.observe(&pools, observe)?;
                Self::Observe { pools, observe: !observe }
            }
        };
        Ok(Some(previous).filter(|previous| *previous != self))
    }
}

/// Returns its min, its max and its max-queue.
fn size_of_pool(id: &str, engine: &Engine) -> Result<(usize, usize, Option<usize>), ServerError> {
    if let Some(pool) = engine.registered.iter().find(|it| it.id == id) {
        let snapshot = pool.snapshot();
        return Ok((snapshot.min, snapshot.max, snapshot.max_queue));
    }
    let running = engine.running.load();
    let pool = running.spec.pools().find(|it| it.id == id);
    let workers = pool.ok_or_else(|| ServerError::unknown("pool", id))?.workers;
    Ok((*workers.size.start(), *workers.size.end(), workers.max_queue))
}

/// Says so if draining the upstream would leave a pool with none that is up.
pub(crate) fn drain_warning(address: &str, engine: &Engine) -> Result<Option<String>, ServerError> {
    let proxies = Proxies::of(&engine.shared);
    let upstream =
        proxies.view(address).ok_or_else(|| ServerError::unknown("upstream", address))?;
    let mut others = proxies.views();
    others.retain(|it| it.state == "up" && it.address != upstream.address);
    let mut pools = upstream.pools;
    pools.retain(|pool| !others.iter().any(|it| it.pools.contains(pool)));
    Ok((!pools.is_empty()).then(|| {
        let (pools, address) = (pools.join(", "), upstream.address);
        format!("No other upstream of {pools} is up. While {address} drains, new clients are not served.")
    }))
}
