//! What the client, the log and the balancer are told when an upstream fails.

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_connector::server::Answer;
use cofferdam_connector::upstream::{Error, ErrorKind};
use cofferdam_engine::request::RequestState;
use http::StatusCode;

use crate::balance::Failure;
use crate::pool::PoolUpstream;

/// The cause names addresses, so it goes only to the log.
pub(crate) fn answer(status: StatusCode) -> Answer {
    let cause = match status {
        StatusCode::GATEWAY_TIMEOUT => "the upstream server did not answer in time",
        _ => "the upstream server gave no valid answer",
    };
    Answer::error(status, cause)
}

/// Only a client that has half-closed reads it. The status is the one that logs give a client that left.
pub(crate) fn client_gone() -> Answer {
    let status = StatusCode::from_u16(499).expect("it has three digits");
    Answer::error(status, "the client closed its side before the answer")
}

pub(crate) fn answer_to(error: &Error) -> Answer {
    let timed_out = error.kind() == ErrorKind::ConnectTimeout;
    answer(if timed_out { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY })
}

/// Counts and logs a failure. With `failure`, the pool also passes the upstream over for a while.
pub(crate) fn record(
    state: &RequestState,
    member: &PoolUpstream,
    failure: Option<Failure>,
    cause: &dyn Display,
) {
    let (bulkhead, upstream) = (&state.route.bulkhead, &member.backend.state);
    if let Some(failure) = failure {
        member.record_failure(failure);
    }
    upstream.failures.fetch_add(1, Relaxed);
    bulkhead.counters.upstream_failures.fetch_add(1, Relaxed);
    if let Some(held_back) = bulkhead.upstream_log.admit() {
        let (pool, upstream) = (bulkhead.id(), &*upstream.name);
        let held_back = (held_back > 0).then_some(held_back);
        tracing::warn!(pool, upstream, cause = ?cause.to_string(), held_back, "cannot proxy {state}");
    }
}
