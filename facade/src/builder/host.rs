//! A virtual host.

use cofferdam_engine::spec::{HostSpec, Workers};

/// A virtual host. Requests for its host names reach only the applications that are on it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Host(pub(crate) HostSpec);

impl Host {
    /// Describes the host `name`, which answers to `host_names`.
    pub fn new(name: impl Into<String>, host_names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(HostSpec::new(name.into(), host_names.into_iter().map(Into::into).collect(), None))
    }

    /// Gives it a certificate chain and key in PEM files. Each HTTP listener with TLS shows them to
    /// clients that ask for one of its host names by SNI. A reload reads them again.
    #[cfg(feature = "tls")]
    pub fn tls(
        mut self,
        chain: impl Into<std::path::PathBuf>,
        key: impl Into<std::path::PathBuf>,
    ) -> Self {
        self.0.tls = Some(cofferdam_engine::spec::Certificate::new(chain, key));
        self
    }

    /// Lets the default host's applications serve the paths that none of its own claims.
    pub fn default_host_fallback(mut self) -> Self {
        self.0.default_host_fallback = true;
        self
    }

    /// Gives it the pool `host/NAME`, for requests that no pool of their application takes.
    pub fn workers(mut self, workers: Workers) -> Self {
        self.0.workers = Some(workers);
        self
    }
}
