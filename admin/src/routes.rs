//! The admin listener's routes, and the form of its answers.

use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use async_lock::OnceCell;
use cofferdam_connector::Body;
use cofferdam_connector::reactor::{LocalFuture, timeout};
use cofferdam_connector::server::{Answer, Dispatcher, Inbound, Upload};
use cofferdam_engine::lifecycle::Engine;
use cofferdam_engine::{Error, Outcome, ServerError};
use cofferdam_pool::{Pool, Queue};
use cofferdam_proxy::Proxies;
use cofferdam_telemetry::{Metrics, Sampler, Telemetry};
use http::header::{self, HeaderValue};
use http::{Method, Response, StatusCode};
use serde::Serialize;
use serde_json::{Value, json};

use super::actions::Action;
use super::commands::Command;
use super::guard::Guard;
use super::levers::Levers;
use super::views::Query;
use super::{Admin, dashboard, views};

type Result<T = Response<Body>> = std::result::Result<T, Error>;

/// How long a scrape waits for the program's own metrics.
const OWN_METRICS_TIMEOUT: Duration = Duration::from_secs(1);
const NOT_SAVED: &str = "The state folder cannot be written, so a restart forgets this change.";

pub(crate) struct Api {
    pub(crate) settings: Admin,
    pub(crate) guard: Guard,
    pub(crate) metrics: Metrics,
    /// Renders the program's own metrics, if it has any.
    pub(crate) own_metrics: Option<Pool>,
    pub(crate) sampler: Arc<Sampler>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) levers: Arc<Levers>,
    pub(crate) changes: Pool,
    pub(crate) traces: Pool,
    /// Set before the first request.
    pub(crate) engine: OnceLock<Weak<Engine>>,
    pub(crate) shutdown_outcome: OnceCell<Outcome>,
    pub(crate) started: Instant,
}

impl Dispatcher for Api {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        Box::pin(async move {
            let mut response = self.route(request).await.unwrap_or_else(|error| explain(&error));
            let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
            let headers = response.headers_mut();
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            if is_unauthorized {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            response.into()
        })
    }
}

impl Api {
    async fn route(&self, request: Inbound) -> Result {
        let Inbound { head, upload, peer, .. } = request;
        let engine = self.engine.get().and_then(Weak::upgrade);
        let engine = engine.ok_or_else(|| refused(ServerError::Stopping))?;
        let (path, is_read_only) =
            (head.uri.path(), matches!(head.method, Method::GET | Method::HEAD));
        let admitted = self.guard.admit(&head.headers, &peer);
        match path {
            "/healthz" if is_read_only => return Ok(probe(self.health_problem(&engine))),
            "/readyz" if is_read_only => return Ok(probe(readiness_problem(&engine).await)),
            "/metrics" if is_read_only => {
                return Ok(typed(Metrics::CONTENT_TYPE, self.scrape().await));
            }
            "/" if is_read_only => return dashboard::page(admitted),
            _ => admitted?,
        }
        let name = path.strip_prefix("/api/").unwrap_or_default();
        let unknown =
            || Error::new(StatusCode::NOT_FOUND, format!("there is no {} {path}", head.method));
        match name {
            _ if is_read_only => {
                let query = Query::parse(head.uri.query());
                self.view(name, query, engine).await?.ok_or_else(unknown)
            }
            _ if head.method != Method::POST => Err(unknown()),
            "shutdown" => self.shut_down(engine).await,
            _ => {
                let arguments = arguments(upload).await?;
                let command = Command::parse(name, arguments.clone()).ok_or_else(unknown)?;
                let (command, began) = (command.map_err(bad_request)?, self.sampler.now());
                let action = Action::of(name, &arguments, &engine);
                let (pool, description) = action.map(|it| (it.pool, it.description)).unzip();
                let answer = self.run(command, description, engine).await?;
                if let Some(description) = answer["description"].as_str() {
                    let pool = pool.flatten();
                    self.sampler.journal().note_action(began, pool.as_deref(), description);
                }
                reply(&answer)
            }
        }
    }

    /// Returns `None` if no view has this name.
    async fn view(
        &self,
        name: &str,
        query: Query,
        engine: Arc<Engine>,
    ) -> Result<Option<Response<Body>>> {
        let answer = match name {
            "status" => views::status(&engine, self),
            "pools" => views::pools(&engine),
            "routes" => json!({ "routes": views::routes(&engine) }),
            "clients" => views::clients(&engine, self),
            "rules" => self.levers.view(&engine),
            "upstreams" => json!({ "upstreams": views::upstreams(&engine) }),
            "incidents" => views::incidents(&self.sampler, &query),
            "history" => views::history(&self.sampler, &query).map_err(refused)?,
            "overview" => views::overview(&engine, self, &query),
            "advice" => views::advice(&engine, &query),
            "explain" => json!(views::explain(&engine, &query).map_err(refused)?),
            "threads" => self.trace(move || views::threads(&engine)).await?,
            "stacks" => self.trace(move || views::stacks(&engine, &query)).await?,
            _ => return Ok(None),
        };
        reply(&answer).map(Some)
    }

    /// The program's own metrics may hang or panic in an incident. The server's are sent anyway.
    async fn scrape(&self) -> String {
        let Some(pool) = &self.own_metrics else { return self.metrics.render_server() };
        let metrics = self.metrics.clone();
        let own = timeout(OWN_METRICS_TIMEOUT, pool.run(move || metrics.render_sources())).await;
        let own = own.and_then(std::result::Result::ok);
        let missing = "# The program's own metrics panicked, or took over a second.\n";
        self.metrics.render_server() + own.as_deref().unwrap_or(missing)
    }

    /// Runs a view that takes stack traces, so that this selector goes on answering meanwhile.
    async fn trace(&self, view: impl FnOnce() -> Value + Send + 'static) -> Result<Value> {
        let busy = |_| Error::new(StatusCode::SERVICE_UNAVAILABLE, "too many traces are waiting");
        Ok(self.traces.submit(view).map_err(busy)?.await?)
    }

    fn health_problem(&self, engine: &Engine) -> Option<String> {
        let running = engine.running.load();
        let own = running.bulkheads.values().map(|it| (it.id(), it.status()));
        let registered = engine.registered.iter().map(|it| (it.id.as_str(), it.status()));
        let mut pools = self.settings.strict_health.then(|| own.chain(registered))?;
        let (sick, _) = pools.find(|(_, status)| status.restart_recommended())?;
        Some(format!("a restart is recommended for {sick}"))
    }

    async fn run(
        &self,
        command: Command,
        description: Option<String>,
        engine: Arc<Engine>,
    ) -> Result<Value> {
        // It cannot block, and may be what a change that hangs is waiting for.
        if let Command::Interrupt { .. } = command {
            return command
                .run(description, &engine, &self.settings, &self.levers)
                .map_err(refused);
        }
        let (settings, levers) = (self.settings.clone(), Arc::clone(&self.levers));
        let running = self.changes.submit(move || {
            let mut answer = command.run(description, &engine, &settings, &levers)?;
            if answer["id"].is_u64() && !levers.save(&engine) && answer["warning"].is_null() {
                answer["warning"] = NOT_SAVED.into();
            }
            Ok(answer)
        });
        let busy = |_| Error::new(StatusCode::SERVICE_UNAVAILABLE, "too many changes are waiting");
        running.map_err(busy)?.await?.map_err(refused)
    }

    async fn shut_down(&self, engine: Arc<Engine>) -> Result {
        engine.begin_shutdown(|engine| {
            // The shutdown closes this selector, and so cannot run on it.
            self.changes.set_queue(Queue::Unbounded);
            _ = self.changes.execute(move || engine.shut_down());
        });
        reply(&match self.shutdown_outcome.wait().await {
            Outcome::RequestsActive(requests) => {
                let cut_off: Value = requests.iter().map(ToString::to_string).collect();
                json!({ "outcome": "RequestsActive", "cut_off": cut_off })
            }
            _ => json!({ "outcome": "Idle", "cut_off": [] }),
        })
    }
}

async fn readiness_problem(engine: &Engine) -> Option<String> {
    // After an upgrade the server is ready, though this process drains.
    if engine.shutdown.has_begun() && engine.shutdown.successor().is_none() {
        return Some("shutting down".into());
    }
    let running = engine.running.load_full();
    let is_lost = Proxies::of(&engine.shared).have_lost_every_upstream(&running.spec).await;
    is_lost.then(|| "no upstream works".into())
}

async fn arguments(upload: Upload) -> Result<Value> {
    // The listener's limit is below the size that arrives whole.
    match upload.receive(None).await?.as_bytes().filter(|bytes| !bytes.is_empty()) {
        Some(bytes) => serde_json::from_slice(bytes).map_err(bad_request),
        None => Ok(json!({})),
    }
}

fn probe(health_problem: Option<String>) -> Response<Body> {
    match health_problem {
        Some(cause) => Answer::error(StatusCode::SERVICE_UNAVAILABLE, cause).response,
        None => typed("text/plain; charset=utf-8", "ok\n".into()),
    }
}

fn bad_request(cause: serde_json::Error) -> Error {
    Error::new(StatusCode::BAD_REQUEST, cause)
}

fn refused(cause: ServerError) -> Error {
    let status = match cause {
        ServerError::Unknown(_) => StatusCode::NOT_FOUND,
        ServerError::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    Error::new(status, cause)
}

fn explain(error: &Error) -> Response<Body> {
    let mut response =
        typed("application/json", format!("{}\n", json!({ "error": error.to_string() })));
    *response.status_mut() = error.status();
    response
}

fn reply(value: &impl Serialize) -> Result {
    Ok(typed("application/json", serde_json::to_string(value)? + "\n"))
}

pub(crate) fn typed(media_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
