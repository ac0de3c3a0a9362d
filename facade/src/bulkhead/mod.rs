//! A server's pool: the threads, who may enter, and the watch kept on it.

mod refusal;

use std::any::Any;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use cofferdam_connector::LogThrottle;
use cofferdam_connector::blocking::{self, Abort, WaitingOn};
use cofferdam_connector::server::Answer;
use cofferdam_monitor::{Status, Watch, Watchdog, WatchedPool};
use cofferdam_pool::{Cause, Handle, Pool, task};
use parking_lot::Mutex;

pub(crate) use refusal::{Refusal, retry_soon};

use crate::request::RequestState;
use crate::{ServerError, Workers};

pub(crate) struct Bulkhead {
    pub(crate) pool: Pool,
    pub(crate) settings: ArcSwap<Workers>,
    watch: Mutex<Option<Watch>>,
    /// Indexed by [`Refusal`].
    pub(crate) refusals: [AtomicU64; Refusal::ALL.len()],
    #[cfg(feature = "proxy")]
    pub(crate) upstreams: crate::builtin::proxy::Upstreams,
    #[cfg(feature = "admin")]
    pub(crate) traffic: crate::telemetry::Traffic,
    clients: Mutex<HashMap<IpAddr, usize>>,
    refusal_log: LogThrottle,
}

impl Bulkhead {
    pub(crate) fn start(id: &str, workers: &Workers) -> Result<Self, ServerError> {
        let pool = workers.pool_builder(id).prestart(true).timing(true);
        let pool = pool.on_thread_start(|| blocking::supervise(supervise_wait)).build();
        Ok(Self {
            pool: pool.map_err(|cause| ServerError::part("pool", id, cause))?,
            settings: ArcSwap::from_pointee(workers.clone()),
            watch: Mutex::default(),
            refusals: Default::default(),
            #[cfg(feature = "proxy")]
            upstreams: Default::default(),
            #[cfg(feature = "admin")]
            traffic: Default::default(),
            clients: Mutex::default(),
            refusal_log: LogThrottle::new(),
        })
    }

    pub(crate) fn id(&self) -> &str {
        self.pool.name()
    }

    /// Returns what the watchdog last found, which is nothing if the pool is not watched.
    pub(crate) fn status(&self) -> Status {
        self.watch.lock().as_ref().map(Watch::status).unwrap_or_default()
    }

    /// Takes on `workers`, which the spec has checked.
    pub(crate) fn follow(&self, workers: &Workers, watchdog: &Watchdog) {
        if **self.settings.load() != *workers {
            self.pool.resize(workers.size.clone()).expect("the spec has checked the size");
            self.pool.set_queue(workers.pool_queue());
            self.pool.set_keep_alive(workers.max_idle_time);
            self.settings.store(Arc::new(workers.clone()));
        }
        let mut watch = self.watch.lock();
        match (workers.policy.clone(), &*watch) {
            (None, _) => *watch = None,
            (Some(policy), Some(watch)) => watch.set_policy(policy),
            (Some(policy), None) => {
                let pool = WatchedPool::new(self.pool.clone());
                let pool = pool.irreplaceable(|subject| {
                    RequestState::of(subject).is_some_and(|it| it.irreplaceable.load(Relaxed))
                });
                *watch = Some(watchdog.watch(self.id(), pool, policy));
            }
        }
    }

    /// Submits the work of one request. Without a bound of its own, the pool holds at most `share`.
    ///
    /// Returns its handle, and how long it may wait for a worker.
    pub(crate) fn admit(
        self: &Arc<Self>,
        client: IpAddr,
        share: usize,
        work: impl FnOnce(Option<ClientPlace>) + Send + 'static,
    ) -> Result<(Handle<()>, Duration), Refusal> {
        let settings = self.settings.load();
        if settings.max_queue.is_none()
            && self.pool.queued() >= share.saturating_sub(*settings.size.end()).max(1)
        {
            return Err(Refusal::Full);
        }
        let refusal = |cause| match cause {
            Cause::Full => Refusal::Full,
            Cause::Spawn(_) => Refusal::NoThread,
            _ => Refusal::Stopped,
        };
        let place =
            settings.max_per_client.map(|limit| self.seat_client(client, limit)).transpose()?;
        let handle = self
            .pool
            .submit(move || work(place))
            .map_err(|rejected| refusal(rejected.into_cause()))?;
        Ok((handle, settings.max_queue_wait))
    }

    /// Counts a refusal, and returns its answer.
    pub(crate) fn refuse(&self, refusal: Refusal) -> Answer {
        self.refusals[refusal as usize].fetch_add(1, Relaxed);
        if let Some(held_back) =
            (refusal != Refusal::ClientGone).then(|| self.refusal_log.admit()).flatten()
        {
            let held_back = (held_back > 0).then_some(held_back);
            tracing::warn!(pool = self.id(), held_back, "refused a request: {}", refusal.cause());
        }
        refusal.answer()
    }

    fn seat_client(self: &Arc<Self>, client: IpAddr, limit: usize) -> Result<ClientPlace, Refusal> {
        let mut clients = self.clients.lock();
        if clients.get(&client).copied().unwrap_or(0) >= limit {
            return Err(Refusal::PerClient);
        }
        *clients.entry(client).or_default() += 1;
        Ok(ClientPlace { bulkhead: Arc::clone(self), client })
    }
}

/// Held by the task, so that a client cannot fill a pool by hanging up on requests that run on.
pub(crate) struct ClientPlace {
    bulkhead: Arc<Bulkhead>,
    client: IpAddr,
}

impl Drop for ClientPlace {
    fn drop(&mut self) {
        let mut clients = self.bulkhead.clients.lock();
        match clients.get_mut(&self.client) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(clients.remove(&self.client)),
        }
    }
}

/// Lets an interrupt end the connector's waits, and keeps a slow client off the watchdog's clock.
fn supervise_wait(on: WaitingOn, abort: Abort) -> Box<dyn Any> {
    Box::new((
        task::on_interrupt(move || abort.abort()),
        (on == WaitingOn::Client).then(task::unwatched),
    ))
}
