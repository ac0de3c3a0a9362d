//! `/metrics`, read off the running server at each scrape. Labels come from its spec alone.

use std::collections::BTreeMap;
use std::time::Duration;

use cofferdam_engine::bulkhead::{Blamed, Bulkhead};
use cofferdam_engine::lifecycle::{Engine, PoolSnapshot};
use cofferdam_monitor::journal::Health;
use cofferdam_pool::Histogram;
use cofferdam_proxy::{Proxies, ProxyUsage, UpstreamView};
use prometheus::TextEncoder;
use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};

use crate::{Telemetry, snapshot};

type Labels<'a> = &'a [(&'a str, &'a str)];

/// Returns every metric in Prometheus' text format.
pub(super) fn render(engine: &Engine, telemetry: &Telemetry) -> prometheus::Result<String> {
    let (running, mut page) = (engine.running.load(), Page::default());
    let blamed = engine.fences.blamed();
    page.server(engine, telemetry);
    for (spec, listener) in running.spec.connections.iter().zip(&running.connections) {
        let labels = &[("connection", &*spec.name)];
        page.gauge("connections", "Open connections.", labels, listener.count());
        page.gauge(
            "connections_limit",
            "The max-connections, or less if the limit on open files is lower.",
            labels,
            engine.connection_limit(spec),
        );
    }
    for bulkhead in running.bulkheads.values() {
        let snapshot = snapshot(bulkhead);
        page.workers(&snapshot);
        page.requests(&snapshot);
        page.shares(bulkhead);
        page.fences(bulkhead.id(), &blamed);
        page.upstreams(bulkhead);
    }
    for pool in &engine.registered {
        let snapshot = pool.snapshot();
        page.workers(&snapshot);
        page.requests(&snapshot);
        page.fences(&snapshot.id, &blamed);
    }
    for upstream in Proxies::of(&engine.shared).views() {
        page.upstream(&upstream);
    }
    TextEncoder.encode_to_string(&page.0.into_values().collect::<Vec<_>>())
}

#[derive(Default)]
struct Page(BTreeMap<&'static str, MetricFamily>);

impl Page {
    fn server(&mut self, engine: &Engine, telemetry: &Telemetry) {
        let shared = &engine.shared;
        let ready = (!engine.shutdown.has_begun()).into();
        self.gauge("ready", "0 once a shutdown has begun.", &[], ready);
        let in_flight = engine.in_flight_anywhere();
        self.gauge("requests_in_flight", "Requests that are not yet answered.", &[], in_flight);
        self.gauge(
            "buffered_bytes",
            "What is used of the buffer-budget.",
            &[],
            shared.shares.memory.used(),
        );
        for (class, count) in telemetry.unrouted.by_class() {
            let help = "Answers to requests that had no pool.";
            self.counter("unrouted_answers_total", help, &[("class", class)], count);
        }
        for (index, lag) in shared.reactor.lag().into_iter().enumerate() {
            let help = "How long a selector has been away from its sockets.";
            let labels = &[("selector", &*index.to_string())];
            self.measure("selector_lag_seconds", help, labels, lag.as_secs_f64());
        }
        if let Some(dropped) = telemetry.dropped_lines() {
            let help = "Lines that could not be written.";
            self.counter("access_log_dropped_lines_total", help, &[], dropped);
        }
    }

    fn workers(&mut self, it: &PoolSnapshot) {
        let pool = ("pool", it.id.as_str());
        for (state, count) in [("idle", it.idle), ("busy", it.busy), ("blocked", it.blocked)] {
            self.gauge("pool_workers", "Live workers.", &[pool, ("state", state)], count);
        }
        for health in Health::ALL {
            let (help, labels) = ("1 for the pool's health.", [pool, ("health", health.label())]);
            self.gauge("pool_health", help, &labels, (it.health == health).into());
        }
        self.gauge("pool_min_workers", "The min.", &[pool], it.min);
        self.gauge("pool_max_workers", "The max.", &[pool], it.max);
        let help = "Workers that stand in for blocked ones.";
        self.gauge("pool_replacements", help, &[pool], it.replacements);
        let help = "1 while the blocked workers exceed the restart threshold.";
        self.gauge("pool_restart_recommended", help, &[pool], it.restart_recommended.into());
    }

    fn requests(&mut self, it: &PoolSnapshot) {
        let pool = ("pool", it.id.as_str());
        self.gauge("pool_queue_depth", "Requests that wait for a worker.", &[pool], it.queued);
        if let Some(limit) = it.max_queue {
            self.gauge("pool_queue_limit", "The max-queue, if there is one.", &[pool], limit);
        }
        for (cause, count) in &it.rejections {
            let help = "Requests that the server answered in a handler's place.";
            self.counter("pool_rejections_total", help, &[pool, ("cause", cause)], *count);
        }
        for (class, count) in &it.answers {
            let help = "Answers, with the rejections.";
            self.counter("pool_answers_total", help, &[pool, ("class", class)], *count);
        }
        self.counter("pool_panics_total", "Handlers that panicked.", &[pool], it.panics);
        let help = "Proxied attempts that failed, and bodies that broke off.";
        self.counter("pool_upstream_failures_total", help, &[pool], it.upstream_failures);
        self.histogram("pool_queue_wait_seconds", "Time until a worker.", &[pool], &it.queue_wait);
        self.histogram("pool_service_time_seconds", "Time on a worker.", &[pool], &it.service_time);
    }

    fn shares(&mut self, bulkhead: &Bulkhead) {
        let (pool, shares) = (&[("pool", bulkhead.id())], &bulkhead.shares);
        let help = "What the pool uses of the buffer-budget.";
        self.gauge("pool_buffered_bytes", help, pool, shares.memory.held());
        let help = "Files and upstream sockets that the pool's requests use.";
        self.gauge("pool_descriptors", help, pool, shares.descriptors.held());
    }

    fn fences(&mut self, pool: &str, blamed: &[Blamed]) {
        let count = blamed.iter().filter(|it| it.blame.fenced && it.pool == pool).count();
        self.gauge("pool_fenced_routes", "Routes that are fenced off.", &[("pool", pool)], count);
    }

    fn upstreams(&mut self, bulkhead: &Bulkhead) {
        let Some(usage) = ProxyUsage::of(bulkhead) else { return };
        let pool = ("pool", bulkhead.id());
        for (state, count) in [("leased", usage.leased), ("idle", usage.idle)] {
            let help = "The proxy's connections.";
            self.gauge("pool_upstream_connections", help, &[pool, ("state", state)], count);
        }
        let help = "Calls that wait for a connection.";
        self.gauge("pool_upstream_waiting", help, &[pool], usage.connecting);
        let help = "Bytes of bodies in temporary files.";
        self.measure("pool_spooled_bytes", help, &[pool], usage.spooled_bytes as f64);
    }

    fn upstream(&mut self, it: &UpstreamView) {
        let upstream = ("upstream", it.address.as_str());
        let help = "0 while it is down, stalled, draining or removed.";
        self.gauge("upstream_up", help, &[upstream], (it.state == "up").into());
        let is_down = matches!(it.state, "down" | "stalled");
        self.gauge("upstream_down", "1 while it is down or stalled.", &[upstream], is_down.into());
        if let Some(workers) = it.workers {
            self.gauge("upstream_workers", "What it can work on at once.", &[upstream], workers);
        }
        self.gauge(
            "upstream_busy",
            "Requests at it, abandoned ones included.",
            &[upstream],
            it.busy,
        );
        self.gauge("upstream_queued", "Requests that wait for it.", &[upstream], it.queued);
        self.counter("upstream_requests_total", "Requests sent to it.", &[upstream], it.requests);
        let help = "Attempts that failed, and bodies that broke off.";
        self.counter("upstream_failures_total", help, &[upstream], it.failures);
    }

    fn gauge(&mut self, name: &'static str, help: &str, labels: Labels<'_>, count: usize) {
        self.measure(name, help, labels, count as f64);
    }

    fn measure(&mut self, name: &'static str, help: &str, labels: Labels<'_>, value: f64) {
        let mut gauge = proto::Gauge::default();
        gauge.set_value(value);
        self.sample(name, help, MetricType::GAUGE, labels).set_gauge(gauge);
    }

    fn counter(&mut self, name: &'static str, help: &str, labels: Labels<'_>, count: u64) {
        let mut counter = proto::Counter::default();
        counter.set_value(count as f64);
        self.sample(name, help, MetricType::COUNTER, labels).set_counter(counter);
    }

    fn histogram(&mut self, name: &'static str, help: &str, labels: Labels<'_>, times: &Histogram) {
        let mut so_far = 0;
        let buckets = times.buckets().filter_map(|(bound, count)| {
            so_far += count;
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(bound.as_secs_f64());
            bucket.set_cumulative_count(so_far);
            // The encoder adds the infinite one, and none this short is worth a series.
            (Duration::from_micros(64)..Duration::MAX).contains(&bound).then_some(bucket)
        });
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(times.count());
        histogram.set_sample_sum(times.sum().as_secs_f64());
        self.sample(name, help, MetricType::HISTOGRAM, labels).set_histogram(histogram);
    }

    fn sample(
        &mut self,
        name: &'static str,
        help: &str,
        kind: MetricType,
        labels: Labels<'_>,
    ) -> &mut Metric {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("cofferdam_{name}"));
            family.set_help(help.into());
            family.set_field_type(kind);
            family
        });
        let labels = labels.iter().map(|&(name, value)| {
            let mut label = LabelPair::default();
            label.set_name(name.into());
            label.set_value(value.into());
            label
        });
        family.mut_metric().push_mut(Metric::from_label(labels.collect()))
    }
}
