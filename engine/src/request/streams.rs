//! Charges a request's connection to its pool. Over HTTP/2 that is a stream, and a part of the
//! connection that all the pool's streams on it share.
//!
//! A front server keeps all its links busy whenever it has a backlog, so a healthy pool often
//! meets the end of its share. A request then waits for one of the pool's own to finish. It holds
//! its link meanwhile, and the front server's backlog moves only as fast as the pool does. So a
//! pool that stays at the end of its share and is slow has its requests refused at once.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::{ConnectionScope, Hangup};
use cofferdam_pool::admission::{Lease, Share, Shares};
use parking_lot::Mutex;

use super::RequestState;
use crate::bulkhead::Refusal;

/// The pool's speed is judged over this much time.
const WINDOW: Duration = Duration::from_secs(1);
/// A pool that finishes fewer requests a second would keep others waiting at the front server.
const LEAST_RATE: f64 = 100.0;
/// But a pool whose requests are quicker than this is only short of links, and is not slow.
const QUICK: Duration = Duration::from_millis(250);

/// A connection reserves streams for at most this many pools that it has not used yet.
const MOST_RESERVES: usize = 8;

/// What a request holds of its pool's shares until its last byte is out.
#[derive(Default)]
pub struct Leases {
    _connection_or_stream: Option<Lease>,
    _shared_connection: Option<Arc<Lease>>,
}

/// The streams of one HTTP/2 connection.
#[derive(Default)]
struct Streams {
    shares: OnceCell<Shares>,
    /// Members that keep a reserve free for pools that have no stream here yet.
    unassigned: RefCell<Vec<Share>>,
    by_pool: RefCell<HashMap<u64, PoolStreams>>,
}

/// A pool's share of the streams, and its lease on the connection while it has a stream.
type PoolStreams = (Arc<ConnectionShare>, Weak<Lease>);

pub(super) async fn lease(
    state: &RequestState,
    connection: &ConnectionScope,
    gone: &Hangup,
) -> Result<Leases, Refusal> {
    let pool = state.route.bulkhead.shares.key;
    let (share, pools) = {
        let settings = state.listener.settings();
        (settings.shares.get(&pool).cloned(), settings.shares.len())
    };
    // A listener that was removed has no share for a pool that was added later.
    let Some(share) = share else { return Ok(Leases::default()) };
    let Some(max_streams) = connection.max_streams() else {
        let lease = share.acquire(state, gone, Refusal::NoConnection).await?;
        return Ok(Leases { _connection_or_stream: Some(lease), _shared_connection: None });
    };
    let streams = connection.local::<Streams>();
    let (stream_share, in_use) = streams.of(pool, max_streams as usize, pools);
    let stream = stream_share.acquire(state, gone, Refusal::NoStream).await?;
    let shared = match in_use.upgrade() {
        Some(lease) => lease,
        None => Arc::new(share.acquire(state, gone, Refusal::NoConnection).await?),
    };
    streams.by_pool.borrow_mut().insert(pool, (stream_share, Arc::downgrade(&shared)));
    Ok(Leases { _connection_or_stream: Some(stream), _shared_connection: Some(shared) })
}

/// A pool's share of a listener's connections, a connector's links, or one connection's streams.
pub(super) struct ConnectionShare {
    share: Share,
    window: Mutex<Option<Window>>,
}

struct Window {
    began: Instant,
    given_back: usize,
    /// The verdict on the window before it.
    is_slow: bool,
}

impl ConnectionShare {
    pub(super) fn new(share: Share) -> Arc<Self> {
        Arc::new(Self { share, window: Mutex::default() })
    }

    async fn acquire(
        &self,
        state: &RequestState,
        gone: &Hangup,
        refusal: Refusal,
    ) -> Result<Lease, Refusal> {
        match self.share.try_lease_one(state.holder()) {
            Some(lease) => Ok(lease),
            None if self.is_slow() => Err(refusal),
            // Boxed, so that the usual request's future stays small.
            None => Box::pin(state.wait_for_share(&self.share, gone, refusal)).await,
        }
    }

    fn is_slow(&self) -> bool {
        let (mut window, given_back) = (self.window.lock(), self.share.given_back());
        let window = window.get_or_insert(Window { began: now(), given_back, is_slow: false });
        let elapsed = now() - window.began;
        if elapsed >= WINDOW {
            let rate = given_back.wrapping_sub(window.given_back) as f64 / elapsed.as_secs_f64();
            let is_quick = self.share.held() as f64 <= rate * QUICK.as_secs_f64();
            // After a whole window in which no request met the end of the share, it starts afresh.
            let is_slow = elapsed < 2 * WINDOW && rate < LEAST_RATE && !is_quick;
            *window = Window { began: now(), given_back, is_slow };
        }
        window.is_slow
    }
}

impl Streams {
    fn of(&self, pool: u64, max_streams: usize, pools: usize) -> PoolStreams {
        let shares = self.shares.get_or_init(|| {
            let shares = Shares::new(max_streams);
            self.unassigned.replace((0..pools.min(MOST_RESERVES)).map(|_| shares.join()).collect());
            shares
        });
        let join = || {
            let share = self.unassigned.borrow_mut().pop().unwrap_or_else(|| shares.join());
            (ConnectionShare::new(share), Weak::new())
        };
        self.by_pool.borrow_mut().entry(pool).or_insert_with(join).clone()
    }
}
