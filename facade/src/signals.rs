//! Runs a server by the process's signals.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use cofferdam_engine::lifecycle::Engine;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};

use crate::{Outcome, Server, ServerError};

/// The process's handlers for the signals that steer a server.
///
/// | Signal | Effect |
/// |---|---|
/// | `SIGTERM`, `SIGINT` | [`Server::shutdown`]; a second one is [`Server::abort`] |
/// | `SIGHUP` | [`Server::reload`] |
/// | `SIGUSR1` | Reopens the access log |
/// | `SIGUSR2` | `Server::upgrade`, if the server was built with `Upgrades` |
/// | `SIGXFSZ` | None, so that a write past `ulimit -f` fails and does not end the process |
///
/// Install them before the server starts, and no signal can come between its first request and them.
#[derive(Debug)]
pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    /// Catches the signals from now on.
    pub fn install() -> Result<Self, ServerError> {
        let signals = signal_hook::iterator::Signals::new([
            SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXFSZ,
        ]);
        signals.map(Self).map_err(ServerError::server)
    }

    /// Acts on them until `server` has stopped, for whatever reason.
    pub fn run(mut self, server: &Server) -> Outcome {
        let handle = self.0.handle();
        let reloads = start_reloader(server);
        thread::scope(|scope| {
            scope.spawn(|| {
                for signal in self.0.forever() {
                    act(server, &reloads, signal);
                }
            });
            let outcome = server.wait();
            handle.close();
            outcome
        })
    }
}

/// Starts the one thread that reloads, so that a handler whose start hangs blocks nothing else.
///
/// One request can wait behind the reload that runs. It reads the files when its turn comes, and
/// so stands for every later one.
fn start_reloader(server: &Server) -> SyncSender<()> {
    let (sender, requests) = sync_channel(1);
    let engine = Arc::downgrade(&server.engine);
    let reloader = thread::Builder::new().name("reload".into()).spawn(move || {
        for () in requests {
            let Some(engine) = engine.upgrade() else { return };
            if let Err(error) = engine.reload()
                && !pass_to_successor(&engine, Signal::HUP)
            {
                tracing::error!("the reload was refused, and nothing has changed:\n{error}");
            }
        }
    });
    if let Err(error) = reloader {
        tracing::error!("SIGHUP will be ignored, because the system refused a thread: {error}");
    }
    sender
}

fn act(server: &Server, reloads: &SyncSender<()>, signal: i32) {
    let engine = Arc::clone(&server.engine);
    match signal {
        SIGXFSZ => {}
        SIGHUP => _ = reloads.try_send(()),
        SIGUSR1 => {
            #[cfg(feature = "telemetry")]
            server.reopen_access_log();
            pass_to_successor(&engine, Signal::USR1);
        }
        SIGUSR2 => {
            // It logs how it went. It has a thread of its own, so that SIGTERM can cancel it.
            let upgrade = move || drop(engine.hand_over());
            if let Err(error) = thread::Builder::new().name("upgrade".into()).spawn(upgrade) {
                tracing::error!("cannot upgrade, because the system refused a thread: {error}");
            }
        }
        _ if server.is_ready() => engine.begin_shutdown(|engine| engine.shut_down()),
        // After an upgrade, it still takes a second signal to cut requests off.
        _ if engine.shutdown.leave_successor() => {}
        _ => server.abort(),
    }
}

/// A signal that was sent during an upgrade is meant for the new process too. Returns whether
/// there is one.
fn pass_to_successor(engine: &Engine, signal: Signal) -> bool {
    let pid = engine.shutdown.successor().filter(|_| engine.shared.has_successor());
    let pid = pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
    pid.is_some_and(|pid| kill_process(pid, signal).is_ok())
}

impl Server {
    /// Installs the [`Signals`], and blocks until the server has stopped.
    pub fn run_until_signal(&self) -> Result<Outcome, ServerError> {
        Ok(Signals::install()?.run(self))
    }
}
