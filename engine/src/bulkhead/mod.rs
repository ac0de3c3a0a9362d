//! One pool of a server: its places, its workers, its shares of resources, and its counters.

#[cfg(feature = "compression")]
mod compressors;
mod fences;
mod held;
mod outcomes;
mod refusal;
mod routes;
mod sharded_slab;
mod shares;
mod slot;
mod watch;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use cofferdam_connector::LogThrottle;
use cofferdam_connector::blocking;
use cofferdam_connector::server::Answer;
use cofferdam_monitor::{Status, Watch};
use cofferdam_pool::admission::{self, Admission, Share, Shares};
use cofferdam_pool::{Growth, Pool, Queue, Recorder};
use crossbeam_utils::CachePadded;
pub(crate) use fences::label_key;
pub use fences::{Blamed, Fenced, Fences};
use held::HeldPlaces;
pub use held::PlaceMirror;
pub use held::{HeldPlace, Interrupt, PlaceGuard};
use parking_lot::Mutex;
pub use refusal::Refusal;
pub use routes::PoolRoutes;
pub use shares::{DescriptorLease, PoolShares, ServerShares, inherit};
pub(crate) use slot::TypedSlot;

use crate::error::ServerError;
use crate::spec::{Places, Workers};

/// A pool has `max` places, and a request needs one to be worked on.
///
/// `admission` counts the places, and the thread pool only runs what has been admitted.
pub struct Bulkhead {
    pub pool: Pool,
    pub admission: Admission,
    pub settings: ArcSwap<Workers>,
    capacity: Mutex<Capacity>,
    /// The places of requests that have no thread.
    pub held: HeldPlaces,
    /// A redeployed pool keeps these, so that old and new requests stay within one share.
    pub shares: Arc<PoolShares>,
    routes: ArcSwapOption<PoolRoutes>,
    /// Whether a change has replaced or removed it.
    pub(crate) retired: AtomicBool,
    /// Counts the requests of each client, if there is a `max-per-client`.
    pub(crate) clients: Share,
    /// Requests from routing until their last byte is out.
    pub in_flight: CachePadded<AtomicUsize>,
    pub counters: CachePadded<Counters>,
    pub(crate) outcomes: CachePadded<outcomes::Outcomes>,
    /// How many requests had finished when `stalled_for` last saw that change, and when that was.
    last_progress: Mutex<Option<(u64, Instant)>>,
    watch: Mutex<Option<Watch>>,
    /// Runs interrupts. Their closers are the user's code, which may hang.
    background: Pool,
    #[cfg(feature = "compression")]
    compressors: std::sync::OnceLock<Pool>,
    refusal_log: LogThrottle,
    pub(crate) failure_log: LogThrottle,
    pub upstream_log: LogThrottle,
    pub proxy_state: TypedSlot,
    pub telemetry_state: TypedSlot,
}

/// What the number of places and the length of the queue depend on, beside the settings.
#[derive(Default)]
struct Capacity {
    queue_limit: usize,
    replacements: usize,
    places: Places,
}

#[derive(Default)]
pub struct Counters {
    /// Indexed by [`Refusal`].
    pub refusals: [AtomicU64; Refusal::ALL.len()],
    /// Proxied attempts that failed, and bodies that broke off.
    pub upstream_failures: AtomicU64,
    pub queue_wait: Recorder,
    pub service_time: Recorder,
}

/// A pool's workers and queue at one moment. A place that has no thread counts as a worker.
#[derive(Clone, Copy)]
pub struct Usage {
    pub idle: usize,
    pub active: usize,
    pub queued: usize,
}

impl Bulkhead {
    /// Starts the pool `id`. If it replaces one, it takes over that one's shares and routes.
    pub fn start(
        id: &str,
        workers: &Workers,
        spin: Option<Duration>,
        replaces: Option<&Self>,
        resources: &ServerShares,
    ) -> Result<Self, ServerError> {
        let failed = |cause| ServerError::part("pool", id, cause);
        let mut pool = workers.pool_builder(id).queue(Queue::Unbounded).prestart(true);
        if let Some(spin) = spin {
            pool = pool.spin(spin);
        }
        let pool = pool.on_thread_start(|| blocking::supervise(watch::supervise_wait));
        let background = Pool::builder("interrupt").workers(0..=16).queue(Queue::Unbounded);
        let background = background.growth(Growth::ThreadsFirst).keep_alive(Duration::from_secs(1));
        Ok(Self {
            pool: pool.build().map_err(failed)?,
            admission: Admission::new(admission::Settings::new(*workers.size.end())),
            settings: ArcSwap::from_pointee(workers.clone()),
            capacity: Mutex::default(),
            held: HeldPlaces::new(*workers.size.end()),
            shares: replaces.map_or_else(|| resources.join(), |old| Arc::clone(&old.shares)),
            routes: ArcSwapOption::new(replaces.and_then(Self::routes)),
            retired: AtomicBool::new(false),
            clients: Shares::new(usize::MAX).join(),
            in_flight: CachePadded::default(),
            counters: CachePadded::default(),
            outcomes: CachePadded::default(),
            last_progress: Mutex::default(),
            watch: Mutex::default(),
            background: background.build().map_err(failed)?,
            #[cfg(feature = "compression")]
            compressors: std::sync::OnceLock::new(),
            refusal_log: LogThrottle::new(),
            failure_log: LogThrottle::new(),
            upstream_log: LogThrottle::new(),
            proxy_state: TypedSlot::default(),
            telemetry_state: TypedSlot::default(),
        })
    }

    pub fn id(&self) -> &str {
        self.pool.name()
    }

    /// Applies `workers`, which the spec has validated. A pool with no `max-queue` holds at most
    /// `default_limit` requests, running and queued together.
    pub fn configure(&self, workers: &Workers, places: Places, default_limit: usize) {
        if **self.settings.load() != *workers {
            self.pool.resize(workers.size.clone()).expect("the spec has validated the size");
            self.pool.set_keep_alive(workers.max_idle_time);
            self.settings.store(Arc::new(workers.clone()));
        }
        self.clients.shares().set_client_limit(workers.max_per_client);
        self.held.room.shares().set_limit(*workers.size.end());
        // A ceiling may be far above what ever runs, and must not take the queue's room.
        let running = if places == Places::Unknown { 0 } else { *workers.size.end() };
        let queue_limit = workers.max_queue.unwrap_or(default_limit.saturating_sub(running).max(1));
        self.update_capacity(|it| (it.queue_limit, it.places) = (queue_limit, places));
    }

    fn update_capacity(&self, change: impl FnOnce(&mut Capacity)) {
        let mut capacity = self.capacity.lock();
        change(&mut capacity);
        let workers = self.settings.load();
        let settings = (capacity.places.settings(workers.size.end() + capacity.replacements))
            .queue(capacity.queue_limit)
            .max_wait(workers.max_queue_wait)
            .auto_fence(workers.auto_fence)
            .observe(workers.observe);
        self.admission.configure(settings, Instant::now());
    }

    /// Counts and logs a refusal, and returns its answer. `cause` replaces the usual words.
    pub fn refuse(&self, refusal: Refusal, cause: Option<&str>) -> Answer {
        let cause = cause.unwrap_or(refusal.cause());
        self.counters.refusals[refusal as usize].fetch_add(1, Relaxed);
        if refusal != Refusal::ClientGone
            && !refusal.is_by_rule()
            && let Some(held_back) = self.refusal_log.admit()
        {
            let held_back = (held_back > 0).then_some(held_back);
            tracing::warn!(pool = self.id(), held_back, "refused a request: {cause}");
        }
        refusal.answer(cause)
    }

    pub fn queued(&self) -> usize {
        self.pool.queued() + self.admission.stats().queued
    }

    /// Returns for how long the pool has been seen to finish nothing. Call it while requests wait.
    pub(crate) fn stalled_for(&self, now: Instant) -> Duration {
        let finished = self.counters.service_time.snapshot().count();
        let mut last = self.last_progress.lock();
        last.take_if(|(count, _)| *count != finished);
        now.saturating_duration_since(last.get_or_insert((finished, now)).1)
    }

    pub fn usage(&self) -> Usage {
        let (stats, held) = (self.pool.stats(), self.held.len());
        Usage {
            idle: (stats.workers - stats.active).saturating_sub(held),
            active: stats.active + held,
            queued: self.queued(),
        }
    }

    /// Whether no request is in flight, on a worker, or still at an upstream.
    pub(crate) fn is_unused(&self) -> bool {
        self.in_flight.load(SeqCst) == 0 && self.usage().active == 0
    }

    /// Returns what the watchdog last found, which is nothing if the pool is not watched.
    pub fn status(&self) -> Status {
        self.watch.lock().as_ref().map(Watch::status).unwrap_or_default()
    }

    /// Runs `interrupt` where a closer that hangs holds up no selector and no other pool.
    pub(crate) fn interrupt_in_background(&self, interrupt: impl FnOnce() + Send + 'static) {
        if let Err(rejected) = self.background.execute(interrupt) {
            tracing::warn!(pool = self.id(), %rejected, "cannot interrupt a request");
        }
    }

    /// Answers 503 to the queued requests, and to all that come later.
    pub(crate) fn refuse_queued(&self) {
        self.admission.close();
        self.pool.shutdown();
        drop(self.pool.take_queued());
    }

    /// Ends the workers and the watch of a pool that is no longer used.
    pub fn close(&self) {
        self.refuse_queued();
        let watch = self.watch.lock().take();
        drop(watch);
    }
}
