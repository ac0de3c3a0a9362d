//! The settings of a proxy handler.

use std::any::Any;
use std::collections::BTreeMap;
use std::iter::once;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_connector::upstream::Address;
use cofferdam_engine::request::{SelectorHandler, Shared};
use cofferdam_engine::spec::{
    AppSpec, ByAddress, MountSpec, PemFile, Places, SelectorSpec, ServerSpec,
};
use cofferdam_engine::{Error, Handler};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderName, Uri};

use crate::forwarder::Forwarder;

/// The most bytes in the path of a unix socket, on Linux.
const LONGEST_SOCKET_PATH: usize = 107;

/// What a [`Proxy`](crate::Proxy) or a file has set.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "`Proxy` has a documented method for each")]
pub struct ProxySpec {
    pub upstreams: Vec<Upstream>,
    pub root: Option<PathBuf>,
    pub stickiness: Stickiness,
    pub connect_timeout: Duration,
    pub wait_for_upstream: Duration,
    pub response_timeout: Duration,
    pub read_timeout: Duration,
    pub abandon_hold: Duration,
    pub tunnel_idle_timeout: Duration,
    pub idle_timeout: Duration,
    pub hold_streams: HoldStreams,
    pub buffer_uploads: bool,
    pub lenient_urls: bool,
    pub passed_headers: Vec<String>,
    pub health_check: Option<HealthCheck>,
    pub ca_file: Option<PemFile>,
    pub hook: Option<ByAddress<dyn Handler>>,
    pub alternatives: BTreeMap<String, Self>,
}

/// A server behind a [`Proxy`](crate::Proxy).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Upstream {
    pub(crate) url: String,
    pub(crate) workers: Option<usize>,
    pub(crate) backup: bool,
    pub(crate) http2: bool,
}

/// Which streamed responses keep their place in the pool until they end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HoldStreams {
    /// All but event streams and upgraded connections, which leave at their head.
    ExceptEvents,
    /// All of them.
    All,
    /// None. A URI that hangs after its head can then take all of the upstream's threads.
    None,
}

/// A request that a [`Proxy`](crate::Proxy) sends to each upstream, again and again.
///
/// Two failures in a row, or one timeout, take the upstream out, and one status below 400 brings it back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct HealthCheck {
    pub(crate) path: String,
    pub(crate) host: Option<String>,
    pub(crate) interval: Duration,
    pub(crate) timeout: Duration,
}

/// How a client is kept on one upstream.
#[derive(Clone, Debug, PartialEq)]
pub enum Stickiness {
    /// It is not.
    None,
    /// By a cookie of the proxy's.
    Cookie,
    /// The route of each upstream, in their order.
    JvmRoute(Vec<String>),
}

impl Upstream {
    /// Describes `http://host[:port]`, `https://host[:port]` or `unix:PATH`, or for FastCGI
    /// `fcgi://host:port` or `fcgi+unix:PATH`.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), workers: None, backup: false, http2: false }
    }

    /// Sets how many requests it can work on at once, over all pools, handlers and versions.
    /// Default: no limit.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Sends it requests only while no other upstream works.
    pub fn backup(self) -> Self {
        Self { backup: true, ..self }
    }

    /// Speaks HTTP/2 to it, as gRPC needs: by ALPN over TLS, and otherwise by prior knowledge.
    #[cfg(feature = "http2")]
    pub fn http2(self) -> Self {
        Self { http2: true, ..self }
    }

    pub(crate) fn is_fastcgi(&self) -> bool {
        self.url.starts_with("fcgi:") || self.url.starts_with("fcgi+")
    }

    fn socket_path(&self) -> Option<&str> {
        self.url.strip_prefix("fcgi+").unwrap_or(&self.url).strip_prefix("unix:")
    }

    pub(crate) fn address(&self) -> Result<Address, String> {
        match self.socket_path() {
            Some(path) if (1..=LONGEST_SOCKET_PATH).contains(&path.len()) => {
                Ok(Address::Unix(path.into()))
            }
            Some(_) => Err(format!(
                "the path of the upstream {:?} must have 1 to {LONGEST_SOCKET_PATH} bytes",
                self.url
            )),
            None if self.is_fastcgi() => {
                let origin = parse_origin(&self.url.replacen("fcgi", "http", 1)).ok();
                let origin = origin.filter(|it| it.port().is_some()).map(Address::Url);
                origin.ok_or_else(|| {
                    "a FastCGI upstream is fcgi://HOST:PORT or fcgi+unix:PATH".into()
                })
            }
            None => parse_origin(&self.url).map(Address::Url),
        }
    }

    fn validate(&self, has_root: bool) -> Result<(), String> {
        self.address()?;
        let problem = match (self.is_fastcgi(), has_root) {
            _ if self.workers == Some(0) => "has 0 workers; it needs 1",
            (true, _) if self.http2 => "speaks FastCGI, and so not HTTP/2",
            (true, false) => "needs a root, which is the folder of its scripts",
            (false, true) => {
                "is not FastCGI, but there is a root; write fcgi://HOST:PORT or fcgi+unix:PATH"
            }
            _ => return Ok(()),
        };
        Err(format!("the upstream {} {problem}", self.url))
    }

    /// Returns its URL as logs, metrics and the admin API show it.
    pub(crate) fn name(&self) -> String {
        if self.socket_path().is_some() {
            return self.url.clone();
        }
        self.url.trim_end_matches('/').to_ascii_lowercase()
    }
}

impl HealthCheck {
    /// Asks for `path` with `GET`. An upstream that speaks only gRPC gets gRPC's own check instead.
    pub fn new(path: impl Into<String>) -> Self {
        let two_seconds = Duration::from_secs(2);
        Self { path: path.into(), host: None, interval: two_seconds, timeout: two_seconds }
    }

    /// Sets its `Host`. Default: the upstream's address or, if that is refused, a host for which
    /// clients are served.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Sets the pause between checks. Default: 2 s.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Fails a check that has no answer after this long. Default: 2 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    fn validate(&self) -> Result<(), String> {
        if !self.path.starts_with('/') || self.path.parse::<PathAndQuery>().is_err() {
            return Err(format!("the health check's path {:?} is not like /healthz", self.path));
        }
        if let Some(host) = self.host.as_ref().filter(|host| host.parse::<Authority>().is_err()) {
            return Err(format!("the health check's host {host:?} is not like shop.example"));
        }
        if self.interval.is_zero() || self.timeout.is_zero() {
            return Err("a health check's interval and timeout must be above 0".into());
        }
        Ok(())
    }
}

impl ProxySpec {
    /// Gives every other setting its default.
    pub fn new(upstreams: Vec<Upstream>) -> Self {
        Self {
            stickiness: if upstreams.len() > 1 { Stickiness::Cookie } else { Stickiness::None },
            upstreams,
            root: None,
            connect_timeout: Duration::from_secs(3),
            wait_for_upstream: Duration::ZERO,
            response_timeout: Duration::from_secs(60),
            read_timeout: Duration::from_secs(60),
            abandon_hold: Duration::from_secs(300),
            tunnel_idle_timeout: Duration::from_secs(300),
            // Below the 20 s after which Tomcat, as it ships, closes an idle connection.
            idle_timeout: Duration::from_secs(15),
            hold_streams: HoldStreams::ExceptEvents,
            buffer_uploads: true,
            lenient_urls: false,
            passed_headers: Vec::new(),
            health_check: None,
            ca_file: None,
            hook: None,
            alternatives: BTreeMap::new(),
        }
    }

    /// Reads the `ca-file`. `None` stands for the system's roots.
    #[cfg(feature = "tls")]
    pub(crate) fn load_roots(&self) -> Result<Option<cofferdam_connector::ClientTls>, String> {
        let Some(file) = &self.ca_file else { return Ok(None) };
        let roots = cofferdam_connector::ClientTls::from_pem_file(&file.path);
        roots.map(Some).map_err(|cause| format!("a proxy's roots: {cause}"))
    }

    pub(crate) fn speaks_http2(&self) -> bool {
        self.upstreams.iter().all(|upstream| upstream.http2)
    }

    /// Returns the sum of the `workers` of all but the backups, if each has that setting.
    pub fn workers(&self) -> Option<usize> {
        self.upstreams.iter().filter(|it| !it.backup).map(|it| it.workers).sum()
    }
}

fn parse_origin(url: &str) -> Result<Uri, String> {
    if url.contains('@') {
        return Err("the URL of an upstream must hold no login".into());
    }
    let is_known = |scheme: &Scheme| {
        *scheme == Scheme::HTTP || cfg!(feature = "tls") && *scheme == Scheme::HTTPS
    };
    let is_port_valid =
        |it: &Authority| it.port_u16().is_some_and(|port| port != 0) || it.host() == it.as_str();
    let is_origin = |url: &Uri| {
        url.scheme().is_some_and(is_known)
            && url.authority().is_some_and(|it| is_port_valid(it) && !it.host().is_empty())
            && url.path_and_query().is_none_or(|rest| rest == "/")
    };
    url.parse().ok().filter(is_origin).ok_or_else(|| {
        let url = cofferdam_router::mask_credentials(url.as_bytes());
        let url = String::from_utf8_lossy(&url);
        format!(
            "the upstream {url:?} is not http://HOST[:PORT], unix:PATH or, with the `tls` \
             feature, https://HOST[:PORT]"
        )
    })
}

impl SelectorSpec for ProxySpec {
    fn start(&self, server: &Shared) -> Result<Arc<dyn SelectorHandler>, Error> {
        Ok(Arc::new(Forwarder::start(self, server).map_err(Error::internal)?))
    }

    fn on_worker(&self) -> Option<Arc<dyn Handler>> {
        self.hook.clone().map(|hook| hook.0)
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn validate(&self) -> Result<(), String> {
        if self.upstreams.iter().all(|upstream| upstream.backup) {
            return Err("a proxy needs an upstream that is not a backup".into());
        }
        if let Stickiness::JvmRoute(routes) = &self.stickiness
            && routes.len() != self.upstreams.len()
        {
            return Err("a proxy needs one jvmRoute for each upstream".into());
        }
        for upstream in &self.upstreams {
            upstream.validate(self.root.is_some())?;
        }
        if let Some(name) = self.passed_headers.iter().find(|it| it.parse::<HeaderName>().is_err())
        {
            return Err(format!("{name:?} is not the name of a header"));
        }
        for (name, alternative) in &self.alternatives {
            if self.hook.is_none() || alternative.hook.is_some() {
                return Err(format!(
                    "the alternative {name:?} needs a hook that chooses it, and no hook of its own"
                ));
            }
            alternative.validate()?;
        }
        self.health_check.as_ref().map_or(Ok(()), HealthCheck::validate)
    }

    /// With several upstreams, or more places than workers, each upstream checks its own number.
    fn places(&self, max: usize) -> Places {
        match &self.upstreams[..] {
            all if all.iter().any(|upstream| upstream.workers.is_none()) => Places::Unknown,
            [only] if Some(max) <= only.workers => Places::Claimed,
            _ => Places::Exact,
        }
    }

    fn is_lenient(&self) -> bool {
        self.lenient_urls
    }

    fn with_digests(&self) -> Option<Arc<dyn SelectorSpec>> {
        let mut copy = self.clone();
        let of_alternatives = copy.alternatives.values_mut().flat_map(|it| &mut it.ca_file);
        copy.ca_file.iter_mut().chain(of_alternatives).for_each(PemFile::digest);
        Some(Arc::new(copy))
    }
}

/// Returns each proxy and each alternative, with its application and its mount.
pub(crate) fn proxies(
    spec: &ServerSpec,
) -> impl Iterator<Item = (&ProxySpec, &AppSpec, &MountSpec)> {
    let mounts = spec.apps.iter().flat_map(|app| app.mounts.iter().map(move |mount| (app, mount)));
    mounts.flat_map(|(app, mount)| {
        let proxy = mount.handler.settings::<ProxySpec>().into_iter();
        proxy
            .flat_map(|it| once(it).chain(it.alternatives.values()))
            .map(move |it| (it, app, mount))
    })
}
