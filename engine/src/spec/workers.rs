//! The settings of one pool.

use std::ops::RangeInclusive;
use std::time::Duration;

use cofferdam_monitor::Policy;
use cofferdam_router::{ClientBy, RequestPattern};
use http::HeaderName;

use super::FenceBy;

/// The settings of a thread pool, on any level.
///
/// The pool starts workers up to its max before it queues. Once the queue is full too, it answers 503.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Workers {
    pub size: RangeInclusive<usize>,
    pub max_queue: Option<usize>,
    pub max_queue_wait: Duration,
    pub max_idle_time: Duration,
    pub max_per_client: Option<usize>,
    pub policy: Option<Policy>,
    pub auto_fence: bool,
    pub fence_by: Option<FenceBy>,
    pub observe: bool,
    pub client_by: Option<ClientBy>,
    pub important: Vec<RequestPattern>,
}

impl Workers {
    /// Describes a pool of `min..=max` workers.
    pub fn new(size: RangeInclusive<usize>) -> Self {
        Self {
            size,
            max_queue: None,
            max_queue_wait: Duration::from_secs(30),
            max_idle_time: Duration::from_secs(300),
            max_per_client: None,
            policy: None,
            auto_fence: false,
            fence_by: None,
            observe: false,
            client_by: None,
            important: Vec::new(),
        }
    }

    /// Lets this many requests wait for a worker. By default, the pool may hold a quarter of the
    /// listener's `max_connections`, and at least 1,024.
    pub fn queue(self, places: usize) -> Self {
        Self { max_queue: Some(places), ..self }
    }

    /// Answers 503 to a request that has waited this long. Default: 30 s.
    pub fn max_queue_wait(self, max_queue_wait: Duration) -> Self {
        Self { max_queue_wait, ..self }
    }

    /// Ends a worker above the min after this much idle time. Default: 5 minutes.
    pub fn max_idle_time(self, max_idle_time: Duration) -> Self {
        Self { max_idle_time, ..self }
    }

    /// Answers 429 to a client address that already has this many requests running or queued here.
    pub fn max_per_client(self, requests: usize) -> Self {
        Self { max_per_client: Some(requests), ..self }
    }

    /// Has the watchdog report, replace and perhaps interrupt blocked workers.
    pub fn watch(self, policy: Policy) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// Has the pool learn its routes, and keep a route that hangs from taking the places of the
    /// others. Default: off.
    pub fn auto_fence(self, auto_fence: bool) -> Self {
        Self { auto_fence, ..self }
    }

    /// Has [`auto_fence`](Self::auto_fence) only report what it would refuse or delay. Default: off.
    pub fn observe(self, observe: bool) -> Self {
        Self { observe, auto_fence: self.auto_fence || observe, ..self }
    }

    /// Tells clients apart by this header or cookie, or by their address alone.
    pub fn client_by(self, client_by: ClientBy) -> Self {
        Self { client_by: Some(client_by), ..self }
    }

    /// Has these requests go first in the queue, and be given up last. A path covers all below it.
    ///
    /// ```
    /// let workers = cofferdam::Workers::new(1..=8).important("POST /checkout".parse()?);
    /// # Ok::<(), cofferdam::PatternError>(())
    /// ```
    pub fn important(mut self, requests: RequestPattern) -> Self {
        self.important.push(requests.and_below());
        self
    }

    /// Makes the value of a header or query parameter part of the route, for
    /// [`auto_fence`](Self::auto_fence).
    pub fn fence_by(self, source: FenceBy) -> Self {
        Self { fence_by: Some(source), ..self }
    }

    /// Makes the value of this header part of the route, for [`auto_fence`](Self::auto_fence).
    pub fn fence_by_header(self, name: HeaderName) -> Self {
        Self { fence_by: Some(FenceBy::Header(name)), ..self }
    }

    /// Makes the value of this query parameter part of the route, for
    /// [`auto_fence`](Self::auto_fence).
    pub fn fence_by_query(self, name: impl Into<String>) -> Self {
        Self { fence_by: Some(FenceBy::Query(name.into())), ..self }
    }

    pub fn validate(&self) -> Result<(), String> {
        if matches!(&self.fence_by, Some(FenceBy::Query(name)) if name.is_empty()) {
            return Err("fence-by names no query parameter".into());
        }
        match (*self.size.start(), *self.size.end()) {
            (_, 0) => Err("max is 0; it must be at least 1".into()),
            (min, max) if min > max => Err(format!("min {min} is above max {max}")),
            // The pool knows its other bounds, and starts no thread until it is asked to.
            _ => self.pool_builder("check").build().map(drop).map_err(|error| error.to_string()),
        }
    }

    pub(crate) fn pool_builder(&self, name: &str) -> cofferdam_pool::Builder {
        let builder =
            cofferdam_pool::Pool::builder(name).growth(cofferdam_pool::Growth::ThreadsFirst);
        builder.workers(self.size.clone()).queue(self.pool_queue()).keep_alive(self.max_idle_time)
    }

    pub(crate) fn pool_queue(&self) -> cofferdam_pool::Queue {
        match self.max_queue {
            None => cofferdam_pool::Queue::Unbounded,
            Some(0) => cofferdam_pool::Queue::None,
            Some(places) => cofferdam_pool::Queue::Bounded(places),
        }
    }
}

#[cfg(feature = "config")]
mod from_settings {
    use std::time::Duration;

    use cofferdam_config::{PoolSettings, Watchdog};
    use cofferdam_monitor::{Policy, Threshold};
    use http::HeaderName;

    use super::{FenceBy, Workers};
    use crate::error::Cause;

    const YEAR_IN_MILLIS: u64 = 365 * 24 * 60 * 60 * 1000;

    impl TryFrom<&PoolSettings> for Workers {
        type Error = Cause;

        fn try_from(given: &PoolSettings) -> Result<Self, Cause> {
            if given.max_queue.is_some_and(|limit| limit < -1) {
                return Err("max_queue is 0 or more, or -1 for no limit".into());
            }
            if given.max_per_client == Some(0) {
                return Err("max_per_client must be at least 1".into());
            }
            let defaults = Self::new(given.min..=given.max);
            let wait = given.max_queue_wait.map(|it| time("max_queue_wait", it, 1));
            let idle = given.max_idle_time.map(|it| time("max_idle_time", it, 0));
            let workers = Self {
                max_queue: given.queue_limit(),
                max_queue_wait: wait.unwrap_or(Ok(defaults.max_queue_wait))?,
                max_idle_time: idle.unwrap_or(Ok(defaults.max_idle_time))?,
                max_per_client: given.max_per_client,
                policy: given.thread_state_notify.as_ref().map(policy).transpose()?,
                auto_fence: given.auto_fence || given.observe,
                observe: given.observe,
                client_by: given.client_by.as_deref().map(str::parse).transpose()?,
                fence_by: fence_by(given)?,
                ..defaults
            };
            given.important.iter().try_fold(workers, |all, it| Ok(all.important(it.parse()?)))
        }
    }

    fn time(name: &str, millis: u64, least: u64) -> Result<Duration, Cause> {
        if !(least..=YEAR_IN_MILLIS).contains(&millis) {
            return Err(format!("{name} must be from {least} ms to 365 days").into());
        }
        Ok(Duration::from_millis(millis))
    }

    fn fence_by(given: &PoolSettings) -> Result<Option<FenceBy>, Cause> {
        let header = given.fence_by_header.as_ref().map(HeaderName::try_from).transpose()?;
        Ok(match (header, given.fence_by_query.clone()) {
            (Some(header), Some(query)) => Some(FenceBy::HeaderOrQuery(header, query)),
            (Some(header), None) => Some(FenceBy::Header(header)),
            (None, query) => query.map(FenceBy::Query),
        })
    }

    fn policy(given: &Watchdog) -> Result<Policy, Cause> {
        // A threshold must be exceeded, and only "every worker" exceeds the last number below 1.
        let notify =
            given.notify_threshold_ratio.map(|it| if it == 1.0 { it.next_down() } else { it });
        let policy = Policy::new(time("max_thread_active_time", given.max_thread_active_time, 1)?)
            .interrupt(given.interrupt_thread)
            .mail_timeouts(given.active_timeout_notification)
            .notify_threshold(threshold(notify, given.notify_subject.as_deref())?)
            .restart_threshold(threshold(
                given.restart_threshold_ratio,
                given.restart_subject.as_deref(),
            )?);
        Ok(given.max_replacements.into_iter().fold(policy, Policy::max_replacements))
    }

    /// A ratio of 0 is off.
    fn threshold(ratio: Option<f64>, subject: Option<&str>) -> Result<Threshold, Cause> {
        if subject.is_some_and(|text| text.contains(char::is_control)) {
            return Err("a subject must be one line".into());
        }
        Ok(subject.into_iter().fold(Threshold::new(ratio.unwrap_or(0.0))?, Threshold::subject))
    }
}
