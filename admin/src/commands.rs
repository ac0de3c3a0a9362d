//! The changes that the admin API takes, as their JSON describes them.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_config::PoolSettings;
use cofferdam_engine::ServerError;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_engine::operator_rules::Action;
use cofferdam_engine::spec::Workers;
use cofferdam_engine::spec::{AppSpec, Certificate, ContextPool, HostSpec};
use cofferdam_router::Group;
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantNames;

use super::Admin;
use super::levers::{Levers, NewRule, Recorded, Setting, drain_warning};
use super::new_connection::NewConnection;
use super::values::MaxQueue;

#[derive(Deserialize, VariantNames)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Command {
    Interrupt {
        request_id: String,
    },
    Resize {
        pool: String,
        min: Option<usize>,
        max: Option<usize>,
        max_queue: Option<MaxQueue>,
    },
    Drain {
        upstream: String,
        draining: bool,
        #[serde(default)]
        dry_run: bool,
    },
    Observe {
        observe: bool,
        pool: Option<String>,
    },
    Block(Requests),
    Limit {
        target: String,
        seconds: Option<NonZeroU32>,
        at_once: Option<NonZeroU32>,
        per_second: Option<NonZeroU32>,
    },
    Exempt(Requests),
    Prefer(Requests),
    Undo {
        id: u64,
    },
    Deploy(Deploy),
    Undeploy {
        id: String,
    },
    AddListener(Box<NewConnection>),
    RemoveListener {
        name: String,
    },
    AddHost {
        name: String,
        host_names: Vec<String>,
        pool: Option<PoolSettings>,
        certificate_file: Option<PathBuf>,
        key_file: Option<PathBuf>,
    },
    RemoveHost {
        name: String,
    },
    Reload {
        #[serde(default)]
        dry_run: bool,
    },
    Upgrade {},
    Press {
        button: String,
    },
}

/// The requests of a rule, and for how long it lasts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Requests {
    target: String,
    seconds: Option<NonZeroU32>,
}

/// What a command has done.
#[derive(Default)]
struct Done {
    /// What its answer has beside `ok`.
    details: Vec<(&'static str, Value)>,
    previous: Option<Setting>,
    /// Set if it has made its own entry in the record.
    recorded: Option<Recorded>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Deploy {
    id: String,
    path: PathBuf,
    context_path: Option<String>,
    host: Option<String>,
    /// One more context pool: a service group if it has `uris`, and else the base.
    pool: Option<PoolSettings>,
    pool_name: Option<String>,
    #[serde(default)]
    uris: Vec<String>,
}

impl Command {
    /// Returns `None` if no command has this name.
    pub(crate) fn parse(name: &str, arguments: Value) -> Option<serde_json::Result<Self>> {
        Self::VARIANTS.contains(&name).then(|| serde_json::from_value(json!({ name: arguments })))
    }

    /// Returns its answer. It is recorded under `description`, which a dry run does not have.
    pub(crate) fn run(
        self,
        description: Option<String>,
        engine: &Arc<Engine>,
        admin: &Admin,
        levers: &Levers,
    ) -> Result<Value, ServerError> {
        let Done { mut details, previous, recorded } = self.carry_out(engine, admin, levers)?;
        if let Some(Recorded { id, description }) =
            recorded.or_else(|| Some(levers.record(description?, previous)))
        {
            details.extend([("id", id.into()), ("description", description.into())]);
            details.push(("can_undo", levers.can_undo(id).into()));
        }
        Ok([("ok", true.into())].into_iter().chain(details).collect())
    }

    fn carry_out(
        self,
        engine: &Arc<Engine>,
        admin: &Admin,
        levers: &Levers,
    ) -> Result<Done, ServerError> {
        let mut done = Done::default();
        let add = |action, Requests { target, seconds }| {
            levers.add(NewRule::new(action, &target, seconds)?, engine).map(Some)
        };
        match self {
            Self::Interrupt { request_id } => engine.interrupt(&request_id)?,
            Self::Resize { pool, min, max, max_queue } => {
                let max_queue = max_queue.map(|limit| limit.0);
                done.previous = Setting::Size { pool, min, max, max_queue }.apply(engine)?;
            }
            Self::Drain { upstream, draining, dry_run } => {
                let warning = drain_warning(&upstream, engine)?.filter(|_| draining);
                done.details.extend(warning.map(|it| ("warning", it.into())));
                if !dry_run {
                    done.previous = Setting::Drain { upstream, draining }.apply(engine)?;
                }
            }
            Self::Observe { observe, pool } => {
                done.previous =
                    Setting::observe(pool.as_deref(), observe, engine)?.apply(engine)?;
            }
            Self::Block(requests) => done.recorded = add(Action::Block, requests)?,
            Self::Limit { target, seconds, at_once, per_second } => {
                let action = Action::Limit { at_once, per_second };
                done.recorded = add(action, Requests { target, seconds })?;
            }
            Self::Exempt(requests) => done.recorded = add(Action::Exempt, requests)?,
            Self::Prefer(requests) => done.recorded = add(Action::Prefer, requests)?,
            Self::Undo { id } => done.recorded = Some(levers.undo(id, engine)?),
            Self::Deploy(deploy) => engine.deploy(deploy.app(engine)?)?,
            Self::Undeploy { id } => engine.undeploy(&id)?,
            Self::AddListener(connection) => {
                let connection = connection.spec()?;
                let name = connection.name.clone();
                engine.add_connection(connection)?;
                done.details.push(("address", json!(engine.running.load().address(&name))));
            }
            Self::RemoveListener { name } => engine.remove_connection(&name)?,
            Self::AddHost { name, host_names, pool, certificate_file, key_file } => {
                let refuse = |cause| ServerError::part("virtual host", &name, cause);
                let workers = pool.as_ref().map(Workers::try_from).transpose().map_err(refuse)?;
                let tls = match (certificate_file, key_file) {
                    (Some(chain), Some(key)) => Some(Certificate::new(chain, key)),
                    (None, None) => None,
                    _ => return Err(refuse("give both certificate_file and key_file".into())),
                };
                engine.add_host(HostSpec { tls, ..HostSpec::new(name, host_names, workers) })?;
            }
            Self::RemoveHost { name } => engine.remove_host(&name)?,
            Self::Reload { dry_run } => {
                let difference = if dry_run { engine.reload_dry_run() } else { engine.reload() }?;
                done.details = vec![("dry_run", dry_run.into()), ("difference", difference.into())];
            }
            Self::Upgrade {} => done.details.push(("pid", engine.hand_over()?.into())),
            Self::Press { button } => {
                let found = admin.buttons.iter().find(|it| it.label == button);
                (found.ok_or_else(|| ServerError::unknown("button", &button))?.action)();
            }
        }
        Ok(done)
    }
}

impl Deploy {
    /// A redeploy stays on its host and at its context path, unless it is told otherwise.
    fn app(self, engine: &Engine) -> Result<AppSpec, ServerError> {
        let running = engine.running.load_full();
        let deployed = running.spec.apps.iter().find(|app| app.id == self.id);
        let context_path = self.context_path.or(deployed.map(|app| app.context_path.clone()));
        let files = engine.settings.files.as_ref().expect("a server with an admin can read files");
        let mut app = files.read_app(&self.path, &self.id, context_path.as_deref())?;
        app.host = self.host.or(deployed.and_then(|app| app.host.clone()));
        let refuse = |cause| ServerError::part("application", &self.id, cause);
        match (self.pool, self.pool_name) {
            (None, None) if self.uris.is_empty() => Ok(app),
            (Some(pool), Some(name)) => {
                let group = (!self.uris.is_empty()).then(|| Group::new(self.uris));
                app.pools.push(ContextPool {
                    name,
                    group,
                    workers: Workers::try_from(&pool).map_err(refuse)?,
                });
                Ok(app)
            }
            _ => Err(refuse("an extra pool needs a name, a min and a max".into())),
        }
    }
}
