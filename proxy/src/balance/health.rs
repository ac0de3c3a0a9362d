//! Active health checks.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use cofferdam_connector::reactor::{sleep, timeout};

use super::backend::Backend;
use super::probe::{Probe, Verdict};
use crate::spec::HealthCheck;

const FAILURES_IN_A_ROW: u32 = 2;
/// A check that timed out is awaited this much longer. Otherwise each new one would take another
/// thread of an upstream whose check hangs.
const OVERTIME: Duration = Duration::from_secs(60);

/// Checks `backend` until its handler has gone.
pub(crate) async fn run(backend: Weak<Backend>, check: HealthCheck) {
    // An upstream that has never passed is taken out at its first failure.
    let mut failures = FAILURES_IN_A_ROW - 1;
    let mut probe = Probe::new(check);
    while let Some(backend) = backend.upgrade() {
        check_once(backend, &mut probe, &mut failures).await;
        sleep(probe.check.interval).await;
    }
}

async fn check_once(backend: Arc<Backend>, probe: &mut Probe, failures: &mut u32) {
    let state = &backend.state;
    // A full upstream is never taken out. One that is out has no other way back, so it is asked.
    if state.is_full() && !backend.fails_checks.load(Relaxed) {
        return;
    }
    let patience = probe.check.timeout;
    let mut asking = pin!(probe.ask(&backend, OVERTIME));
    let mut outcome = timeout(patience, &mut asking).await;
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
        Some(Ok(Verdict::Well)) => {
            *failures = 0;
            return backend.bring_back();
        }
        Some(Ok(_)) if state.is_full() => return,
        Some(Ok(Verdict::Unwell(cause))) => cause,
        Some(Err(error)) => error.to_string(),
        None => return,
    };
    *failures = failures.saturating_add(1);
    if *failures >= FAILURES_IN_A_ROW {
        backend.take_out(&cause);
    }
}
