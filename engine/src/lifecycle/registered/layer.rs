//! A tower layer of the program. Each request that holds a place is shown as a worker.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Instant;

use cofferdam_monitor::journal::{Loss, Reading, RequestSample};
use cofferdam_monitor::{PoolSample, TaskSample, Watched, WorkerSample};
use cofferdam_pool::admission::{Admission, FenceEvent, RouteStats};
use cofferdam_pool::layer::{self, BulkheadLayer, Monitor, RequestLine};

use super::Source;
use crate::bulkhead::{Fenced, label_key};
use crate::error::Cause;
use crate::lifecycle::PoolSnapshot;
use crate::lifecycle::{RunningRequest, Settings, ThreadInfo};

pub(super) struct WatchedLayer {
    id: String,
    monitor: Monitor,
    shows_query_values: bool,
}

impl WatchedLayer {
    pub(super) fn new(id: &str, layer: &BulkheadLayer, settings: &Settings) -> Self {
        let shows_query_values = settings.shows_query_values;
        Self { id: id.into(), monitor: layer.monitor(), shows_query_values }
    }

    /// Returns the path and the query, escaped to ASCII and cut to a readable length.
    fn url(&self, line: &RequestLine) -> String {
        let target = line.uri.path_and_query().map_or("/", |it| it.as_str());
        crate::request::shown_target(target, self.shows_query_values)
    }

    fn describe(&self, line: &RequestLine) -> String {
        format!("{} {}", line.method, self.url(line))
    }

    fn place_name(&self, request: &layer::RunningRequest) -> String {
        format!("{}-request-{}", self.id, request.id)
    }
}

impl Fenced for WatchedLayer {
    fn id(&self) -> &str {
        &self.id
    }

    fn admission(&self) -> &Admission {
        self.monitor.admission()
    }

    fn route_name(&self, route: u64) -> Option<String> {
        Some(self.monitor.route_name(route).to_string())
    }

    /// The layer's requests tick it too, and keep the events for the monitor.
    fn tick(&self, _: Instant) -> Vec<FenceEvent> {
        self.monitor.take_fence_events().into_iter().map(|(_, event)| event).collect()
    }
}

impl Watched for WatchedLayer {
    fn sample(&self, now: Instant) -> PoolSample {
        let places = self.monitor.stats().places;
        let mut workers = Vec::new();
        for request in self.monitor.running() {
            let task = TaskSample::new(request.id, request.busy_for(now));
            let task = task.subject(self.describe(&request.line)).replaceable(false);
            workers.push(WorkerSample::new(self.place_name(&request)).task(task));
        }
        // A threshold is a share of the workers, so the free places must count too.
        workers.resize(places.max(workers.len()), WorkerSample::new(""));
        PoolSample::new(places, places, workers)
    }

    fn interrupt(&self, id: u64) {
        if let Some(request) = self.monitor.running().iter().find(|it| it.id == id) {
            request.interrupt();
        }
    }

    /// The number of places is what protects the database, so none is added.
    fn set_replacements(&self, _: usize) {}
}

impl Source for WatchedLayer {
    fn threads(&self, blocked: &[u64]) -> Vec<ThreadInfo> {
        let describe = |request: Arc<layer::RunningRequest>| ThreadInfo {
            name: self.place_name(&request),
            pool: String::new(),
            os_thread_id: None,
            request: Some(RunningRequest {
                id: request.id.to_string(),
                method: request.line.method.clone(),
                url: self.url(&request.line),
                route: Some(self.monitor.route_name(request.line.route).to_string()),
                age: request.started.elapsed(),
                blocked: blocked.contains(&request.id),
                interrupted: request.is_interrupted(),
                activity: None,
                upstream: None,
            }),
        };
        self.monitor.running().into_iter().map(describe).collect()
    }

    fn resize(
        &self,
        size: RangeInclusive<usize>,
        queue: Option<Option<usize>>,
    ) -> Result<(), Cause> {
        crate::Workers::new(size.clone()).validate()?;
        self.monitor.resize(*size.end(), queue.unwrap_or(self.monitor.queue_limit()));
        Ok(())
    }

    fn routes(&self) -> Vec<(Arc<str>, RouteStats)> {
        self.monitor.routes()
    }

    fn snapshot(&self) -> PoolSnapshot {
        let (stats, totals) = (self.monitor.stats(), self.monitor.totals());
        let layer::LossTotals { full, waited_too_long, fenced, panicked, .. } = totals.losses;
        PoolSnapshot {
            max: stats.places,
            max_queue: self.monitor.queue_limit(),
            idle: stats.places.saturating_sub(stats.running),
            busy: stats.running,
            queued: stats.queued,
            answers: ["1xx", "2xx", "3xx", "4xx", "5xx"].into_iter().zip(totals.answers).collect(),
            rejections: [("full", full), ("queue_wait", waited_too_long), ("fenced", fenced)]
                .into(),
            panics: panicked,
            queue_wait: totals.queue_wait,
            service_time: totals.service_time,
            ..PoolSnapshot::default()
        }
    }

    fn totals(&self) -> Reading {
        let (totals, recent) = (self.monitor.totals(), self.monitor.take_recent_losses());
        let fenced_off = recent.fenced_by_label.iter().map(|(label, count)| Loss {
            count: *count,
            label: Some(label_key(*label)),
            ..Loss::default()
        });
        let lost_requests = recent.samples.iter().map(|(id, line, status)| RequestSample {
            id: id.to_string(),
            request: self.describe(line),
            route: Some(self.monitor.route_name(line.route).to_string()),
            upstream: None,
            status: Some(*status),
        });
        let losses = totals.losses;
        let refused = losses.full + losses.waited_too_long + losses.fenced;
        Reading {
            losses: fenced_off.collect(),
            lost_requests: lost_requests.collect(),
            finished: totals.service_time.count(),
            answered: totals.answers.iter().sum::<u64>().saturating_sub(refused),
            failed: losses.failed,
            refused,
            abandoned: losses.abandoned,
            answer_time: totals.queue_wait.sum() + totals.service_time.sum(),
            ..Reading::default()
        }
    }
}
