//! One pool at one moment, as the metrics and the admin API both report it.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_monitor::journal::Health;
use cofferdam_pool::Histogram;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Outcomes, Traffic};
use crate::bulkhead::{Bulkhead, Refusal};

#[derive(Default, Serialize)]
pub(crate) struct PoolSnapshot {
    pub(crate) id: String,
    #[serde(serialize_with = "label")]
    pub(crate) health: Health,
    pub(crate) min: usize,
    pub(crate) max: usize,
    pub(crate) max_queue: Option<usize>,
    pub(crate) idle: usize,
    /// Without the blocked ones.
    pub(crate) busy: usize,
    pub(crate) blocked: usize,
    pub(crate) replacements: usize,
    pub(crate) queued: usize,
    pub(crate) watched: bool,
    pub(crate) restart_recommended: bool,
    pub(crate) answers: BTreeMap<&'static str, u64>,
    pub(crate) rejections: BTreeMap<&'static str, u64>,
    pub(crate) panics: u64,
    pub(crate) upstream_failures: u64,
    #[serde(serialize_with = "summarise")]
    pub(crate) queue_wait: Histogram,
    #[serde(serialize_with = "summarise")]
    pub(crate) service_time: Histogram,
}

impl PoolSnapshot {
    pub(crate) fn of(bulkhead: &Bulkhead) -> Self {
        let (stats, status) = (bulkhead.pool.stats(), bulkhead.status());
        let (settings, usage) = (bulkhead.settings.load(), bulkhead.usage());
        let counters = &bulkhead.counters;
        // The watchdog's last check may be older than a return.
        let blocked = status.blocked_tasks().len().min(usage.active);
        let rejections = Refusal::ALL
            .iter()
            .map(|&it| (it.label(), counters.refusals[it as usize].load(Relaxed)));
        Self {
            id: bulkhead.id().into(),
            // The sampler's verdict may be a second old, and must not contradict `blocked`.
            health: if blocked > 0 { Health::Stuck } else { *Outcomes::of(bulkhead).health.lock() },
            min: stats.core,
            max: stats.max,
            max_queue: settings.max_queue,
            idle: usage.idle,
            busy: usage.active - blocked,
            blocked,
            replacements: stats.replacements,
            queued: usage.queued,
            watched: settings.policy.is_some(),
            restart_recommended: status.restart_recommended(),
            answers: Traffic::of(bulkhead).answers.by_class().into(),
            rejections: rejections.collect(),
            panics: stats.panicked,
            upstream_failures: cfg_select! {
                feature = "proxy" => counters.upstream_failures.load(Relaxed),
                _ => 0,
            },
            queue_wait: counters.queue_wait.snapshot(),
            service_time: counters.service_time.snapshot(),
        }
    }
}

fn label<S: Serializer>(health: &Health, to: S) -> Result<S::Ok, S::Error> {
    health.label().serialize(to)
}

fn summarise<S: Serializer>(histogram: &Histogram, to: S) -> Result<S::Ok, S::Error> {
    json!({ "count": histogram.count(), "seconds": histogram.sum().as_secs_f64() }).serialize(to)
}
