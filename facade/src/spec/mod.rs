//! The server as plain, comparable data.
//!
//! Builders, files and the admin API fill in a [`ServerSpec`]. One validator judges it, one differ
//! compares two of them, and the runtime applies it.

#[cfg(feature = "xml")]
mod access_log;
#[cfg(feature = "xml")]
mod alerts;
mod app;
#[cfg(feature = "reverse")]
mod connector;
mod denied;
mod difference;
mod head;
mod host;
mod listener;
mod pools;
#[cfg(feature = "proxy")]
pub(crate) mod proxy;
mod routing;
mod rules;
mod validate;
mod values;
#[cfg(feature = "xml")]
mod warnings;
mod workers;

use std::path::PathBuf;

#[cfg(feature = "xml")]
pub(crate) use access_log::AccessLogSpec;
#[cfg(feature = "xml")]
pub(crate) use alerts::{MailSpec, WebhookFormat, WebhookSpec};
pub(crate) use app::{AppSpec, ContextPool, HandlerSpec, MountSpec};
use cofferdam_router::BlockedPatterns;
#[cfg(all(feature = "reverse", feature = "xml"))]
pub(crate) use connector::ConnectorTls;
#[cfg(feature = "reverse")]
pub(crate) use connector::{ConnectorKind, ConnectorSpec};
pub(crate) use denied::DeniedFiles;
pub(crate) use head::Head;
pub(crate) use host::HostSpec;
#[cfg(feature = "ajp")]
pub(crate) use listener::AjpSpec;
#[cfg(feature = "tls")]
pub(crate) use listener::Certificate;
pub(crate) use listener::{FramingSpec, ListenerSpec, PortSpec, Protocol, Transport};
#[cfg(feature = "admin")]
pub(crate) use pools::PoolSpec;
#[cfg(feature = "proxy")]
pub(crate) use proxy::ProxySpec;
pub(crate) use rules::{ListenerRules, ResponseRules};
#[cfg(feature = "xml")]
pub(crate) use validate::Problem;
pub(crate) use validate::Problems;
pub(crate) use values::ByAddress;
#[cfg(feature = "tls")]
pub(crate) use values::PemFile;
#[cfg(any(feature = "ajp", feature = "reverse"))]
pub(crate) use values::Secret;
pub(crate) use workers::FenceBy;
pub use workers::Workers;

/// Everything that can change while a server runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ServerSpec {
    /// What alerts and the dashboard call this server.
    pub(crate) name: Option<String>,
    /// The listeners and the connectors.
    pub(crate) connections: Vec<ListenerSpec>,
    pub(crate) hosts: Vec<HostSpec>,
    pub(crate) apps: Vec<AppSpec>,
    pub(crate) blocked: BlockedPatterns,
    pub(crate) responses: ResponseRules,
    #[cfg(feature = "xml")]
    pub(crate) access_logs: Vec<AccessLogSpec>,
    pub(crate) buffer_budget: Option<usize>,
    /// `None` is the system's temporary folder.
    pub(crate) spool_dir: Option<PathBuf>,
    /// Bytes in all spool files together. `None` is the default, and 0 turns spooling off.
    pub(crate) spool_limit: Option<u64>,
    /// The folder whose `.well-known` is served for every host.
    pub(crate) well_known_root: Option<PathBuf>,
    pub(crate) io_threads: Option<usize>,
    pub(crate) spin: Option<std::time::Duration>,
    #[cfg(feature = "xml")]
    pub(crate) mail: Option<MailSpec>,
    #[cfg(feature = "xml")]
    pub(crate) webhook: Option<WebhookSpec>,
}

impl ServerSpec {
    /// Takes the digest of each PEM file that has none yet, so that `==` sees a replaced file.
    ///
    /// Call it before the files are used. A file that changes in between is then read again at
    /// the next reload.
    pub(crate) fn digest_files(&mut self) {
        #[cfg(feature = "tls")]
        for connection in &mut self.connections {
            connection.digest_files();
        }
        #[cfg(feature = "tls")]
        for certificate in self.hosts.iter_mut().filter_map(|host| host.tls.as_mut()) {
            certificate.digest_files();
        }
        #[cfg(all(feature = "proxy", feature = "tls"))]
        for mount in self.apps.iter_mut().flat_map(|app| &mut app.mounts) {
            if let HandlerSpec::Proxy(proxy) = &mut mount.handler {
                proxy.digest_files();
            }
        }
        #[cfg(feature = "xml")]
        if let Some(file) = self.mail.as_mut().and_then(|mail| mail.ca_file.as_mut()) {
            file.digest();
        }
    }
}
