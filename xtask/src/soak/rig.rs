//! The engine under test, the gateways in front of it, and the upstream behind it.

use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::RwLock;
use std::sync::atomic::AtomicU32;

use anyhow::Result;
use cofferdam_connector::ClientTls;
use cofferdam_connector::client::{Client, HttpVersion};

use super::process::Process;
use super::site::{Door, PLUGGED, Site};
use super::wire::Wire;
use super::xml::SECRET;
use super::{PATIENCE, raw, wait_until};

pub(super) struct Rig {
    pub(super) engine: Process,
    gateways: Vec<Process>,
    /// `None` while it is dead. A proxied request holds the lock, so that it knows what to expect.
    pub(super) upstream: RwLock<Option<Process>>,
    /// The number of the files that the engine runs.
    pub(super) edition: AtomicU32,
    pub(super) site: Site,
    binary: PathBuf,
}

pub(super) struct HttpClients {
    pub(super) http1: Client,
    pub(super) http2: Client,
}

impl Rig {
    pub(super) fn start(binary: PathBuf) -> Result<Self> {
        let site = Site::create()?;
        let reverse = || Wire::ALL.into_iter().filter(|wire| wire.is_reverse());
        let gateways = reverse().map(|wire| {
            start_gateway(&binary, &site.doors[&wire], site.path(format!("{}.log", wire.name())))
        });
        let gateways = gateways.collect::<Result<_>>()?;
        let mut serve = Command::new(&binary);
        serve.arg("serve").arg(site.path("domain.xml"));
        serve.args(["--admin", "127.0.0.1:0", "--access-log", "/dev/null"]);
        // Each of glibc's arenas, up to eight a core, keeps its own peak, which would look like a leak.
        serve.env("MALLOC_ARENA_MAX", "1");
        let engine =
            Process::start(&mut serve, site.path("engine.log"), &site.doors[&Wire::Http1].front)?;
        let (upstream, edition) = Default::default();
        let rig = Self { engine, gateways, upstream, edition, site, binary };
        *rig.upstream.write().unwrap() = Some(rig.start_upstream()?);
        for wire in reverse() {
            let says_hello = || Ok(raw::status(&raw::ask(rig.front(wire), "/demo/hello")?)? == 200);
            wait_until(&format!("{} has registered", wire.name()), says_hello)?;
        }
        Ok(rig)
    }

    pub(super) fn front(&self, wire: Wire) -> SocketAddr {
        self.site.doors[&wire].front.address
    }

    /// The listener like this wire's that gives up on a slow client soon.
    pub(super) fn impatient(&self, wire: Wire) -> SocketAddr {
        self.site.doors[&wire].side.address
    }

    pub(super) fn start_upstream(&self) -> Result<Process> {
        let mut serve = Command::new(&self.binary);
        serve.arg("serve").arg(self.site.path("upstream.xml"));
        Process::start(&mut serve, self.site.path("upstream.log"), &self.site.upstream)
    }

    /// Takes the one worker of each plugged application, with a stream that only a drain ends.
    pub(super) fn plug_pools(&self) -> Result<Vec<TcpStream>> {
        let target = |id| format!("/{id}/stream?n={}&ms=500", u32::MAX);
        PLUGGED.iter().map(|id| raw::open_stream(self.front(Wire::Http1), &target(id))).collect()
    }

    /// Clients that hide no failure behind a retry.
    pub(super) fn http_clients(&self) -> Result<HttpClients> {
        let roots = ClientTls::from_pem_file(self.site.path("cert.pem"))?;
        let client = |version| {
            let builder = Client::builder().version(version).tls(&roots).no_retry();
            let builder = builder.lease_timeout(PATIENCE).connect_timeout(PATIENCE);
            builder.response_timeout(PATIENCE).read_timeout(PATIENCE).build()
        };
        Ok(HttpClients { http1: client(HttpVersion::Http1)?, http2: client(HttpVersion::Http2)? })
    }

    pub(super) fn stop_gateways(&self) -> Result<()> {
        self.gateways.iter().try_for_each(Process::terminate)
    }

    /// Ends the processes, and leaves their folder.
    pub(super) fn keep(self) -> PathBuf {
        self.site.folder.keep()
    }
}

pub(super) fn start_gateway(binary: &Path, door: &Door, log_file: PathBuf) -> Result<Process> {
    let mut gateway = Command::new(binary);
    gateway.arg("gateway").env("COFFERDAM_GATEWAY_SECRET", SECRET);
    gateway.arg(format!("--listen={}", door.front.address));
    gateway.arg(format!("--register={}", door.side.address));
    Process::start(&mut gateway, log_file, &door.side)
}
