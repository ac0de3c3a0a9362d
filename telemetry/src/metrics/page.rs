//! `/metrics`, read off the running server at each scrape.

use cofferdam_engine::bulkhead::{Blamed, Bulkhead};
use cofferdam_engine::lifecycle::{Engine, PoolSnapshot};
use cofferdam_monitor::journal::{Health, Symptom};
use cofferdam_proxy::{Proxies, ProxyUsage, UpstreamView};

use super::families::Page;
use crate::traffic::{TIME_BOUNDS, Traffic};
use crate::{Telemetry, snapshot};

/// Returns every metric in Prometheus' text format.
pub(super) fn render(engine: &Engine, telemetry: &Telemetry) -> prometheus::Result<String> {
    let (running, mut page) = (engine.running.load(), Page::default());
    let blamed = engine.fences.blamed();
    page.server(engine, telemetry);
    page.incidents(engine);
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
        page.routes(bulkhead);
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
    page.into_text()
}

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
        let rules = engine.settings.operator_rules.list().len();
        self.gauge("operator_rules", "The operator's rules in force.", &[], rules);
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

    fn routes(&mut self, bulkhead: &Bulkhead) {
        for (route, counts) in Traffic::totals(bulkhead) {
            let (pool, route) = (("pool", bulkhead.id()), ("route", route.as_str()));
            for (outcome, count) in [
                ("served", counts.answered() - counts.failed),
                ("failed", counts.failed),
                ("refused", counts.refused),
                ("given_up", counts.given_up),
            ] {
                let labels = &[pool, route, ("outcome", outcome)];
                self.counter("route_requests_total", "Requests that have ended.", labels, count);
            }
            let (help, buckets) =
                ("Time from arrival to answer.", TIME_BOUNDS.into_iter().zip(counts.within));
            let total = (counts.answered(), counts.answer_time);
            self.buckets("route_duration_seconds", help, &[pool, route], buckets, total);
        }
    }

    fn incidents(&mut self, engine: &Engine) {
        let journal = engine.sampler.journal();
        let open = journal.incidents().filter(|it| it.ended.is_none());
        let open: Vec<_> = open.map(|it| (it.pool.clone(), it.symptom)).collect();
        let newest = journal.incidents().next().map_or(0, |it| it.id);
        drop(journal);
        self.counter("incidents_total", "Incidents that have begun.", &[], newest);
        let running = engine.running.load();
        for pool in running.bulkheads.keys().chain(engine.registered.iter().map(|it| &it.id)) {
            for (symptom, word) in [
                (Symptom::Overload, "overload"),
                (Symptom::Fail, "fail"),
                (Symptom::Hang, "hang"),
                (Symptom::Down, "down"),
            ] {
                let count = open.iter().filter(|it| it.0 == *pool && it.1 == symptom).count();
                let labels = &[("pool", pool.as_str()), ("symptom", word)];
                self.gauge("pool_open_incidents", "Incidents that go on.", labels, count);
            }
        }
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
}
