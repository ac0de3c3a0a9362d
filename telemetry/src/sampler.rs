//! Reads every pool once a second, and keeps the journal of health, incidents and history.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use cofferdam_engine::bulkhead::{Blamed, Bulkhead};
use cofferdam_engine::lifecycle::{Engine, PoolSnapshot, ThreadInfo, threads_of};
use cofferdam_monitor::journal::{Fence, Journal, Reading, RequestSample};
use cofferdam_pool::admission::LabelKind;
use cofferdam_proxy::Proxies;
use parking_lot::{Mutex, MutexGuard};

use crate::{Outcomes, snapshot};

/// How many of a pool's running requests are shown as examples.
const SAMPLES: usize = 3;

/// Reads every pool once a second into a journal.
pub struct Sampler {
    journal: Mutex<Journal>,
    /// Unset until the server has started.
    engine: OnceLock<Weak<Engine>>,
    started: Instant,
    started_since_epoch: Duration,
    /// The thread ends when this is dropped.
    keep_running: Mutex<Option<mpsc::Sender<Infallible>>>,
}

impl Sampler {
    /// It has a thread of its own, so that neither stuck pools nor a slow log holds up the admin.
    pub(crate) fn start() -> io::Result<Arc<Self>> {
        let (keep_running, stopped) = mpsc::channel();
        let sampler = Arc::new(Self {
            journal: Mutex::default(),
            engine: OnceLock::new(),
            started: Instant::now(),
            started_since_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            keep_running: Mutex::new(Some(keep_running)),
        });
        let weak = Arc::downgrade(&sampler);
        thread::Builder::new().name("admin-sampler".into()).spawn(move || {
            let mut pause = Duration::ZERO;
            while let Err(RecvTimeoutError::Timeout) = stopped.recv_timeout(pause)
                && let Some(sampler) = weak.upgrade()
            {
                sampler.sample();
                pause = Duration::from_secs(1) - Duration::new(0, sampler.now().subsec_nanos());
            }
        })?;
        Ok(sampler)
    }

    pub(crate) fn follow(&self, engine: &Arc<Engine>) {
        self.engine.get_or_init(|| Arc::downgrade(engine));
    }

    pub(crate) fn stop(&self) {
        self.keep_running.lock().take();
    }

    /// The time since the Unix epoch. Setting the system's clock does not move it.
    pub fn now(&self) -> Duration {
        self.started_since_epoch + self.started.elapsed()
    }

    /// Returns the pools' health, incidents and history.
    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    fn sample(&self) {
        let Some(engine) = self.engine.get().and_then(Weak::upgrade) else { return };
        let now = self.now();
        let mut down = Proxies::of(&engine.shared).views();
        down.retain(|upstream| upstream.state == "down");
        let blamed = engine.fences.blamed();
        for bulkhead in engine.running.load_full().bulkheads.values() {
            let own = down.iter().filter(|it| it.pools.iter().any(|pool| pool == bulkhead.id()));
            let down_upstreams = own.map(|upstream| upstream.address.clone()).collect();
            let reading = Reading { down_upstreams, ..read(bulkhead, &blamed) };
            let health = self.journal().record(now, bulkhead.id(), &reading);
            *Outcomes::of(bulkhead).health.lock() = health;
        }
        for pool in &engine.registered {
            let reading = with_state(pool.take_counts(), &pool.snapshot(), || pool.threads());
            let health = self.journal().record(now, &pool.id, &reading);
            pool.set_health(health);
        }
        let changed = self.journal().finish_round(now);
        for incident in changed {
            match incident.ended {
                None => tracing::warn!("{incident}"),
                Some(_) => tracing::info!("{incident}"),
            }
        }
    }
}

fn read(bulkhead: &Bulkhead, blamed: &[Blamed]) -> Reading {
    let pool = snapshot(bulkhead);
    let (counts, fence_refusals) = Outcomes::of(bulkhead).take(pool.service_time.count());
    let fenced = blamed.iter().filter(|it| it.blame.fenced && it.pool == bulkhead.id());
    let fences = fenced.map(|Blamed { words, blame, .. }| Fence {
        route: words.clone(),
        is_label: blame.label.kind != LabelKind::Route,
        running: blame.running,
        refused: fence_refusals.get(&blame.label).copied().unwrap_or_default(),
    });
    with_state(Reading { fences: fences.collect(), ..counts }, &pool, || threads_of(bulkhead))
}

/// Adds the pool's state now to its `counts` and fences.
fn with_state(
    counts: Reading,
    pool: &PoolSnapshot,
    threads: impl FnOnce() -> Vec<ThreadInfo>,
) -> Reading {
    let (places, running) = (pool.max + pool.replacements, pool.busy + pool.blocked);
    let is_pressed = running >= places || pool.blocked > 0 || !counts.fences.is_empty();
    let mut reading = Reading {
        places,
        running,
        blocked: pool.blocked,
        queued: pool.queued,
        oldest_requests: if is_pressed { oldest_requests(threads()) } else { Vec::new() },
        ..counts
    };
    forget_vague_routes(&mut reading);
    reading
}

/// A route such as `* /shop/*` stands for all paths that are not learned yet. It says nothing
/// about an incident, unless it is fenced.
fn forget_vague_routes(reading: &mut Reading) {
    let is_fenced = |route: &str| reading.fences.iter().any(|fence| fence.route == route);
    for sample in reading.oldest_requests.iter_mut().chain(&mut reading.lost_requests) {
        sample.route.take_if(|route| route.starts_with('*') && !is_fenced(route));
    }
}

/// If any request is blocked, the others are not suspects.
fn oldest_requests(threads: Vec<ThreadInfo>) -> Vec<RequestSample> {
    let mut requests: Vec<_> = threads.into_iter().filter_map(|it| it.request).collect();
    if requests.iter().any(|request| request.blocked) {
        requests.retain(|request| request.blocked);
    }
    requests.sort_by_key(|request| Reverse(request.age));
    let samples = requests.into_iter().take(SAMPLES).map(|request| RequestSample {
        request: format!("{} {}", request.method, request.url),
        id: request.id,
        route: request.route,
        upstream: request.upstream,
        status: None,
    });
    samples.collect()
}
