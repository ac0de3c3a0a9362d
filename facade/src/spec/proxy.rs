//! The settings of a proxy handler.

use std::time::Duration;

use http::Uri;
use http::uri::{Authority, Scheme};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ProxySpec {
    pub(crate) urls: Vec<String>,
    pub(crate) stickiness: Stickiness,
    pub(crate) connect_timeout: Duration,
    pub(crate) response_timeout: Duration,
    pub(crate) read_timeout: Duration,
    pub(crate) abandon_hold: Duration,
    pub(crate) tunnel_idle_timeout: Duration,
    #[cfg(feature = "tls")]
    pub(crate) ca_file: Option<super::PemFile>,
}

/// How a client is kept on one upstream.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stickiness {
    None,
    Cookie,
    /// The route of each upstream, in their order.
    JvmRoute(Vec<String>),
}

impl ProxySpec {
    pub(crate) fn new(urls: Vec<String>) -> Self {
        Self {
            stickiness: if urls.len() > 1 { Stickiness::Cookie } else { Stickiness::None },
            urls,
            connect_timeout: Duration::from_secs(3),
            response_timeout: Duration::from_secs(60),
            read_timeout: Duration::from_secs(60),
            abandon_hold: Duration::from_secs(300),
            tunnel_idle_timeout: Duration::from_secs(300),
            #[cfg(feature = "tls")]
            ca_file: None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.urls.is_empty() {
            return Err("a proxy needs an upstream".into());
        }
        if let Stickiness::JvmRoute(routes) = &self.stickiness
            && routes.len() != self.urls.len()
        {
            return Err("a proxy needs one jvmRoute for each upstream".into());
        }
        self.urls.iter().try_for_each(|url| parse_upstream(url).map(drop))
    }

    #[cfg(feature = "tls")]
    pub(super) fn digest_files(&mut self) {
        if let Some(file) = &mut self.ca_file {
            file.digest();
        }
    }

    /// Reads the `ca-file`. `None` stands for the system's roots.
    #[cfg(feature = "tls")]
    pub(crate) fn load_roots(&self) -> Result<Option<cofferdam_connector::ClientTls>, String> {
        let Some(file) = &self.ca_file else { return Ok(None) };
        let roots = cofferdam_connector::ClientTls::from_pem_file(&file.path);
        roots.map(Some).map_err(|cause| format!("a proxy's roots: {cause}"))
    }
}

pub(crate) fn parse_upstream(url: &str) -> Result<(Scheme, Authority), String> {
    if url.contains('@') {
        return Err("the URL of an upstream must hold no login".into());
    }
    let parts = url.parse().map(Uri::into_parts).unwrap_or_default();
    let is_bare = parts.path_and_query.is_none_or(|rest| rest == "/");
    let is_known = |scheme: &Scheme| {
        *scheme == Scheme::HTTP || cfg!(feature = "tls") && *scheme == Scheme::HTTPS
    };
    let is_port_valid =
        |it: &Authority| it.port_u16().is_some_and(|port| port != 0) || it.host() == it.as_str();
    match (parts.scheme.filter(is_known), parts.authority.filter(is_port_valid)) {
        (Some(scheme), Some(authority)) if is_bare => Ok((scheme, authority)),
        _ => Err(format!(
            "the upstream {url:?} is not http://HOST[:PORT] or, with the `tls` feature, https://HOST[:PORT]"
        )),
    }
}
