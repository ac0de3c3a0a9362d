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
use super::site::{OCCUPIED, Ports, Site};
use super::transport::Transport;
use super::xml::SECRET;
use super::{TIMEOUT, raw, wait_until};

pub(super) struct Testbed {
    pub(super) engine: Process,
    gateways: Vec<Process>,
    /// `None` while it is dead. A proxied request holds the lock, so that it knows what to expect.
    pub(super) upstream: RwLock<Option<Process>>,
    /// The number of the files that the engine runs.
    pub(super) revision: AtomicU32,
    pub(super) site: Site,
    binary: PathBuf,
}

pub(super) struct HttpClients {
    pub(super) http1: Client,
    pub(super) http2: Client,
}

impl Testbed {
    pub(super) fn start(binary: PathBuf) -> Result<Self> {
        let site = Site::create()?;
        let reverse = || Transport::ALL.into_iter().filter(|transport| transport.is_reverse());
        let gateways = reverse().map(|transport| {
            start_gateway(
                &binary,
                &site.ports[&transport],
                site.path(format!("{}.log", transport.name())),
            )
        });
        let gateways = gateways.collect::<Result<_>>()?;
        let mut serve = Command::new(&binary);
        serve.arg("serve").arg(site.path("domain.xml"));
        serve.args(["--admin", "127.0.0.1:0", "--access-log", "/dev/null"]);
        // Each of glibc's arenas, up to eight a core, keeps its own peak, which would look like a leak.
        serve.env("MALLOC_ARENA_MAX", "1");
        let engine = Process::start(
            &mut serve,
            site.path("engine.log"),
            &site.ports[&Transport::Http1].front,
        )?;
        let (upstream, revision) = (RwLock::new(None), AtomicU32::new(0));
        let testbed = Self { engine, gateways, upstream, revision, site, binary };
        *testbed.upstream.write().unwrap() = Some(testbed.start_upstream()?);
        for transport in reverse() {
            let says_hello =
                || Ok(raw::status(&raw::ask(testbed.front(transport), "/demo/hello")?)? == 200);
            wait_until(&format!("{} has registered", transport.name()), says_hello)?;
        }
        Ok(testbed)
    }

    pub(super) fn front(&self, transport: Transport) -> SocketAddr {
        self.site.ports[&transport].front.address
    }

    /// The listener like this transport's that gives up on a slow client soon.
    pub(super) fn short_timeout_listener(&self, transport: Transport) -> SocketAddr {
        self.site.ports[&transport].side.address
    }

    pub(super) fn start_upstream(&self) -> Result<Process> {
        let mut serve = Command::new(&self.binary);
        serve.arg("serve").arg(self.site.path("upstream.xml"));
        Process::start(&mut serve, self.site.path("upstream.log"), &self.site.upstream)
    }

    /// Takes the one worker of each occupied application, with a stream that only a drain ends.
    pub(super) fn occupy_pools(&self) -> Result<Vec<TcpStream>> {
        let target = |id| format!("/{id}/stream?n={}&ms=500", u32::MAX);
        OCCUPIED
            .iter()
            .map(|id| raw::open_stream(self.front(Transport::Http1), &target(id)))
            .collect()
    }

    /// Clients that hide no failure behind a retry.
    pub(super) fn http_clients(&self) -> Result<HttpClients> {
        let roots = ClientTls::from_pem_file(self.site.path("cert.pem"))?;
        let client = |version| {
            let builder = Client::builder().version(version).tls(&roots).no_retry();
            let builder = builder.lease_timeout(TIMEOUT).connect_timeout(TIMEOUT);
            builder.response_timeout(TIMEOUT).read_timeout(TIMEOUT).build()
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

pub(super) fn start_gateway(binary: &Path, ports: &Ports, log_file: PathBuf) -> Result<Process> {
    let mut gateway = Command::new(binary);
    gateway.arg("gateway").env("COFFERDAM_GATEWAY_SECRET", SECRET);
    gateway.arg(format!("--listen={}", ports.front.address));
    gateway.arg(format!("--register={}", ports.side.address));
    Process::start(&mut gateway, log_file, &ports.side)
}
