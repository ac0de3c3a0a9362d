use std::path::PathBuf;

use super::{Application, Connection, Pool, Secret, ServerTls, Smtp};

/// One `<server>` of a domain, with the applications that are deployed to it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// Its `<name>`.
    pub name: String,
    /// The web connections, in the order of the file. There is at least one.
    pub connections: Vec<Connection>,
    /// The virtual hosts. The default host is not among them.
    pub hosts: Vec<VirtualHost>,
    /// The applications, without those that were skipped as Java archives.
    pub applications: Vec<Application>,
    /// `<io-threads>`: how many selector threads to run.
    pub io_threads: Option<usize>,
    /// `<spin-micros>`: how long an idle selector or worker looks for work before it sleeps.
    pub spin: Option<std::time::Duration>,
    /// `<buffer-budget>`: the bytes that all buffered bodies share.
    pub buffer_budget: Option<usize>,
    /// `<spool-dir>`: the folder for the proxy's temporary files.
    pub spool_dir: Option<PathBuf>,
    /// `<spool-limit>`: the bytes that those files share. 0 is off.
    pub spool_limit: Option<u64>,
    /// `<well-known-root>`: the folder whose `.well-known` is served for every host.
    pub well_known_root: Option<PathBuf>,
    /// URLs to refuse. Without the element, it blocks nothing.
    pub blocked_url_patterns: BlockedUrlPatterns,
    /// `<alert-webhook>`: an http or https URL. It is secret because such URLs often hold a token.
    pub alert_webhook: Option<Secret>,
    /// The `format` of `<alert-webhook>`.
    pub alert_webhook_format: WebhookFormat,
    /// The SMTP handler of the logger `jeus.servlet.threadpool.notify`, or of its nearest parent.
    pub smtp: Option<Smtp>,
    /// The valid names and values in `<response-header>`.
    pub response_headers: Vec<(String, String)>,
    /// The content of the file that `<default-error-page>` names.
    pub default_error_page: Option<Vec<u8>>,
    /// Each status that a `<status-error-page>` names, with the content of its file.
    pub status_error_pages: Vec<(u16, Vec<u8>)>,
    /// The engine's `<access-log>`, unless it is off.
    pub access_log: Option<AccessLog>,
    /// The XML files that it was read from, and the keys, certificates and passwords that they name.
    pub files: Vec<PathBuf>,
}

/// An `<access-log>` that is on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessLog {
    /// The file. Its folder may not exist yet.
    pub file: PathBuf,
    /// Whether a line is JSON, and not in the combined format.
    pub json: bool,
    /// Requests for paths with these extensions are not logged. They have no leading dot.
    pub exclude_extensions: Vec<String>,
    /// In a virtual host, whether its lines go to the engine's log too.
    pub use_parent_handlers: bool,
}

/// What an `<alert-webhook>` is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WebhookFormat {
    /// `json`: the alert's own fields.
    #[default]
    Json,
    /// `slack`: a Slack message.
    Slack,
    /// `teams`: a card for Microsoft Teams.
    Teams,
    /// `pagerduty`: a PagerDuty event, with this `routing-key`.
    PagerDuty(Secret),
}

/// A `<virtual-host>`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VirtualHost {
    /// Its `<virtual-host-name>`.
    pub name: String,
    /// Its `<host-name>`s: lower case, with no port or final dot, and IPv6 addresses in brackets.
    pub host_names: Vec<String>,
    /// The `<host-name>`s that have a port, and match only with it.
    pub host_ports: Vec<(String, u16)>,
    /// Whether a path that none of its applications claims is tried on the default host.
    pub default_host_fallback: bool,
    /// Its own `<access-log>`, unless that is off.
    pub access_log: Option<AccessLog>,
    /// Its pool, `host/NAME`.
    pub pool: Option<Pool>,
    /// `<ssl>`: the certificate for clients that ask for one of its names.
    pub tls: Option<ServerTls>,
}

/// `<blocked-url-patterns>`: what a request's path may not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockedUrlPatterns {
    /// Refuse a decoded path that ends in a space.
    pub deny_last_space_character: bool,
    /// Refuse a decoded path that holds a NUL.
    pub deny_null_character: bool,
    /// Text to look for in the path as it was sent, in any letter case.
    pub encoded: Vec<String>,
    /// Text to look for in the decoded path.
    pub decoded: Vec<String>,
}
