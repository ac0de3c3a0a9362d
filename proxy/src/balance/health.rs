//! Active health checks.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use cofferdam_connector::Body;
use cofferdam_connector::reactor::{sleep, timeout};
use cofferdam_connector::upstream::Error;
use http::header::{CONNECTION, USER_AGENT};
use http::{Request, StatusCode};

use super::backend::Backend;
use crate::spec::HealthCheck;

const FAILURES_IN_A_ROW: u32 = 2;
/// A check that timed out is awaited this much longer. Otherwise each new one would take another
/// thread of an upstream whose check hangs.
const OVERTIME: Duration = Duration::from_secs(60);

/// Checks `backend` until its handler has gone.
pub(crate) async fn run(backend: Weak<Backend>, check: HealthCheck) {
    // An upstream that has never passed is taken out at its first failure.
    let mut failures = FAILURES_IN_A_ROW - 1;
    while let Some(backend) = backend.upgrade() {
        check_once(backend, &check, &mut failures).await;
        sleep(check.interval).await;
    }
}

async fn check_once(backend: Arc<Backend>, check: &HealthCheck, failures: &mut u32) {
    let state = &backend.state;
    // A full upstream is never taken out. One that is out has no other way back, so it is asked.
    if state.is_full() && !backend.fails_checks.load(Relaxed) {
        return;
    }
    let mut asking = pin!(ask(&backend, check));
    let mut outcome = timeout(check.timeout, &mut asking).await;
    if outcome.is_none() {
        // With no `workers`, an upstream that has requests may just be full.
        let may_be_full = state.is_full() || state.workers().is_none() && state.outstanding() > 0;
        if !may_be_full {
            *failures = FAILURES_IN_A_ROW;
            backend.take_out("it did not answer in time");
        }
        outcome = timeout(OVERTIME, &mut asking).await;
    }
    let cause = match outcome {
        Some(Ok(status)) if status.as_u16() < 400 => {
            *failures = 0;
            return backend.bring_back();
        }
        Some(Ok(_)) if state.is_full() => return,
        Some(Ok(status)) => format!("it answered {status}"),
        Some(Err(error)) => error.to_string(),
        None => return,
    };
    *failures = failures.saturating_add(1);
    if *failures >= FAILURES_IN_A_ROW {
        backend.take_out(&cause);
    }
}

async fn ask(backend: &Backend, check: &HealthCheck) -> Result<StatusCode, Error> {
    let request = Request::get(&check.path)
        .header(USER_AGENT, "cofferdam-health-check")
        .header(CONNECTION, "close");
    let (head, ()) = request.body(()).expect("the path has been validated").into_parts();
    let mut call = backend.endpoint.connect(OVERTIME).await?.send(&head, Body::empty());
    let status = poll_fn(|cx| call.poll_head(cx)).await?.status;
    backend.state.is_unreachable.store(false, Relaxed);
    // Reading the body spares the upstream a reset, and a line in its log.
    let read_body = async { while let Ok(Some(_)) = poll_fn(|cx| call.poll_chunk(cx)).await {} };
    timeout(check.timeout / 4, read_body).await;
    Ok(status)
}
