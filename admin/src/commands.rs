//! The changes that the admin API takes, as their JSON describes them.

use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_config::PoolSettings;
use cofferdam_engine::ServerError;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_engine::spec::Workers;
use cofferdam_engine::spec::{AppSpec, Certificate, ContextPool, HostSpec};
use cofferdam_proxy::Proxies;
use cofferdam_router::Group;
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantNames;

use super::Admin;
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
        min: usize,
        max: usize,
        max_queue: Option<MaxQueue>,
    },
    Drain {
        upstream: String,
        draining: bool,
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

    pub(crate) fn run(self, engine: &Arc<Engine>, admin: &Admin) -> Result<Value, ServerError> {
        match self {
            Self::Interrupt { request_id } => engine.interrupt(&request_id)?,
            Self::Resize { pool, min, max, max_queue } => {
                engine.resize(&pool, min..=max, max_queue.map(|limit| limit.0))?
            }
            Self::Drain { upstream, draining } => {
                let found = Proxies::of(&engine.shared).set_draining(&upstream, draining);
                found.ok_or_else(|| ServerError::unknown("upstream", &upstream))?;
            }
            Self::Deploy(deploy) => engine.deploy(deploy.app(engine)?)?,
            Self::Undeploy { id } => engine.undeploy(&id)?,
            Self::AddListener(connection) => {
                let connection = connection.spec()?;
                let name = connection.name.clone();
                engine.add_connection(connection)?;
                return Ok(json!({ "ok": true, "address": engine.running.load().address(&name) }));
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
                return Ok(json!({ "ok": true, "dry_run": dry_run, "difference": difference }));
            }
            Self::Upgrade {} => return Ok(json!({ "ok": true, "pid": engine.hand_over()? })),
            Self::Press { button } => {
                let found = admin.buttons.iter().find(|it| it.label == button);
                (found.ok_or_else(|| ServerError::unknown("button", &button))?.action)();
            }
        }
        Ok(json!({ "ok": true }))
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
