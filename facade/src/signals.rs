//! Runs a server by the process's signals.

use std::thread;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use crate::{Outcome, Server, ServerError};

/// The process's handlers for the signals that steer a server.
///
/// | Signal | Effect |
/// |---|---|
/// | `SIGTERM`, `SIGINT` | [`Server::shutdown`]; a second one is [`Server::abort`] |
/// | `SIGHUP` | [`Server::reload`] |
/// | `SIGUSR1` | Reopens the access log |
///
/// Install them before the server starts, and no signal can come between its first request and them.
#[derive(Debug)]
pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    /// Catches the signals from now on.
    pub fn install() -> Result<Self, ServerError> {
        let signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP, SIGUSR1]);
        signals.map(Self).map_err(ServerError::server)
    }

    /// Acts on them until `server` has stopped, for whatever reason.
    pub fn run(mut self, server: &Server) -> Outcome {
        let handle = self.0.handle();
        thread::scope(|scope| {
            scope.spawn(|| self.0.forever().for_each(|signal| act(server, signal)));
            let outcome = server.wait();
            handle.close();
            outcome
        })
    }
}

fn act(server: &Server, signal: i32) {
    let engine = std::sync::Arc::clone(&server.engine);
    match signal {
        // Elsewhere, so that a handler that hangs as it starts cannot make the server deaf.
        SIGHUP => {
            _ = thread::Builder::new().spawn(move || {
                if let Err(error) = engine.reload() {
                    tracing::error!("the reload was refused, and nothing has changed:\n{error}");
                }
            });
        }
        SIGUSR1 => {
            #[cfg(feature = "admin")]
            server.reopen_access_log();
        }
        _ if server.is_ready() => engine.begin_shutdown(|engine| engine.shut_down()),
        _ => server.abort(),
    }
}

impl Server {
    /// Installs the [`Signals`], and blocks until the server has stopped.
    pub fn run_until_signal(&self) -> Result<Outcome, ServerError> {
        Ok(Signals::install()?.run(self))
    }
}
