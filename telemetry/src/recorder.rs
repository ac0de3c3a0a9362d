//! Hands each finished request to the metrics and the access logs, which start and stop with their server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use cofferdam_connector::server::RefusedRequest;
use cofferdam_engine::bulkhead::Refusal;
use cofferdam_engine::lifecycle::{Change, Commit, Engine, Extension};
use cofferdam_engine::request::{Finished, Observer, RequestId, RequestState};
use cofferdam_engine::spec::{Problems, ServerSpec};
use cofferdam_engine::{Outcome, ServerError};

use crate::access_log::{ConfiguredLogs, Line, OpenLog};
use crate::traffic::{Answers, Clients, Counts, Traffic};
use crate::{AccessLog, ClientRates, Metrics, StateFolder};

/// One server's metrics and access logs.
pub struct Telemetry {
    /// Answers to requests that never had a pool, such as a 404.
    pub(crate) unrouted: Answers,
    clients: Clients,
    /// The program's own log.
    access_log: Option<OpenLog>,
    configured_logs: ConfiguredLogs,
    logs_credentials: bool,
    metrics: Option<Metrics>,
    state_folder: Option<Arc<StateFolder>>,
}

impl Telemetry {
    /// Opens the log. Give the result to the engine as its observer and as an extension.
    pub fn start(
        log: Option<&AccessLog>,
        logs_credentials: bool,
        metrics: Option<Metrics>,
        state_folder: Option<Arc<StateFolder>>,
    ) -> Result<Arc<Self>, ServerError> {
        let access_log = log.map(AccessLog::open).transpose()?;
        Ok(Arc::new(Self {
            unrouted: Answers::default(),
            clients: Clients::default(),
            configured_logs: ConfiguredLogs::new(access_log.is_some()),
            access_log,
            logs_credentials,
            metrics,
            state_folder,
        }))
    }

    /// Begins to read the engine, once that has started.
    pub fn follow(self: &Arc<Self>, engine: &Arc<Engine>) {
        if let Some(metrics) = &self.metrics {
            metrics.follow(engine, self);
        }
    }

    /// Returns the page of metrics, if metrics are kept.
    pub fn metrics(&self) -> Option<Metrics> {
        self.metrics.clone()
    }

    /// Returns the folder for what must outlive the process, if there is one.
    pub fn state_folder(&self) -> Option<Arc<StateFolder>> {
        self.state_folder.clone()
    }

    /// Returns the clients that use the most, heaviest first. They are counted with the metrics.
    pub fn clients(&self, engine: &Engine) -> Vec<ClientRates> {
        self.clients.heaviest(&engine.running.load_full().bulkheads)
    }

    /// Opens each access log again by its name, after a rotation.
    pub fn reopen_logs(&self) {
        self.access_log.iter().for_each(OpenLog::reopen);
        self.configured_logs.reopen();
    }

    /// Returns the lines that the access logs have lost, or `None` if there is no log.
    pub(crate) fn dropped_lines(&self) -> Option<u64> {
        let own = self.access_log.as_ref().map(OpenLog::dropped);
        own.into_iter().chain(self.configured_logs.dropped()).reduce(|a, b| a + b)
    }
}

impl Observer for Telemetry {
    fn is_active(&self) -> bool {
        self.metrics.is_some() || self.logs_requests()
    }

    fn needs_routes(&self) -> bool {
        self.metrics.is_some() || self.access_log.is_some()
    }

    fn logs_requests(&self) -> bool {
        self.access_log.is_some() || self.configured_logs.has_any()
    }

    fn count(&self, state: &RequestState, request: &Finished<'_>) {
        if self.metrics.is_some() {
            let counts = Counts::of(request);
            Traffic::record(state, &counts);
            if let Some(client) = state.client() {
                self.clients.record(client, &counts);
            }
        }
    }

    fn finished(&self, request: &Finished<'_>) {
        // A client that left the queue is given a 503 in case it still reads, but most never do.
        let status = request.status.filter(|_| request.refusal != Some(Refusal::ClientGone));
        match request.state {
            _ if self.metrics.is_none() => {}
            Some(state) => Traffic::of(&state.route.bulkhead).answers.count(status),
            None => self.unrouted.count(status),
        }
        if self.logs_requests() {
            // The canonical path, so that `/admin;.png` cannot hide a request.
            let route = request.state.map(|state| (state.route.host(), state.route.path()));
            self.log(route, Line::of_finished(request, status));
        }
    }

    fn refused(&self, request: &RefusedRequest<'_>) {
        self.unrouted.count(Some(request.status));
        if self.logs_requests() {
            self.log(None, Line::of_refused(request, &RequestId::next()));
        }
    }
}

impl Telemetry {
    fn log(&self, host_and_path: Option<(&str, &str)>, mut line: Line<'_>) {
        if !self.logs_credentials {
            line.mask_credentials();
        }
        if let Some(log) = &self.access_log {
            log.record(&line);
        }
        if self.configured_logs.has_any() {
            let (host, path) = host_and_path.unzip();
            self.configured_logs.record(host, path.unwrap_or_default(), &line);
        }
    }
}

impl Extension for Telemetry {
    fn dry_run(&self, spec: &ServerSpec, problems: &mut Problems) {
        self.configured_logs.dry_run(&spec.access_logs, problems);
    }

    fn own_paths(&self, _: &ServerSpec) -> Vec<PathBuf> {
        self.access_log.iter().map(|log| log.path.clone()).collect()
    }

    fn prepare<'a>(&'a self, change: Change<'a>) -> Result<Commit<'a>, ServerError> {
        let logs = self.configured_logs.prepare(&change.new.access_logs)?;
        Ok(Box::new(move || self.configured_logs.commit(logs)))
    }

    fn tick(&self, engine: &Engine) {
        if self.metrics.is_some() {
            let now = Instant::now();
            engine.running.load_full().bulkheads.values().for_each(|it| Traffic::tick(it, now));
            self.clients.tick(now);
        }
    }

    fn close(&self, _: &Outcome) {
        self.configured_logs.commit(Vec::new());
        self.access_log.iter().for_each(OpenLog::close);
    }
}
