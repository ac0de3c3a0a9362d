//! What each pool has to itself: its upstream connections, and its view of the upstreams' health.

use std::sync::{Arc, Weak};
use std::{io, ptr};

use cofferdam_connector::client::{Client, ClientBuilder};
use parking_lot::{Mutex, RwLock};

use super::balance::Balancer;
use crate::bulkhead::Bulkhead;
use crate::request::RequestState;

pub(super) struct Lane {
    pub(super) client: Client,
    pub(super) balancer: Balancer,
    pool: Weak<Bulkhead>,
}

/// What a pool knows of its upstreams, over all proxies.
#[derive(Default)]
pub(crate) struct Upstreams {
    lanes: Mutex<Vec<Weak<Lane>>>,
}

impl Upstreams {
    /// Returns the state of each proxy's connections.
    #[cfg(feature = "admin")]
    pub(crate) fn connections(&self) -> Vec<crate::client::PoolStats> {
        self.lanes.lock().iter().filter_map(|lane| Some(lane.upgrade()?.client.stats())).collect()
    }

    fn enlist(&self, lane: &Arc<Lane>) {
        let mut lanes = self.lanes.lock();
        lanes.retain(|lane| lane.strong_count() > 0);
        lanes.push(Arc::downgrade(lane));
    }
}

/// One proxy's lanes.
pub(super) struct Lanes {
    client: ClientBuilder,
    upstreams: usize,
    lanes: RwLock<Vec<Arc<Lane>>>,
}

impl Lanes {
    pub(super) fn new(client: ClientBuilder, upstreams: usize) -> Self {
        Self { client, upstreams, lanes: RwLock::default() }
    }

    /// Returns the lane of the pool that runs `visit`.
    pub(super) fn of(&self, visit: &RequestState) -> io::Result<Arc<Lane>> {
        let pool = &visit.route.bulkhead;
        let find = |lanes: &[Arc<Lane>]| {
            lanes.iter().find(|lane| ptr::eq(lane.pool.as_ptr(), &**pool)).cloned()
        };
        if let Some(lane) = find(&self.lanes.read()) {
            return Ok(lane);
        }
        let mut lanes = self.lanes.write();
        if let Some(lane) = find(&lanes) {
            return Ok(lane);
        }
        lanes.retain(|lane| lane.pool.strong_count() > 0);
        let lane = Arc::new(Lane {
            client: self.client.clone().reactor(&visit.shared().reactor).build()?,
            balancer: Balancer::new(self.upstreams),
            pool: Arc::downgrade(pool),
        });
        pool.proxy_state.get::<Upstreams>().enlist(&lane);
        lanes.push(Arc::clone(&lane));
        Ok(lane)
    }

    /// Closes the idle connections, and the others as they finish.
    pub(super) fn clear(&self) {
        self.lanes.write().clear();
    }
}
