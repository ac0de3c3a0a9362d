//! The admin listener: probes, metrics, the API and the dashboard.
//!
//! It has a selector of its own, so it answers whatever the pools do. A request that only reads is
//! answered there. A change may wait on a disk or a handler, so it goes to another thread.
//!
//! Programs use it through the `cofferdam` crate, with the feature `admin`.

mod actions;
mod commands;
mod dashboard;
mod guard;
mod levers;
mod new_connection;
mod routes;
mod service;
mod values;
mod views;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub use service::AdminService;

/// The settings of the admin listener, for `ServerBuilder::admin`.
///
/// ```
/// use std::io::{IsTerminal, stdout};
///
/// use cofferdam::{Admin, Server};
///
/// let server = Server::builder().admin(Admin::new("127.0.0.1:0")).start()?;
/// let (address, token) = (server.admin_address().unwrap(), server.admin_token().unwrap());
/// // Whoever has the token can change the server, so it must not reach a log.
/// if stdout().is_terminal() {
///     println!("The dashboard is at http://{address}/#token={token}");
/// }
/// # Ok::<(), cofferdam::ServerError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Admin {
    address: String,
    token: Option<String>,
    /// The certificate chain's file and the key's.
    tls: Option<(PathBuf, PathBuf)>,
    allows_plain_text: bool,
    strict_health: bool,
    buttons: Vec<Button>,
}

#[derive(Clone)]
struct Button {
    label: String,
    action: Arc<dyn Fn() + Send + Sync>,
}

impl Admin {
    /// Listens on `address`, such as `127.0.0.1:9990`, with a random token.
    pub fn new(address: impl ToString) -> Self {
        Self {
            address: address.to_string(),
            token: None,
            tls: None,
            allows_plain_text: false,
            strict_health: false,
            buttons: Vec::new(),
        }
    }

    /// Sets the token that all but the probes and `/metrics` need. It is printable ASCII.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Takes the old process's token, unless one was given.
    pub fn or_token(self, token: Option<String>) -> Self {
        Self { token: self.token.or(token), ..self }
    }

    /// Requires TLS, with a certificate chain and key in PEM files. A reload reads them again.
    pub fn tls(self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { tls: Some((chain.into(), key.into())), ..self }
    }

    /// Whether to take the token from other machines without TLS. Default: no.
    pub fn allow_plain_text(self, allows_plain_text: bool) -> Self {
        Self { allows_plain_text, ..self }
    }

    /// Whether `/healthz` fails while the watchdog recommends a restart. Default: no.
    pub fn strict_health(self, strict_health: bool) -> Self {
        Self { strict_health, ..self }
    }

    /// Adds a button to the dashboard. Other changes wait while its `action` runs.
    pub fn button(
        mut self,
        label: impl Into<String>,
        action: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        self.buttons.push(Button { label: label.into(), action: Arc::new(action) });
        self
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("address", &self.address).finish_non_exhaustive()
    }
}
