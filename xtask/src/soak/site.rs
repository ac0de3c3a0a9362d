//! The engine's files, in revisions that differ from one reload to the next.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::process::Port;
use super::transport::Transport;
use super::xml::{app, base, connection, connector, domain, listener, pool, watch};

/// Applications whose one worker is held for the whole soak. `full` has no queue.
pub(super) const OCCUPIED: [&str; 2] = ["full", "jammed"];
const LINKS: u32 = 8;
const DEMO: &str = "<handler><uri>/</uri><name>demo</name></handler>";

/// A transport's ports.
pub(super) struct Ports {
    /// Of the engine, or of the gateway in front of it.
    pub(super) front: Port,
    /// Where a connector registers. For a listener, a twin with very short timeouts.
    pub(super) side: Port,
}

pub(super) struct Site {
    pub(super) folder: TempDir,
    pub(super) ports: BTreeMap<Transport, Ports>,
    pub(super) upstream: Port,
    /// What `/files/data.bin` holds.
    pub(super) data: Vec<u8>,
}

impl Site {
    pub(super) fn create() -> Result<Self> {
        let claim =
            |transport| Ok((transport, Ports { front: Port::claim()?, side: Port::claim()? }));
        let site = Self {
            folder: TempDir::with_prefix("cofferdam-soak-")?,
            ports: Transport::ALL.into_iter().map(claim).collect::<Result<_>>()?,
            upstream: Port::claim()?,
            data: (0..60_000_u32).flat_map(u32::to_be_bytes).collect(),
        };
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        site.write("cert.pem", identity.cert.pem())?;
        site.write("key.pem", identity.signing_key.serialize_pem())?;
        site.write("files/data.bin", &site.data)?;
        fs::File::create(site.path("files/huge.bin"))?.set_len(64 << 20)?;
        for (id, queue) in OCCUPIED.into_iter().zip([0, 100]) {
            let queue =
                format!("<max-queue>{queue}</max-queue><max-queue-wait>50</max-queue-wait>");
            site.write_app(id, &base("base", &(pool(1) + &queue)), DEMO)?;
        }
        let proxy = format!("<proxy>http://{}</proxy>", site.upstream.address);
        let proxy = format!("<handler><uri>/</uri>{proxy}</handler>");
        site.write_app("proxied", &base("base", &pool(32)), &proxy)?;
        site.write_upstream()?;
        site.write_revision(0)?;
        Ok(site)
    }

    pub(super) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Resizes pools, changes limits, and deploys `/revision` under a new id with a pool `eNUMBER`.
    pub(super) fn write_revision(&self, number: u32) -> Result<()> {
        let size = 4 + number % 5;
        let group = |name: &str, interrupt| {
            let settings = pool(size) + &watch(interrupt);
            format!(
                "<service-group><name>{name}</name><uri>/{name}</uri>{settings}</service-group>"
            )
        };
        let pools = base("base", &pool(2 * size)) + &group("stuck", false) + &group("slow", true);
        self.write_app("demo", &pools, DEMO)?;
        self.write_app("revision", &base(&format!("e{number}"), &pool(2)), DEMO)?;

        let (mut listeners, mut connections) = (String::new(), String::new());
        for (&transport, ports) in &self.ports {
            if transport.is_reverse() {
                connections += &connector(transport, &ports.side, LINKS);
                continue;
            }
            let usual = format!("<max-header-count>{}</max-header-count>", 90 + number % 20);
            let short_timeouts =
                "<head-timeout>300</head-timeout><stall-timeout>300</stall-timeout>";
            for (suffix, port, limits) in
                [("", &ports.front, &*usual), ("-twin", &ports.side, short_timeouts)]
            {
                let name = format!("{}{suffix}", transport.name());
                listeners += &listener(&name, port, transport.is_tls());
                connections += &connection(transport, &name, limits, size);
            }
        }
        let apps = ["demo", "files", "proxied"].into_iter().chain(OCCUPIED).map(|id| app(id, id));
        let apps = apps.collect::<String>() + &app(&format!("revision{}", number / 2), "revision");
        self.write("domain.xml", domain(&listeners, &connections, "", &apps))
    }

    /// Leaves a descriptor that a reload must refuse.
    pub(super) fn write_invalid_descriptor(&self) -> Result<()> {
        self.write_app("revision", &base("invalid", &pool(0)), DEMO)
    }

    fn write_upstream(&self) -> Result<()> {
        self.write_app("upstream", &base("base", &pool(32)), DEMO)?;
        let (listener, connection) =
            (listener("up", &self.upstream, false), connection(Transport::Http1, "up", "", 1));
        let app = app("upstream", "upstream").replace("/upstream<", "/proxied<");
        self.write("upstream.xml", domain(&listener, &connection, "", &app))
    }

    fn write_app(&self, folder: &str, pools: &str, handler: &str) -> Result<()> {
        let content =
            format!("<jeus-web-dd><thread-pool>{pools}</thread-pool>{handler}</jeus-web-dd>");
        self.write(&format!("{folder}/WEB-INF/jeus-web-dd.xml"), content)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, content)?)
    }
}
