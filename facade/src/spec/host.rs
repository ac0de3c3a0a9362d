//! A virtual host.

use super::Workers;

/// A virtual host. Requests for its host names reach only the applications that are on it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Host {
    pub(crate) name: String,
    pub(crate) host_names: Vec<String>,
    pub(crate) workers: Option<Workers>,
}

impl Host {
    /// Describes the host `name`, which answers to `host_names`.
    pub fn new(name: impl Into<String>, host_names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            name: name.into(),
            host_names: host_names.into_iter().map(Into::into).collect(),
            workers: None,
        }
    }

    /// Gives it the pool `host/NAME`, for requests that no pool of their application takes.
    pub fn workers(self, workers: Workers) -> Self {
        Self { workers: Some(workers), ..self }
    }

    pub(crate) fn pool_id(&self) -> String {
        format!("host/{}", self.name)
    }
}
