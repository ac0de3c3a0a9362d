//! The program's own thread pools and tower layers, which the server watches and shows.

#[cfg(feature = "layer")]
mod layer;
mod pool;
mod readings;

use std::ops::RangeInclusive;
use std::sync::Arc;

use cofferdam_monitor::{Policy, Status, Watch, Watchdog, Watched};
use cofferdam_pool::Pool;
use cofferdam_pool::admission::RouteStats;

use super::{Settings, ThreadInfo, run_in_background};
use crate::ServerError;
use crate::bulkhead::Fences;
use crate::error::Cause;

/// What the builder was given.
#[derive(Clone)]
pub struct Registration {
    pub name: String,
    pub part: Part,
    pub policy: Option<Policy>,
}

#[derive(Clone)]
pub enum Part {
    Pool(Pool),
    #[cfg(feature = "layer")]
    Layer(cofferdam_pool::layer::BulkheadLayer),
}

/// What the server needs from a pool or a layer, beyond what the watchdog does.
trait Source: Watched {
    /// Lists the workers. `blocked` has the ids of the tasks that are past their limit.
    fn threads(&self, blocked: &[u64]) -> Vec<ThreadInfo>;

    /// With no `queue` the queue stays as it is, and `Some(None)` lifts its limit.
    fn resize(
        &self,
        size: RangeInclusive<usize>,
        queue: Option<Option<usize>>,
    ) -> Result<(), Cause>;

    fn routes(&self) -> Vec<(Arc<str>, RouteStats)> {
        Vec::new()
    }

    /// Leaves what the watchdog knows at its default, and counts blocked workers as busy.
    fn snapshot(&self) -> crate::lifecycle::PoolSnapshot;

    /// Its counts are totals. Its losses and its lost requests are since the last call.
    fn totals(&self) -> cofferdam_monitor::journal::Reading;
}

pub struct Registered {
    /// Such as `pool/database` or `layer/api`.
    pub id: String,
    /// `pool` or `layer`.
    pub level: &'static str,
    source: Arc<dyn Source>,
    watch: Option<Watch>,
    last_reading: parking_lot::Mutex<readings::LastReading>,
}

impl Registered {
    #[cfg_attr(
        not(feature = "layer"),
        expect(unused_variables, reason = "only layers have fences")
    )]
    pub(super) fn start_all(
        settings: &Settings,
        watchdog: &Watchdog,
        fences: &Arc<Fences>,
    ) -> Result<Vec<Self>, ServerError> {
        let mut all: Vec<Self> = Vec::new();
        for Registration { name, part, policy } in settings.registrations.iter().cloned() {
            let level = if matches!(part, Part::Pool(_)) { "pool" } else { "layer" };
            let id = format!("{level}/{name}");
            if name.is_empty() || name.contains(char::is_control) {
                return Err(ServerError::part(level, &name, "its name must be printable text"));
            }
            if all.iter().any(|other| other.id == id) {
                return Err(ServerError::part(level, &name, "another one has the same name"));
            }
            let source: Arc<dyn Source> = match part {
                Part::Pool(pool) => Arc::new(pool),
                #[cfg(feature = "layer")]
                Part::Layer(layer) => {
                    let layer = Arc::new(layer::WatchedLayer::new(&id, &layer, settings));
                    fences.add(&layer);
                    layer
                }
            };
            all.push(Self {
                watch: policy.map(|policy| watchdog.watch(&id, Arc::clone(&source), policy)),
                id,
                level,
                source,
                last_reading: Default::default(),
            });
        }
        Ok(all)
    }

    pub fn is_layer(&self) -> bool {
        self.level == "layer"
    }

    pub fn status(&self) -> Status {
        self.watch.as_ref().map(Watch::status).unwrap_or_default()
    }

    pub fn routes(&self) -> Vec<(Arc<str>, RouteStats)> {
        self.source.routes()
    }

    pub fn threads(&self) -> Vec<ThreadInfo> {
        let mut threads = self.source.threads(self.status().blocked_tasks());
        for thread in &mut threads {
            thread.pool.clone_from(&self.id);
            if let Some(request) = &mut thread.request {
                request.id = self.request_id(&request.id);
            }
        }
        threads
    }

    /// A source numbers only its own tasks, so the server adds the source's id.
    fn request_id(&self, number: &str) -> String {
        format!("{}:{number}", self.id)
    }

    /// Returns whether the request is running here.
    pub(super) fn interrupt(&self, request_id: &str) -> bool {
        let mut requests = self.threads().into_iter().filter_map(|thread| thread.request);
        let number = request_id.rsplit(':').next().and_then(|number| number.parse().ok());
        let Some(number) = number.filter(|_| requests.any(|it| it.id == request_id)) else {
            return false;
        };
        // A task's closers are the user's code, which may hang.
        let source = Arc::clone(&self.source);
        run_in_background(move || source.interrupt(number));
        true
    }

    pub(super) fn resize(
        &self,
        size: RangeInclusive<usize>,
        queue: Option<Option<usize>>,
    ) -> Result<(), ServerError> {
        self.source.resize(size, queue).map_err(|cause| ServerError::part("pool", &self.id, cause))
    }
}
