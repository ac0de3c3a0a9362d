//! Charges a request's connection to its pool. Over HTTP/2 that is a stream, and a part of the
//! connection that all the pool's streams on it share.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use cofferdam_connector::server::ConnectionScope;
use cofferdam_pool::admission::{Share, Shares};

use super::RequestState;
use crate::bulkhead::{ConnectionLease, ConnectionShare, Refusal};

/// A connection reserves streams for at most this many pools that it has not used yet.
const MOST_RESERVES: usize = 8;

/// What a request holds of its pool's shares until its last byte is out.
#[derive(Default)]
pub struct Leases {
    _connection_or_stream: Option<ConnectionLease>,
    _shared_connection: Option<Arc<ConnectionLease>>,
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
type PoolStreams = (Arc<ConnectionShare>, Weak<ConnectionLease>);

pub(super) async fn lease(
    state: &RequestState,
    connection: &ConnectionScope,
) -> Result<Leases, Refusal> {
    let pool = state.route.bulkhead.shares.key;
    let (share, pools) = {
        let settings = state.listener.settings();
        (settings.shares.get(&pool).cloned(), settings.shares.len())
    };
    // A listener that was removed has no share for a pool that was added later.
    let Some(share) = share else { return Ok(Leases::default()) };
    let Some(max_streams) = connection.max_streams() else {
        let lease = acquire(&share).await.ok_or(Refusal::NoConnection)?;
        return Ok(Leases { _connection_or_stream: Some(lease), _shared_connection: None });
    };
    let streams = connection.local::<Streams>();
    let (stream_share, in_use) = streams.of(pool, max_streams as usize, pools);
    let stream = acquire(&stream_share).await.ok_or(Refusal::NoStream)?;
    let shared = match in_use.upgrade() {
        Some(lease) => lease,
        None => Arc::new(acquire(&share).await.ok_or(Refusal::NoConnection)?),
    };
    streams.by_pool.borrow_mut().insert(pool, (stream_share, Arc::downgrade(&shared)));
    Ok(Leases { _connection_or_stream: Some(stream), _shared_connection: Some(shared) })
}

async fn acquire(share: &Arc<ConnectionShare>) -> Option<ConnectionLease> {
    match share.try_acquire() {
        Some(lease) => Some(lease),
        // Boxed, so that the usual request's future stays small.
        None => Box::pin(share.wait()).await,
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
