//! A virtual host.

use super::Workers;

#[derive(Clone, Debug, PartialEq)]
pub struct HostSpec {
    pub name: String,
    pub host_names: Vec<String>,
    /// Whether a name with a port matches only that port, as it does in a file.
    pub matches_ports: bool,
    pub default_host_fallback: bool,
    pub workers: Option<Workers>,
    /// For clients that ask for one of its names by SNI.
    pub tls: Option<super::Certificate>,
}

impl HostSpec {
    pub fn new(name: String, host_names: Vec<String>, workers: Option<Workers>) -> Self {
        Self {
            name,
            host_names,
            matches_ports: false,
            default_host_fallback: false,
            workers,
            tls: None,
        }
    }

    pub fn pool_id(&self) -> String {
        format!("host/{}", self.name)
    }
}

impl super::ServerSpec {
    /// Returns each virtual host that has a certificate, with that certificate.
    pub(crate) fn host_certificates(
        &self,
    ) -> impl Iterator<Item = (&HostSpec, &super::Certificate)> {
        self.hosts.iter().filter_map(|host| Some((host, host.tls.as_ref()?)))
    }
}
