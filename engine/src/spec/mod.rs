//! The server as plain, comparable data.
//!
//! Builders, files and the admin API fill in a [`ServerSpec`]. One validator judges it, one differ
//! compares two of them, and the engine applies it.

mod access_log;
mod alerts;
mod app;
mod connector;
mod difference;
mod fence_by;
mod file_rules;
mod handler;
mod host;
mod listener;
mod places;
mod pools;
mod routing;
mod rules;
mod validate;
mod values;
mod warnings;
mod workers;

use std::path::PathBuf;

pub use access_log::AccessLogSpec;
pub use alerts::{MailSpec, WebhookFormat, WebhookSpec};
pub use app::{AppSpec, ContextPool, MountSpec};
use cofferdam_router::BlockedPatterns;
pub use connector::{ConnectorKind, ConnectorSpec, ConnectorTls};
pub use fence_by::FenceBy;
pub use file_rules::{FileRules, FileSet};
pub use handler::{ByValue, HandlerSpec, IntoHandler, SelectorSpec};
pub use host::HostSpec;
pub use listener::AjpSpec;
pub use listener::Certificate;
pub use listener::{FramingSpec, ListenerSpec, PortSpec, Protocol, Transport};
pub use places::Places;
pub use pools::PoolSpec;
pub(crate) use rules::ListenerRules;
pub use rules::ResponseRules;
pub use validate::Problem;
pub use validate::Problems;
pub use values::ByAddress;
pub use values::PemFile;
pub use values::{Secret, Sources};
pub use workers::Workers;

/// Everything that can change while a server runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerSpec {
    /// What alerts and the dashboard call this server.
    pub name: Option<String>,
    /// The listeners and the connectors.
    pub connections: Vec<ListenerSpec>,
    pub hosts: Vec<HostSpec>,
    pub apps: Vec<AppSpec>,
    pub blocked: BlockedPatterns,
    pub responses: ResponseRules,
    pub access_logs: Vec<AccessLogSpec>,
    pub buffer_budget: Option<usize>,
    /// `None` is the system's temporary folder.
    pub spool_dir: Option<PathBuf>,
    /// Bytes in all spool files together. `None` is the default, and 0 turns spooling off.
    pub spool_limit: Option<u64>,
    /// The folder whose `.well-known` is served for every host.
    pub well_known_root: Option<PathBuf>,
    pub io_threads: Option<usize>,
    pub spin: Option<std::time::Duration>,
    pub mail: Option<MailSpec>,
    pub webhook: Option<WebhookSpec>,
    pub sources: Sources,
}

impl ServerSpec {
    /// Returns how many selectors it starts on a machine with this many cores.
    pub(crate) fn selectors(&self, cores: usize) -> usize {
        let mut handlers = self.apps.iter().flat_map(|app| &app.mounts).map(|it| &it.handler);
        // Handlers need the other half: on two busy cores, a second selector only gets in the way.
        let has_workers = self.apps.is_empty() || handlers.any(HandlerSpec::runs_code);
        self.io_threads.unwrap_or(if has_workers { cores / 2 } else { cores })
    }

    /// Returns the files and folders that the server reads or writes for itself.
    pub(crate) fn own_paths(&self) -> Vec<PathBuf> {
        let mut certificates: Vec<_> = self.hosts.iter().flat_map(|host| &host.tls).collect();
        let mut files: Vec<_> = self.mail.iter().flat_map(|mail| &mail.ca_file).collect();
        for connection in &self.connections {
            match &connection.transport {
                Transport::Port(port) => certificates.extend(&port.tls),
                Transport::Dial(it) => files.extend(it.tls.iter().flat_map(|tls| &tls.roots)),
            }
        }
        files.extend(certificates.into_iter().flat_map(|it| [&it.chain, &it.key]));
        let logs = self.access_logs.iter().map(|log| &log.path);
        let paths = files.into_iter().map(|file| &file.path).chain(logs);
        paths.chain(&self.spool_dir).chain(&self.sources.0).cloned().collect()
    }

    /// Takes the digest of each PEM file that has none yet, so that `==` sees a replaced file.
    ///
    /// Call it before the files are used. A file that changes in between is then read again at
    /// the next reload.
    pub(crate) fn digest_files(&mut self) {
        for connection in &mut self.connections {
            connection.digest_files();
        }
        for certificate in self.hosts.iter_mut().filter_map(|host| host.tls.as_mut()) {
            certificate.digest_files();
        }
        for mount in self.apps.iter_mut().flat_map(|app| &mut app.mounts) {
            if let HandlerSpec::Selector(spec) = &mut mount.handler
                && let Some(digested) = spec.0.with_digests()
            {
                spec.0 = digested;
            }
        }
        if let Some(file) = self.mail.as_mut().and_then(|mail| mail.ca_file.as_mut()) {
            file.digest();
        }
    }
}
