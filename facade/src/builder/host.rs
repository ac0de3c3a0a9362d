//! A virtual host.

use crate::spec::{HostSpec, Workers};

/// A virtual host. Requests for its host names reach only the applications that are on it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Host(pub(crate) HostSpec);

impl Host {
    /// Describes the host `name`, which answers to `host_names`.
    pub fn new(name: impl Into<String>, host_names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(HostSpec {
            name: name.into(),
            host_names: host_names.into_iter().map(Into::into).collect(),
            workers: None,
        })
    }

    /// Gives it the pool `host/NAME`, for requests that no pool of their application takes.
    pub fn workers(mut self, workers: Workers) -> Self {
        self.0.workers = Some(workers);
        self
    }
}
