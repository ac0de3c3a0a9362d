//! An upstream that takes no connections: since when, and the one task that finds out when it is back.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{Handle, now, sleep};
use cofferdam_connector::upstream::{Error, ErrorKind};
use parking_lot::Mutex;

use super::changes;
use crate::pool::PoolUpstreams;

/// The pause between connects while requests may be waiting, and afterwards.
const SHORT_PAUSE: Duration = Duration::from_millis(25);
const LONG_PAUSE: Duration = Duration::from_millis(500);

/// What one pool has seen of one upstream, so that its timeouts hold up no other pool.
#[derive(Default)]
pub(crate) struct Outage {
    /// Whether `since` is set, so that the usual request takes no lock.
    is_on: AtomicBool,
    since: Mutex<Option<Instant>>,
}

impl Outage {
    fn since(&self) -> Option<Instant> {
        self.is_on.load(Relaxed).then(|| *self.since.lock())?
    }

    /// Returns false if it had begun already.
    fn begin(&self) -> bool {
        let mut since = self.since.lock();
        since.get_or_insert_with(now);
        !self.is_on.swap(true, Relaxed)
    }

    fn end(&self) {
        let mut since = self.since.lock();
        *since = None;
        self.is_on.store(false, Relaxed);
    }
}

/// Whether a request was not sent because nobody listens. No wait would mend a fault of TLS.
pub(crate) fn is_outage(unsent: &Error) -> bool {
    !matches!(unsent.kind(), ErrorKind::BadCertificate | ErrorKind::WrongName | ErrorKind::Tls)
}

impl PoolUpstreams {
    /// Returns for how much longer requests wait, if no upstream takes connections.
    pub(crate) fn outage_wait(&self) -> Option<Duration> {
        let mut latest = None;
        for member in self.members.iter().filter(|it| !it.backend.state.drained.load(Relaxed)) {
            latest = latest.max(Some(member.outage.since()?));
        }
        Some(self.spec.wait_for_upstream.saturating_sub(now() - latest?))
    }

    /// Notes that the upstream at `index` took no connection, and starts to look for its return.
    pub(crate) fn begin_outage(self: &Arc<Self>, index: usize, reactor: &Handle) {
        if !self.spec.wait_for_upstream.is_zero() && self.members[index].outage.begin() {
            let upstreams = Arc::downgrade(self);
            reactor.spawn(move || connect_until_back(upstreams, index));
        }
    }
}

/// It goes on when requests no longer wait, so that the next outage gets a wait of its own.
async fn connect_until_back(upstreams: Weak<PoolUpstreams>, index: usize) {
    let (began, mut pause) = (now(), SHORT_PAUSE);
    loop {
        sleep(pause).await;
        let Some(upstreams) = upstreams.upgrade() else { return };
        let (member, spec) = (&upstreams.members[index], &upstreams.spec);
        let connected = member.backend.endpoint.connect(spec.connect_timeout).await;
        if !connected.as_ref().is_err_and(is_outage) {
            member.backend.state.is_unreachable.store(connected.is_err(), Relaxed);
            member.outage.end();
            return changes::announce();
        }
        if now() - began > spec.wait_for_upstream {
            pause = LONG_PAUSE;
        }
    }
}
