//! The configuration files of the cofferdam that is measured.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{AJP_SECRET, STUCK_WORKERS, WORKERS};

/// The access log's name in the server's folder.
pub(crate) const ACCESS_LOG: &str = "access.log";
pub(crate) const DESCRIPTOR: &str = "demo/WEB-INF/jeus-web-dd.xml";

/// One listener, and one application at `/demo`.
pub(crate) struct Domain {
    pub(crate) ajp: bool,
    pub(crate) watchdog: bool,
    pub(crate) admin: bool,
    pub(crate) access_log: bool,
    pub(crate) auto_fence: bool,
    /// Static files, in place of the `demo` handler.
    pub(crate) files: bool,
    /// It needs `files`, which come with the certificate.
    pub(crate) tls: bool,
    /// The most workers or places, of which no more than `WORKERS` start at once.
    pub(crate) places: u32,
    pub(crate) max_queue: u32,
    /// More URIs for the handler, beside `/`.
    pub(crate) mounts: Vec<String>,
    /// The URIs of a service group, which takes `STUCK_WORKERS` of the workers.
    pub(crate) group: Vec<String>,
    /// An upstream and its response timeout in milliseconds, in place of the `demo` handler.
    pub(crate) proxy: Option<(SocketAddr, u64)>,
}

impl Default for Domain {
    fn default() -> Self {
        // The queue has room for every connection of every closed-loop load.
        Self {
            ajp: false,
            watchdog: true,
            admin: true,
            access_log: false,
            auto_fence: false,
            files: false,
            tls: false,
            places: WORKERS,
            max_queue: 2048,
            mounts: Vec::new(),
            group: Vec::new(),
            proxy: None,
        }
    }
}

impl Domain {
    /// With `/stuck` in a service group of its own.
    pub(crate) fn with_bulkhead() -> Self {
        Self { group: vec!["/stuck".to_owned()], ..Self::default() }
    }

    /// Writes the files into `folder`, and returns the path of `domain.xml`.
    pub(super) fn write(&self, folder: &Path, address: SocketAddr) -> Result<PathBuf> {
        fs::create_dir_all(folder.join("demo/WEB-INF"))?;
        fs::write(folder.join(DESCRIPTOR), self.descriptor())?;
        if self.files {
            super::files::write(folder)?;
        }
        let file = folder.join("domain.xml");
        fs::write(&file, self.domain(address))?;
        Ok(file)
    }

    fn domain(&self, address: SocketAddr) -> String {
        let (ip, port) = (address.ip(), address.port());
        let (listener, secret) = match self.ajp {
            true => ("ajp13-listener", format!("<secret>{AJP_SECRET}</secret>")),
            false => ("http-listener", String::new()),
        };
        let tls = match self.tls {
            true => {
                "<ssl><certificate-file>cert.pem</certificate-file><key-file>key.pem</key-file></ssl>"
            }
            false => "",
        };
        let pool = self.pool(self.places - if self.group.is_empty() { 0 } else { STUCK_WORKERS });
        format!(
            "<domain>
  <servers><server>
    <name>bench</name>
    <listeners><listener>
      <name>web</name><listen-address>{ip}</listen-address><listen-port>{port}</listen-port>
      <backlog>4096</backlog>{tls}
    </listener></listeners>
    <web-engine><web-connections><{listener}>
      <name>web</name><server-listener-ref>web</server-listener-ref>{secret}
      <max-connections>16384</max-connections>
      <thread-pool>{pool}</thread-pool>
    </{listener}></web-connections></web-engine>
  </server></servers>
  <deployed-applications><deployed-application>
    <id>demo</id><path>demo</path><target-server><name>bench</name></target-server>
  </deployed-application></deployed-applications>
</domain>"
        )
    }

    fn descriptor(&self) -> String {
        let mut pools = String::new();
        if !self.group.is_empty() {
            let (uris, pool) = (self.group.join(","), self.pool(STUCK_WORKERS));
            let group = format!("<name>group</name><uri>{uris}</uri>{pool}");
            pools = format!("<thread-pool><service-group>{group}</service-group></thread-pool>");
        }
        let handler = match self.proxy {
            Some((upstream, timeout)) => format!(
                "<proxy>http://{upstream}</proxy><response-timeout>{timeout}</response-timeout>"
            ),
            None => "<name>demo</name><max-post-size>2147483648</max-post-size>".to_owned(),
        };
        let mounts: String = self.mounts.iter().map(|uri| format!(",{uri}")).collect();
        let handler = match self.files {
            true => String::new(),
            false => format!("<handler><uri>/{mounts}</uri>{handler}</handler>"),
        };
        format!(
            "<jeus-web-dd>
  <context-path>/demo</context-path>
  {pools}
  {handler}
</jeus-web-dd>"
        )
    }

    fn pool(&self, workers: u32) -> String {
        let watchdog = match self.watchdog {
            true => {
                "<thread-state-notify><max-thread-active-time>10000</max-thread-active-time></thread-state-notify>"
            }
            false => "",
        };
        let queue = format!(
            "<max-queue>{}</max-queue><max-queue-wait>600000</max-queue-wait>",
            self.max_queue
        );
        let fence = if self.auto_fence { "<auto-fence>true</auto-fence>" } else { "" };
        let min = workers.min(WORKERS);
        format!("<min>{min}</min><max>{workers}</max>{queue}{fence}{watchdog}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_domain_loads_without_a_warning() {
        let address = "127.0.0.1:8080".parse().unwrap();
        let domains = [
            Domain::default(),
            Domain { files: true, tls: true, ..Domain::default() },
            Domain { ajp: true, watchdog: false, ..Domain::default() },
            Domain { proxy: Some((address, 500)), ..Domain::with_bulkhead() },
            Domain {
                group: (0..10_000).map(|n| format!("/service{n}")).collect(),
                ..Domain::default()
            },
        ];
        for domain in domains {
            let folder = tempfile::tempdir().unwrap();
            let file = domain.write(folder.path(), address).unwrap();
            let loaded = cofferdam_config::Loader::new().load(file, None).unwrap();
            assert!(loaded.warnings.is_empty(), "{:?}", loaded.warnings);
        }
    }
}
