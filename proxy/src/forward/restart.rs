//! A request that was not sent waits for an upstream that restarts.
//!
//! It holds no place meanwhile, so no fence or watchdog takes it for one that hangs.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use cofferdam_connector::reactor::{now, sleep};
use cofferdam_connector::server::Answer;
use cofferdam_connector::upstream::Error;
use cofferdam_engine::request::changes::Listener;
use futures_lite::FutureExt;
use http::StatusCode;

use super::Forwarding;
use crate::balance::changes;
use crate::balance::outage::is_outage;
use crate::pool::PoolUpstream;

/// The upstreams that have not taken a request, and why.
#[derive(Default)]
pub(super) struct Tried {
    pub(super) indexes: Vec<usize>,
    pub(super) last_error: Option<Error>,
    has_other_fault: bool,
}

impl Tried {
    pub(super) fn add(&mut self, index: usize, error: Error) {
        self.indexes.push(index);
        self.has_other_fault |= !is_outage(&error);
        self.last_error = Some(error);
    }
}

impl Forwarding {
    /// Whether it should give up its places, wait for an upstream, and try them all anew.
    pub(super) fn should_wait(&self, tried: &Tried) -> bool {
        let left = self.upstreams.outage_wait().unwrap_or_else(|| {
            // One of them has come back since it was tried.
            let is_spent = |(index, it): (usize, &PoolUpstream)| {
                tried.indexes.contains(&index) || it.backend.state.drained.load(Relaxed)
            };
            let has_missed = tried.last_error.is_some()
                && !tried.has_other_fault
                && self.upstreams.members.iter().enumerate().all(is_spent);
            if has_missed { Duration::MAX } else { Duration::ZERO }
        });
        !left.is_zero() && !self.own_wait_left().is_zero() && !self.may_find_connection(tried)
    }

    /// An upstream that takes no new connection may still answer on those that are open.
    fn may_find_connection(&self, tried: &Tried) -> bool {
        tried.indexes.is_empty() && self.upstreams.members.iter().any(|it| it.idle.count() > 0)
    }

    /// An upstream that comes and goes begins one outage after another, so each request has a
    /// limit too.
    fn own_wait_left(&self) -> Duration {
        let waited = self.outage_met.map_or(Duration::ZERO, |since| now() - since);
        self.upstreams.spec.wait_for_upstream.saturating_sub(waited)
    }

    pub(super) async fn wait_for_upstream(&mut self) -> Result<(), Answer> {
        self.outage_met.get_or_insert_with(now);
        self.state.release_kept_place();
        // If it is lost, the report then names an upstream and not its route.
        let mut members = self.upstreams.members.iter().map(|it| &it.backend.state);
        if let Some(awaited) = members.find(|it| !it.drained.load(Relaxed)) {
            self.state.set_upstream(Arc::clone(&awaited.name));
        }
        let mut ranks = Listener::default();
        let is_back = poll_fn(|cx| {
            ranks.listen_to(&changes::RANKS, cx);
            let Some(left) = self.upstreams.outage_wait() else { return Poll::Ready(Ok(true)) };
            sleep(left.min(self.own_wait_left())).poll(cx).map(|()| Ok(false))
        });
        match self.state.wait(&self.hangup, is_back).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Answer::error(StatusCode::BAD_GATEWAY, "the upstream server is down")),
            Err(refusal) => Err(self.state.refuse(refusal)),
        }
    }
}
