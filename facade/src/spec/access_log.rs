//! The access logs that a file asks for.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AccessLogSpec {
    pub(crate) path: PathBuf,
    pub(crate) json: bool,
    /// With no leading dot.
    pub(crate) excluded_extensions: Vec<String>,
    /// The canonical names of its virtual host. `None` for the engine's log.
    pub(crate) host_names: Option<Vec<String>>,
    /// Whether a virtual host's requests are left out of the engine's log.
    pub(crate) is_exclusive: bool,
}
