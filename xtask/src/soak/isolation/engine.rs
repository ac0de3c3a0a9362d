//! The engine of one round, under low limits, with its files, its gateway and its upstream.
//!
//! It has one application at `/shop`. The base pool is the healthy one, and each sick pool is a
//! service group.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use super::probes;
use super::sickness::SickPool;
use super::upstream::Upstream;
use crate::soak::case::Reply;
use crate::soak::process::{Port, Process};
use crate::soak::site::Ports;
use crate::soak::testbed::start_gateway;
use crate::soak::transport::Transport;
use crate::soak::wait_until;
use crate::soak::xml::{self, SECRET};
use crate::tools::program;

pub(super) const HELLO: &str = "Hello, World!";
/// The size of what slow readers ask for.
pub(super) const LARGE: usize = 4 * MIB;
const MIB: usize = 1 << 20;
const OPEN_FILES: usize = 512;
/// The limit on writable memory, which includes the whole stack of each thread.
const DATA_LIMIT: usize = 640 * MIB;
const MOST_RESIDENT: usize = 160 * MIB;
const BUFFER_BUDGET: usize = 8 * MIB;
const SPOOL_LIMIT: usize = 32 * MIB;
const LINKS: u32 = 64;

pub(super) struct Engine {
    process: Process,
    _gateway: Process,
    pub(super) upstream: Upstream,
    files: Files,
}

struct Files {
    folder: TempDir,
    http: Port,
    ajp: Port,
    admin: Port,
    gateway: Ports,
    upstream: SocketAddr,
    pools: Vec<SickPool>,
    /// The number in the application's id.
    id: AtomicU32,
}

impl Engine {
    pub(super) fn start(binary: &Path, pools: &[SickPool]) -> Result<Self> {
        let upstream = Upstream::start(pools)?;
        let files = Files::create(pools, upstream.address)?;
        let gateway = start_gateway(binary, &files.gateway, files.path("gateway.log"))?;
        let mut serve = program("prlimit", "util-linux")?;
        serve.args([format!("--nofile={OPEN_FILES}"), format!("--data={DATA_LIMIT}")]);
        serve.arg(binary).arg("serve").arg(files.path("domain.xml"));
        serve.arg(format!("--admin={}", files.admin.address)).env("COFFERDAM_ADMIN_TOKEN", SECRET);
        serve.arg("--access-log").arg(files.path("access.log"));
        // glibc allows eight arenas a core, and each keeps its own peak.
        serve.env("MALLOC_ARENA_MAX", "2");
        let process = Process::start(&mut serve, files.path("engine.log"), &files.admin)?;
        let engine = Self { process, _gateway: gateway, upstream, files };
        for transport in super::TRANSPORTS {
            wait_until(&format!("{} answers", transport.name()), || {
                let address = engine.front(transport);
                Ok(probes::ask(address, transport, "/shop/demo/hello", 0, HELLO.as_bytes()).is_ok())
            })?;
        }
        Ok(engine)
    }

    pub(super) fn front(&self, transport: Transport) -> SocketAddr {
        match transport {
            Transport::Ajp => self.files.ajp.address,
            Transport::Webtob => self.files.gateway.front.address,
            _ => self.files.http.address,
        }
    }

    /// Requires status 200.
    pub(super) fn ask_admin(&self, method: &str, path: &str, body: &str) -> Result<()> {
        self.call_admin(method, path, body)?.ensure_status(200)
    }

    /// Leaves what the admin shows beside the logs, if it still answers.
    pub(super) fn save_state(&self) -> Result<()> {
        for path in ["/metrics", "/api/pools", "/api/status", "/api/threads"] {
            let file = self.files.path(&path[1..].replace('/', "-"));
            fs::write(file, self.call_admin("GET", path, "")?.body)?;
        }
        Ok(())
    }

    fn call_admin(&self, method: &str, path: &str, body: &str) -> Result<Reply> {
        let (address, length) = (self.files.admin.address, body.len());
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {address}\r\nAuthorization: Bearer {SECRET}\r\n\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        probes::over_http1(address, request.as_bytes())
    }

    pub(super) fn redeploy(&self) -> Result<()> {
        let order = json!({ "id": self.files.id(), "path": self.files.path("shop") });
        self.ask_admin("POST", "/api/deploy", &order.to_string())
    }

    /// Changes a setting of each listener, pool and proxy, but no pool's `max`.
    pub(super) fn reload(&self, revision: u32) -> Result<()> {
        self.files.write(revision)?;
        self.ask_admin("POST", "/api/reload", "{}")
    }

    /// Gives the application a new id, so that other pools take over its URLs.
    pub(super) fn rename(&self, revision: u32) -> Result<()> {
        self.files.id.store(revision, Relaxed);
        self.reload(revision)
    }

    /// Requires that it still runs, has not panicked, and has never been large.
    pub(super) fn ensure_healthy(&self) -> Result<()> {
        self.process.ensure_running()?;
        self.process.ensure_no_panic()?;
        let peak = self.process.status_number("VmHWM:")? as usize * 1024;
        ensure!(peak <= MOST_RESIDENT, "the engine grew to {} MiB", peak / MIB);
        Ok(())
    }

    /// Ends the processes, and leaves their folder.
    pub(super) fn keep(self) -> PathBuf {
        self.files.folder.keep()
    }
}

impl Files {
    fn create(pools: &[SickPool], upstream: SocketAddr) -> Result<Self> {
        let files = Self {
            folder: TempDir::with_prefix("cofferdam-soak-")?,
            http: Port::claim()?,
            ajp: Port::claim()?,
            admin: Port::claim()?,
            gateway: Ports { front: Port::claim()?, side: Port::claim()? },
            upstream,
            pools: pools.to_vec(),
            id: AtomicU32::new(0),
        };
        fs::create_dir_all(files.path("shop/WEB-INF"))?;
        fs::write(files.path("shop/hello.txt"), HELLO)?;
        for pool in pools {
            let folder = files.path("shop").join(&pool.name);
            fs::create_dir(&folder)?;
            File::create(folder.join("large.bin"))?.set_len(LARGE as u64)?;
        }
        files.write(0)?;
        Ok(files)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn id(&self) -> String {
        format!("shop{}", self.id.load(Relaxed))
    }

    fn write(&self, revision: u32) -> Result<()> {
        // No round lasts this long, so that none of these timeouts relieves the engine.
        let long_ms = 600_000 + revision;
        fs::write(self.path("shop/WEB-INF/jeus-web-dd.xml"), self.descriptor(long_ms))?;
        Ok(fs::write(self.path("domain.xml"), self.domain(long_ms))?)
    }

    fn domain(&self, long_ms: u32) -> String {
        let limits = format!("<stall-timeout>{long_ms}</stall-timeout>");
        let listeners =
            xml::listener("http", &self.http, false) + &xml::listener("ajp", &self.ajp, false);
        let connections = [
            xml::connection(Transport::Http1, "http", &limits, 2),
            xml::connection(Transport::Ajp, "ajp", &limits, 2),
            xml::connector(Transport::Webtob, &self.gateway.side, LINKS),
        ];
        let engine = format!(
            "<buffer-budget>{BUFFER_BUDGET}</buffer-budget><spool-limit>{SPOOL_LIMIT}</spool-limit>"
        );
        xml::domain(&listeners, &connections.concat(), &engine, &xml::app(&self.id(), "shop"))
    }

    fn descriptor(&self, long_ms: u32) -> String {
        let wait = format!("<max-queue-wait>{long_ms}</max-queue-wait>");
        let mut pools = xml::base("healthy", &(xml::pool(8) + &wait));
        let mut handlers = self.handlers("", long_ms, long_ms);
        for SickPool { name, max, max_queue, response_timeout_ms, .. } in &self.pools {
            let size = xml::pool(*max);
            pools += &format!(
                "<service-group><name>{name}</name><uri>/{name}</uri>
                   {size}<max-queue>{max_queue}</max-queue>{wait}</service-group>\n"
            );
            handlers += &self.handlers(&format!("/{name}"), *response_timeout_ms, long_ms);
        }
        format!("<jeus-web-dd><thread-pool>{pools}</thread-pool>{handlers}</jeus-web-dd>")
    }

    fn handlers(&self, prefix: &str, timeout_ms: u32, long_ms: u32) -> String {
        let upstream = self.upstream;
        format!(
            "<handler><uri>{prefix}/demo</uri><name>demo</name></handler>
             <handler><uri>{prefix}/proxied</uri><proxy>http://{upstream}</proxy>
               <hold-streams>except-events</hold-streams><abandon-hold>{long_ms}</abandon-hold>
               <response-timeout>{timeout_ms}</response-timeout>
               <read-timeout>{timeout_ms}</read-timeout></handler>\n"
        )
    }
}
