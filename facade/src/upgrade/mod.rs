//! Replaces the running program by a new one, with no gap. `messages` has the steps.

mod channel;
mod inherited_places;
mod messages;
mod new_process;
mod old_process;
mod remote_places;
mod supervisor;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{env, fmt, io, process};

use channel::Writer;
use cofferdam_admin::AdminService;
use cofferdam_engine::Cause;
use cofferdam_engine::lifecycle::{Bulkheads, Engine, InheritedSockets, UpgradeHooks};
use cofferdam_engine::request::Shared;
use new_process::Predecessor;
use old_process::Handover;
use parking_lot::Mutex;

use crate::{Server, ServerBuilder, ServerError};

/// Tells a process that an upgrade started it, and from which path.
const PROGRAM_VARIABLE: &str = "COFFERDAM_UPGRADE";

/// Lets a server take sockets from systemd, and hand itself over to a new version of its program.
///
/// ```no_run
/// use cofferdam::{Listener, Server, Signals, Upgrades, Workers};
///
/// let (upgrades, signals) = (Upgrades::from_env()?, Signals::install()?);
/// let server = Server::builder()
///     .listener(Listener::http("web", "127.0.0.1:8080", Workers::new(4..=32)))
///     .upgrades(upgrades)
///     .start()?;
/// // After SIGUSR2, this returns once the new process serves and this one has drained.
/// signals.run(&server);
/// # Ok::<(), cofferdam::ServerError>(())
/// ```
#[must_use]
pub struct Upgrades {
    program: PathBuf,
    timeout: Duration,
    pid_file: Option<PathBuf>,
    sockets: Arc<InheritedSockets>,
    predecessor: Option<Predecessor>,
    /// Set once the server has started.
    admin: OnceLock<Weak<AdminService>>,
    /// Held throughout an upgrade.
    under_way: Mutex<()>,
    /// The channel to the process that has replaced this one.
    successor: OnceLock<Writer>,
}

impl Upgrades {
    /// Takes what systemd or the old process has passed to this one.
    ///
    /// Call it first in `main`, before any thread starts: it removes `LISTEN_FDS` from the environment.
    pub fn from_env() -> Result<Self, ServerError> {
        let failed = |what: &'static str| {
            move |cause: io::Error| ServerError::server(format!("cannot {what}: {cause}"))
        };
        let sockets = InheritedSockets::default();
        supervisor::passed_sockets()
            .and_then(|passed| passed.into_iter().try_for_each(|it| sockets.add(it, None)))
            .map_err(failed("use a socket from systemd"))?;
        let given_path = env::var_os(PROGRAM_VARIABLE);
        let predecessor = given_path.as_ref().map_or(Ok(None), |_| Predecessor::connect(&sockets));
        let predecessor = predecessor.map_err(failed("take over from the old process"))?;
        let program = match given_path.filter(|_| predecessor.is_some()) {
            Some(path) => path.into(),
            // Without /proc, the server still starts.
            None => supervisor::program_path().unwrap_or_else(|_| env::args_os().take(1).collect()),
        };
        Ok(Self {
            program,
            timeout: Duration::from_secs(30),
            pid_file: None,
            sockets: Arc::new(sockets),
            predecessor,
            admin: OnceLock::new(),
            under_way: Mutex::default(),
            successor: OnceLock::new(),
        })
    }

    /// Sets how long a new process has to become ready, before it is killed. Default: 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Keeps the id of the process that serves in this file, and removes it at a shutdown.
    pub fn pid_file(self, path: impl Into<PathBuf>) -> Self {
        Self { pid_file: Some(path.into()), ..self }
    }

    /// Starts the server, and tells the old process or systemd how that went.
    pub(crate) fn start(
        self: Arc<Self>,
        mut builder: ServerBuilder,
    ) -> Result<Server, ServerError> {
        builder.settings.own_paths.extend(self.pid_file.clone());
        builder.settings.sockets = Arc::clone(&self.sockets);
        builder.settings.upgrades = Some(Arc::clone(&self) as _);
        let Some(predecessor) = &self.predecessor else {
            let server = self.launch(builder)?;
            supervisor::announce(process::id(), self.pid_file.as_deref())?;
            return Ok(server);
        };
        builder.admin = builder.admin.map(|admin| admin.or_token(predecessor.admin_token.clone()));
        let report = |error: &ServerError| predecessor.report_failure(error);
        let server = self.launch(builder).inspect_err(report)?;
        predecessor.await_links(&server.engine).inspect_err(report)?;
        predecessor.report_success();
        Ok(server)
    }

    fn launch(&self, builder: ServerBuilder) -> Result<Server, ServerError> {
        let server = Server::launch(builder, true)?;
        self.admin.get_or_init(|| server.admin.as_ref().map(Arc::downgrade).unwrap_or_default());
        self.sockets.close_unused();
        Ok(server)
    }

    fn try_upgrade(&self, engine: &Arc<Engine>) -> Result<u32, Cause> {
        supervisor::check_process_may_end()?;
        let _under_way = self.under_way.try_lock().ok_or("another upgrade is under way")?;
        let _no_changes =
            engine.pause_changes(self.timeout).ok_or("a reload or a change has not ended")?;
        if let Some(pid) = engine.shutdown.successor() {
            return Err(format!("process {pid} has already taken over").into());
        }
        let admin = self.admin.get().filter(|_| !engine.shutdown.has_begun());
        let admin = admin.ok_or(ServerError::Stopping)?.upgrade();
        tracing::info!("upgrade: starting {}", self.program.display());
        let handover = Handover::start(engine, &self.program)
            .map_err(|cause| format!("cannot run {}: {cause}", self.program.display()))?;
        let (pid, channel) = handover.run(admin.as_deref(), self.timeout)?;
        self.successor.get_or_init(|| channel);
        engine.stop_accepting_for_successor();
        admin.inspect(|admin| admin.stop_accepting());
        if let Err(error) = supervisor::announce(pid, self.pid_file.as_deref()) {
            tracing::error!("{error}");
        }
        Ok(pid)
    }
}

impl UpgradeHooks for Upgrades {
    fn before_serving(
        &self,
        shared: &Arc<Shared>,
        bulkheads: &Bulkheads,
    ) -> Result<(), ServerError> {
        let Some(predecessor) = &self.predecessor else { return Ok(()) };
        let taken_over = predecessor.take_over(shared, bulkheads);
        taken_over.map_err(|cause| {
            ServerError::server(format!("the old process has ended the upgrade: {cause}"))
        })
    }

    fn upgrade(&self, engine: &Arc<Engine>) -> Result<u32, ServerError> {
        let pid = self.try_upgrade(engine).map_err(|cause| {
            tracing::error!("the upgrade failed, and nothing has changed: {cause}");
            ServerError::Part { part: "upgrade".into(), cause }
        })?;
        tracing::info!("upgrade: process {pid} serves now, and process {} drains", process::id());
        let draining = Arc::clone(engine);
        if std::thread::Builder::new().spawn(move || draining.shut_down()).is_err() {
            engine.shut_down();
        }
        Ok(pid)
    }

    fn has_predecessor(&self) -> bool {
        self.predecessor.as_ref().is_some_and(Predecessor::is_running)
    }

    fn close(&self) {
        if let Some(channel) = self.successor.get() {
            channel.close();
        }
        if let Some(path) = &self.pid_file {
            supervisor::remove_pid_file(path);
        }
    }
}

impl fmt::Debug for Upgrades {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upgrades").field("program", &self.program).finish_non_exhaustive()
    }
}

impl ServerBuilder {
    /// Allows [`Server::upgrade`], takes over from an old process, and works with systemd.
    pub fn upgrades(mut self, upgrades: Upgrades) -> Self {
        self.upgrades = Some(Arc::new(upgrades));
        self
    }
}

impl Server {
    /// Starts the program that is now at this one's path, with the same arguments, and hands it the
    /// sockets. Returns its process id once it serves. This server then drains, as in a shutdown.
    ///
    /// After an error, this server goes on as before. It needs [`ServerBuilder::upgrades`].
    pub fn upgrade(&self) -> Result<u32, ServerError> {
        self.engine.hand_over()
    }
}
