//! The access logs that a file asks for.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct AccessLogSpec {
    pub path: PathBuf,
    pub json: bool,
    /// With no leading dot.
    pub excluded_extensions: Vec<String>,
    /// The canonical names of its virtual host. `None` for the engine's log.
    pub host_names: Option<Vec<String>>,
    /// Whether a virtual host's requests are left out of the engine's log.
    pub is_exclusive: bool,
}
