//! The pool that `add-listener`, `add-host` or `deploy` describes.
//!
//! Its keys are the elements of a pool in a file, and its times are in milliseconds too.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use cofferdam_engine::Cause;
use cofferdam_engine::spec::Workers;
use cofferdam_monitor::{Policy, Threshold};
use http::HeaderName;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewPool {
    min: usize,
    max: usize,
    max_queue: Option<MaxQueue>,
    max_queue_wait: Option<Millis>,
    max_idle_time: Option<u32>,
    max_per_client: Option<NonZeroUsize>,
    #[serde(default)]
    auto_fence: bool,
    fence_by_header: Option<String>,
    fence_by_query: Option<String>,
    thread_state_notify: Option<Watchdog>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Watchdog {
    max_thread_active_time: Millis,
    #[serde(default)]
    interrupt_thread: bool,
    #[serde(default)]
    active_timeout_notification: bool,
    notify_threshold_ratio: Option<f64>,
    notify_subject: Option<String>,
    restart_threshold_ratio: Option<f64>,
    restart_subject: Option<String>,
    max_replacements: Option<u16>,
}

/// A number of requests, or -1 for no limit.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Number")]
pub(crate) struct MaxQueue(pub(crate) Option<usize>);

impl TryFrom<serde_json::Number> for MaxQueue {
    type Error = &'static str;

    fn try_from(number: serde_json::Number) -> Result<Self, Self::Error> {
        match number.as_u64().and_then(|it| usize::try_from(it).ok()) {
            None if number.as_i64() != Some(-1) => {
                Err("max_queue is 0 or more, or -1 for no limit")
            }
            limit => Ok(Self(limit)),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Millis(NonZeroU32);

impl From<Millis> for Duration {
    fn from(millis: Millis) -> Self {
        Self::from_millis(millis.0.get().into())
    }
}

impl NewPool {
    pub(crate) fn workers(self) -> Result<Workers, Cause> {
        let mut workers = Workers::new(self.min..=self.max).auto_fence(self.auto_fence);
        workers.max_queue = self.max_queue.and_then(|limit| limit.0);
        workers.max_per_client = self.max_per_client.map(NonZeroUsize::get);
        workers.policy = self.thread_state_notify.map(Watchdog::policy).transpose()?;
        if let Some(wait) = self.max_queue_wait {
            workers.max_queue_wait = wait.into();
        }
        if let Some(millis) = self.max_idle_time {
            workers.max_idle_time = Duration::from_millis(millis.into());
        }
        match (self.fence_by_header, self.fence_by_query) {
            (None, None) => Ok(workers),
            (Some(name), None) => Ok(workers.fence_by_header(HeaderName::try_from(name)?)),
            (None, Some(name)) => Ok(workers.fence_by_query(name)),
            (Some(_), Some(_)) => Err("a pool is fenced by a header or a query, not both".into()),
        }
    }
}

impl Watchdog {
    fn policy(self) -> Result<Policy, Cause> {
        let policy = Policy::new(self.max_thread_active_time.into())
            .interrupt(self.interrupt_thread)
            .mail_timeouts(self.active_timeout_notification)
            .notify_threshold(threshold(self.notify_threshold_ratio, self.notify_subject)?)
            .restart_threshold(threshold(self.restart_threshold_ratio, self.restart_subject)?);
        Ok(match self.max_replacements {
            Some(count) => policy.max_replacements(count.into()),
            None => policy,
        })
    }
}

/// A ratio of 0 is off.
fn threshold(ratio: Option<f64>, subject: Option<String>) -> Result<Threshold, Cause> {
    let threshold = Threshold::new(ratio.unwrap_or(0.0))?;
    match subject {
        Some(text) if text.contains(char::is_control) => Err("a subject must be one line".into()),
        Some(text) => Ok(threshold.subject(text)),
        None => Ok(threshold),
    }
}
