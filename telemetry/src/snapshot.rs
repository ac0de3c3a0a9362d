//! One of the server's pools at one moment.

use std::sync::atomic::Ordering::Relaxed;

use cofferdam_engine::bulkhead::{Bulkhead, Refusal};
use cofferdam_engine::lifecycle::PoolSnapshot;
use cofferdam_monitor::journal::Health;

use crate::Traffic;

/// Reads the pool's counts, and the health that the sampler last found.
pub fn snapshot(bulkhead: &Bulkhead) -> PoolSnapshot {
    let (stats, status) = (bulkhead.pool.stats(), bulkhead.status());
    let (settings, usage) = (bulkhead.settings.load(), bulkhead.usage());
    let counters = &bulkhead.counters;
    // The watchdog's last check may be older than a return.
    let blocked = status.blocked_tasks().len().min(usage.active);
    let rejections =
        Refusal::ALL.iter().map(|&it| (it.label(), counters.refusals[it as usize].load(Relaxed)));
    PoolSnapshot {
        id: bulkhead.id().into(),
        // The sampler's verdict may be a second old, and must not contradict `blocked`.
        health: if blocked > 0 { Health::Stuck } else { bulkhead.health() },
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
        upstream_failures: counters.upstream_failures.load(Relaxed),
        queue_wait: counters.queue_wait.snapshot(),
        service_time: counters.service_time.snapshot(),
    }
}
