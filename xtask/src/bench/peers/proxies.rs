//! Starts the proxies that are compared. Unless they are plain, nginx and HAProxy add the same
//! headers as cofferdam.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use super::server::free_address;
use super::{Launcher, Peer, Server, WORKERS, debian_version};
use crate::tools::{output, program};

/// The least that keeps connections to the upstream open.
const NGINX_PROXY: &str =
    r#"proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";"#;

/// All that a proxy is told about the application behind it.
#[derive(Clone, Copy)]
pub(crate) struct Upstream {
    pub(crate) address: SocketAddr,
    /// How many requests it can work on at once.
    pub(crate) workers: Option<u32>,
}

impl Launcher<'_> {
    pub(crate) fn proxy(&self, peer: Peer, upstream: Upstream) -> Result<Server> {
        match peer {
            Peer::Cofferdam | Peer::Unfenced => self.cofferdam_proxy(peer, upstream),
            Peer::Nginx => self.nginx(Some(upstream)),
            Peer::PlainNginx => {
                let mut server = self.nginx_with(&nginx_upstream(upstream), "", NGINX_PROXY)?;
                server.peer = peer;
                Ok(server)
            }
            Peer::Haproxy | Peer::PlainHaproxy => self.haproxy(peer, upstream),
            _ => bail!("{peer} is not a proxy"),
        }
    }

    /// `cofferdam proxy` as it starts by default, with the binary of `peer`.
    pub(crate) fn default_proxy(&self, peer: Peer, upstream: SocketAddr) -> Result<Server> {
        // The previous release cannot do without the number.
        let workers = (peer == Peer::Baseline).then_some(WORKERS);
        let flags = workers.map(|workers| format!(" --workers {workers}")).unwrap_or_default();
        let mut command = self.cofferdam_command(peer, &format!("`proxy{flags}`"))?;
        let address = free_address()?;
        command.args(proxy_arguments(Upstream { address: upstream, workers }, address));
        Server::start(peer, &mut command, TempDir::new()?, address)
    }

    fn cofferdam_proxy(&self, peer: Peer, upstream: Upstream) -> Result<Server> {
        let mut command = self.cofferdam_command(peer, "`proxy`, with `--admin` on")?;
        let (folder, address) = (TempDir::new()?, free_address()?);
        let arguments = proxy_arguments(upstream, address);
        if peer == Peer::Unfenced {
            // The command has no flag for this, so edit the files that it writes.
            let files = folder.path().join("files");
            output(Command::new(command.get_program()).args(arguments).arg("--write").arg(&files))?;
            let (file, on) = (files.join("domain.xml"), "<auto-fence>true<");
            let text = fs::read_to_string(&file)?;
            ensure!(text.contains(on), "the files of `cofferdam proxy` have no {on}");
            fs::write(&file, text.replace(on, "<auto-fence>false<"))?;
            command.arg("serve").arg(file);
        } else {
            command.args(arguments);
        }
        Server::start_with_admin(peer, &mut command, folder, address)
    }

    /// nginx as a proxy to `upstream`, or else with a fixed reply.
    pub(super) fn nginx(&self, upstream: Option<Upstream>) -> Result<Server> {
        match upstream {
            Some(upstream) => {
                let answer = [NGINX_PROXY, include_str!("nginx-headers.conf")].concat();
                self.nginx_with(&nginx_upstream(upstream), "", &answer)
            }
            None => self.nginx_with("", "", "return 200 'Hello, World!';"),
        }
    }

    /// It closes each connection after one answer, as gunicorn's default workers do.
    pub(crate) fn nginx_that_closes(&self) -> Result<Server> {
        self.nginx_with("keepalive_timeout 0;", "", "return 200 'Hello, World!';")
    }

    pub(crate) fn nginx_with_files(&self, tls: bool) -> Result<Server> {
        let (settings, options) = match tls {
            true => (include_str!("nginx-tls.conf"), "ssl http2"),
            false => ("", ""),
        };
        self.nginx_with(settings, options, "root .;")
    }

    pub(super) fn nginx_with(
        &self,
        settings: &str,
        listen_options: &str,
        answer: &str,
    ) -> Result<Server> {
        let mut nginx = program("nginx", "nginx-light")?;
        let described = "no access log, unlimited keep-alive, sendfile; one process, or as a proxy \
                         with no limit one for each core";
        // `max_conns` counts in each process apart.
        let (processes, listen_options) = match settings.contains("max_conns=0;") {
            true => ("worker_processes auto; user root;", "reuseport"),
            false => ("master_process off;", listen_options),
        };
        self.describe("nginx", &debian_version("nginx")?, described);
        let (folder, address) = (TempDir::new()?, free_address()?);
        super::files::write(folder.path())?;
        super::php::link_nginx_parameters(folder.path())?;
        let config = format!(
            include_str!("nginx.conf"),
            address = address,
            processes = processes,
            settings = settings,
            listen_options = listen_options,
            answer = answer
        );
        fs::write(folder.path().join("nginx.conf"), config)?;
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        Server::start(Peer::Nginx, &mut nginx, folder, address)
    }

    fn haproxy(&self, peer: Peer, upstream: Upstream) -> Result<Server> {
        let mut haproxy = program("haproxy", "haproxy")?;
        let settings = "a thread for each core, no log, `http-reuse always`, `abortonclose`, `timeout queue 500ms`";
        self.describe("HAProxy", &debian_version("haproxy")?, settings);
        let (folder, address) = (TempDir::new()?, free_address()?);
        let limit = upstream.workers.map(|most| format!("maxconn {most}")).unwrap_or_default();
        let config = format!(
            include_str!("haproxy.cfg"),
            address = address,
            upstream = upstream.address,
            limit = limit,
            headers = if peer == Peer::Haproxy { include_str!("haproxy-headers.cfg") } else { "" }
        );
        fs::write(folder.path().join("haproxy.cfg"), config)?;
        haproxy.args(["-db", "-f", "haproxy.cfg"]);
        Server::start(peer, &mut haproxy, folder, address)
    }
}

fn proxy_arguments(Upstream { address, workers }: Upstream, listen: SocketAddr) -> Vec<String> {
    let mut arguments = vec!["proxy".to_owned(), address.to_string(), format!("--listen={listen}")];
    arguments.extend(workers.map(|workers| format!("--workers={workers}")));
    arguments
}

fn nginx_upstream(Upstream { address, workers }: Upstream) -> String {
    // Zero is no limit.
    let most = workers.unwrap_or(0);
    format!(
        "upstream app {{ server {address} max_conns={most}; keepalive 1024; keepalive_requests 1000000000; }}"
    )
}
