use std::path::PathBuf;
use std::time::Duration;

use super::Pool;

/// A deployed folder, with what its `WEB-INF/jeus-web-dd.xml` says.
///
/// The context path and every URI start with `/` and, unless they are `/`, end in neither `/` nor
/// `/*`. Their percent-escapes are as written.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Application {
    /// The deployment's `<id>`.
    pub id: String,
    /// Where its static files are. Absolute, unless the files are in memory.
    pub folder: PathBuf,
    /// The deployment's context path, else the descriptor's, else `/` and the id.
    pub context_path: String,
    /// The name of its virtual host. `None` is the default host.
    pub virtual_host: Option<String>,
    /// The `<base>` pool.
    pub base: Option<Pool>,
    /// The `<service-group>`s. No two with the same conditions share a URI.
    pub service_groups: Vec<ServiceGroup>,
    /// The `<handler>`s. No two share a URI.
    pub handlers: Vec<Handler>,
    /// The static files that are not served.
    pub deny_download: FileList,
    /// The static files that are served although they look like keys, databases, source or backups.
    pub allow_download: FileList,
}

/// `<deny-download>` or `<allow-download>`. Paths start at the application's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileList {
    /// Paths of files.
    pub files: Vec<String>,
    /// Extensions, with no leading dot.
    pub extensions: Vec<String>,
    /// Paths of folders.
    pub directories: Vec<String>,
}

/// A pool for some URIs of a context.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServiceGroup {
    /// Prefixes, relative to the context path. A whole segment `{name}` is a parameter.
    pub uris: Vec<String>,
    /// A request must have one of these, unless there are none. In upper case.
    pub methods: Vec<String>,
    /// A request must have all of these. Their names are in lower case.
    pub headers: Vec<Condition>,
    /// A request must have all of these query parameters. They are decoded.
    pub queries: Vec<Condition>,
    /// Whether the URIs match in any case.
    pub ignore_case: bool,
    /// Whether the URIs also match with an extension, such as `.json`.
    pub ignore_extension: bool,
    /// The pool, `context/APP/NAME`.
    pub pool: Pool,
}

/// A header or query parameter that a service group asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Condition {
    /// Its name.
    pub name: String,
    /// The value that it must have. `None` is any.
    pub value: Option<String>,
}

/// What answers some URIs of a context.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Handler {
    /// Prefixes, relative to the context path.
    pub uris: Vec<String>,
    /// Who answers.
    pub target: HandlerTarget,
    /// Bytes in a request's body, in place of the connection's limit. `u64::MAX` is no limit.
    pub max_post_size: Option<u64>,
    /// False exempts its requests from the watchdog.
    pub watch: bool,
}

/// Who answers for a `<handler>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a file has few handlers")]
pub enum HandlerTarget {
    /// A handler that the program registered under this name.
    Named(String),
    /// Another HTTP server.
    Proxy(Proxy),
    /// The files of a folder, with cache headers and their compressed copies.
    Folder {
        /// Its `<folder>`.
        path: PathBuf,
        /// How long clients may keep a file.
        max_age: Duration,
    },
}

/// The settings of a proxy handler.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Proxy {
    /// The servers behind it. There is at least one.
    pub upstreams: Vec<Upstream>,
    /// The folder of the scripts of FastCGI upstreams.
    pub root: Option<PathBuf>,
    /// Time to connect.
    pub connect_timeout: Option<Duration>,
    /// How long requests wait while no upstream takes connections.
    pub wait_for_upstream: Option<Duration>,
    /// Time until the head of the response.
    pub response_timeout: Option<Duration>,
    /// Time between packets of the response's body.
    pub read_timeout: Option<Duration>,
    /// How long a request that was given up keeps its place in its pool.
    pub abandon_hold: Option<Duration>,
    /// How long an upgraded connection may idle.
    pub tunnel_idle_timeout: Option<Duration>,
    /// `<sticky>`, or else `Cookie` with several upstreams and `None` with one.
    pub sticky: Sticky,
    /// Roots to trust in place of the system's, in PEM.
    pub ca_file: Option<PathBuf>,
    /// How long a connection to an upstream is kept for the next request.
    pub upstream_idle_timeout: Option<Duration>,
    /// Which streamed responses keep their place.
    pub hold_streams: Option<HoldStreams>,
    /// Whether a request's body is received whole before it takes a place.
    pub buffer_uploads: bool,
    /// Whether URLs that can be read in two ways are taken.
    pub lenient_urls: bool,
    /// Request headers that are passed on although they are dropped by default.
    pub passed_headers: Vec<String>,
    /// The request that finds out whether an upstream works.
    pub health_check: Option<HealthCheck>,
}

/// Which streamed responses keep their place in the pool until they end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HoldStreams {
    /// All but event streams and upgraded connections.
    ExceptEvents,
    /// All of them.
    All,
    /// None of them.
    None,
}

/// `<health-check>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HealthCheck {
    /// The path to ask for, perhaps with a query.
    pub path: String,
    /// The `Host` to ask for.
    pub host: Option<String>,
    /// The pause between checks.
    pub interval: Option<Duration>,
    /// Time until the answer.
    pub timeout: Option<Duration>,
}

/// A server behind a proxy handler.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Upstream {
    /// `http://host[:port]` or `https://host[:port]`, in lower case, with no final slash, or
    /// `unix:PATH`. For FastCGI, `fcgi://host:port` or `fcgi+unix:PATH`.
    pub url: String,
    /// Its `jvmRoute`.
    pub route: Option<String>,
    /// How many requests it can work on at once.
    pub workers: Option<usize>,
    /// Whether it is used only while no other works.
    pub backup: bool,
    /// Whether it is spoken to in HTTP/2.
    pub http2: bool,
}

/// How a client is kept on one upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sticky {
    /// It is not.
    None,
    /// By a cookie that the proxy sets.
    Cookie,
    /// By the suffix of its session id. Every upstream has a route.
    JvmRoute,
}
