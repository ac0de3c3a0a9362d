//! One pool at one moment, as the metrics and the admin API both report it.

use std::collections::BTreeMap;

use cofferdam_monitor::journal::Health;
use cofferdam_pool::Histogram;
use serde::{Serialize, Serializer};

#[derive(Default, Serialize)]
pub struct PoolSnapshot {
    pub id: String,
    #[serde(serialize_with = "label")]
    pub health: Health,
    pub min: usize,
    pub max: usize,
    pub max_queue: Option<usize>,
    pub idle: usize,
    /// Without the blocked ones.
    pub busy: usize,
    pub blocked: usize,
    pub replacements: usize,
    pub queued: usize,
    pub watched: bool,
    pub restart_recommended: bool,
    pub answers: BTreeMap<&'static str, u64>,
    pub rejections: BTreeMap<&'static str, u64>,
    pub panics: u64,
    pub upstream_failures: u64,
    #[serde(serialize_with = "summarise")]
    pub queue_wait: Histogram,
    #[serde(serialize_with = "summarise")]
    pub service_time: Histogram,
}

fn label<S: Serializer>(health: &Health, to: S) -> Result<S::Ok, S::Error> {
    health.label().serialize(to)
}

fn summarise<S: Serializer>(histogram: &Histogram, to: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Summary {
        count: u64,
        seconds: f64,
    }
    Summary { count: histogram.count(), seconds: histogram.sum().as_secs_f64() }.serialize(to)
}
