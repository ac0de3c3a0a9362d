//! The engine's files, in editions that differ from one reload to the next.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::process::Port;
use super::wire::Wire;

pub(super) const SECRET: &str = "the-secret-of-the-soak";
/// Applications whose one worker is held for the whole soak. `full` has no queue.
pub(super) const PLUGGED: [&str; 2] = ["full", "jammed"];
const LINKS: u32 = 8;
const DEMO: &str = "<handler><uri>/</uri><name>demo</name></handler>";

/// A wire's ports.
pub(super) struct Door {
    /// Of the engine, or of the gateway in front of it.
    pub(super) front: Port,
    /// Where a connector registers. For a listener, a twin with very short timeouts.
    pub(super) side: Port,
}

pub(super) struct Site {
    pub(super) folder: TempDir,
    pub(super) doors: BTreeMap<Wire, Door>,
    pub(super) upstream: Port,
    /// What `/files/data.bin` holds.
    pub(super) data: Vec<u8>,
}

impl Site {
    pub(super) fn create() -> Result<Self> {
        let door = |wire| Ok((wire, Door { front: Port::claim()?, side: Port::claim()? }));
        let site = Self {
            folder: TempDir::with_prefix("cofferdam-soak-")?,
            doors: Wire::ALL.into_iter().map(door).collect::<Result<_>>()?,
            upstream: Port::claim()?,
            data: (0..60_000_u32).flat_map(u32::to_be_bytes).collect(),
        };
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        site.write("cert.pem", identity.cert.pem())?;
        site.write("key.pem", identity.signing_key.serialize_pem())?;
        site.write("files/data.bin", &site.data)?;
        fs::File::create(site.path("files/huge.bin"))?.set_len(64 << 20)?;
        for (id, queue) in PLUGGED.into_iter().zip([0, 100]) {
            let queue =
                format!("<max-queue>{queue}</max-queue><max-queue-wait>50</max-queue-wait>");
            site.write_app(id, &base("base", &(pool(1) + &queue)), DEMO)?;
        }
        let proxy = format!("<proxy>http://{}</proxy>", site.upstream.address);
        let proxy = format!("<handler><uri>/</uri>{proxy}</handler>");
        site.write_app("proxied", &base("base", &pool(32)), &proxy)?;
        site.write_upstream()?;
        site.write_edition(0)?;
        Ok(site)
    }

    pub(super) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Resizes pools, changes limits, and deploys `/edition` under a new id with a pool `eNUMBER`.
    pub(super) fn write_edition(&self, number: u32) -> Result<()> {
        let size = 4 + number % 5;
        let group = |name: &str, interrupt| {
            let settings = pool(size) + &watch(interrupt);
            format!(
                "<service-group><name>{name}</name><uri>/{name}</uri>{settings}</service-group>"
            )
        };
        let pools = base("base", &pool(2 * size)) + &group("stuck", false) + &group("slow", true);
        self.write_app("demo", &pools, DEMO)?;
        self.write_app("edition", &base(&format!("e{number}"), &pool(2)), DEMO)?;

        let (mut listeners, mut connections) = (String::new(), String::new());
        for (&wire, door) in &self.doors {
            if wire.is_reverse() {
                connections += &connector(wire, &door.side);
                continue;
            }
            let patient = format!("<max-header-count>{}</max-header-count>", 90 + number % 20);
            let impatient = "<head-timeout>300</head-timeout><stall-timeout>300</stall-timeout>";
            for (suffix, port, limits) in
                [("", &door.front, &*patient), ("-twin", &door.side, impatient)]
            {
                let name = format!("{}{suffix}", wire.name());
                listeners += &listener(&name, port, wire.is_tls());
                connections += &connection(wire, &name, limits, size);
            }
        }
        let apps = ["demo", "files", "proxied"].into_iter().chain(PLUGGED).map(|id| app(id, id));
        let apps = apps.collect::<String>() + &app(&format!("edition{}", number / 2), "edition");
        self.write("domain.xml", domain(&listeners, &connections, &apps))
    }

    /// Leaves a descriptor that a reload must refuse.
    pub(super) fn spoil(&self) -> Result<()> {
        self.write_app("edition", &base("spoilt", &pool(0)), DEMO)
    }

    fn write_upstream(&self) -> Result<()> {
        self.write_app("upstream", &base("base", &pool(32)), DEMO)?;
        let (listener, connection) =
            (listener("up", &self.upstream, false), connection(Wire::Http1, "up", "", 1));
        let app = app("upstream", "upstream").replace("/upstream<", "/proxied<");
        self.write("upstream.xml", domain(&listener, &connection, &app))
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

/// Its workers end soon, so that an engine at rest has none.
fn pool(max: u32) -> String {
    format!("<min>0</min><max>{max}</max><max-idle-time>200</max-idle-time>")
}

fn base(name: &str, settings: &str) -> String {
    format!("<base><name>{name}</name>{settings}</base>")
}

fn watch(interrupt: bool) -> String {
    format!(
        "<thread-state-notify><max-thread-active-time>100</max-thread-active-time>
           <interrupt-thread>{interrupt}</interrupt-thread></thread-state-notify>"
    )
}

fn listener(name: &str, port: &Port, tls: bool) -> String {
    let ssl =
        "<ssl><certificate-file>cert.pem</certificate-file><key-file>key.pem</key-file></ssl>";
    let (ip, port, ssl) = (port.address.ip(), port.address.port(), if tls { ssl } else { "" });
    format!(
        "<listener><name>{name}</name>
           <listen-address>{ip}</listen-address><listen-port>{port}</listen-port>{ssl}</listener>\n"
    )
}

fn connection(wire: Wire, name: &str, limits: &str, size: u32) -> String {
    let framing = "<framing>length-prefix</framing><dispatch-path>/demo/echo</dispatch-path>";
    let (element, own) = match wire {
        Wire::Ajp => ("ajp13-listener", format!("<secret>{SECRET}</secret>")),
        Wire::Tcp => ("tcp-listener", framing.to_owned()),
        _ => ("http-listener", String::new()),
    };
    let pool = pool(size);
    format!(
        "<{element}><name>{name}</name><server-listener-ref>{name}</server-listener-ref>
           {own}{limits}<thread-pool>{pool}</thread-pool></{element}>\n"
    )
}

fn connector(wire: Wire, gateway: &Port) -> String {
    let (element, nio) = match wire {
        Wire::Tmax => ("tmax-connector", String::new()),
        _ => ("webtob-connector", format!("<use-nio>{}</use-nio>", !wire.is_blocking())),
    };
    let pool = match wire.is_blocking() {
        true => format!("<min>{LINKS}</min><max>{LINKS}</max>{}", watch(false)),
        false => pool(4),
    };
    let (name, ip, port) = (wire.name(), gateway.address.ip(), gateway.address.port());
    format!(
        "<{element}><name>{name}</name>{nio}<secret>{SECRET}</secret>
           <network-address><ip-address>{ip}</ip-address><port>{port}</port></network-address>
           <connection-count>{LINKS}</connection-count><thread-pool>{pool}</thread-pool></{element}>\n"
    )
}

fn app(id: &str, folder: &str) -> String {
    format!(
        "<deployed-application><id>{id}</id><path>{folder}</path>
           <context-path>/{folder}</context-path></deployed-application>\n"
    )
}

fn domain(listeners: &str, connections: &str, apps: &str) -> String {
    format!(
        "<domain><servers><server><name>soak</name><listeners>{listeners}</listeners>
           <web-engine><web-connections>{connections}</web-connections></web-engine>
         </server></servers><deployed-applications>{apps}</deployed-applications></domain>"
    )
}
