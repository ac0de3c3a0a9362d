//! Builds and starts each peer, and remembers its version and settings for the report.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::server::{free_address, token_of};
use super::{ACCESS_LOG, AJP_SECRET, Domain, Peer, STUCK_WORKERS, Server, WORKERS};
use crate::bench::Options;
use crate::bench::java::Java;
use crate::tools::{cargo, installed, output, program, progress, target_dir};

const TOMCAT_JARS: &[(&str, &str)] = &[
    ("tomcat10-embed-core", "libtomcat10-embed-java"),
    ("tomcat10-annotations-api", "libtomcat10-java"),
];
const JETTY_JARS: &[(&str, &str)] = &[
    ("jetty9-server", "libjetty9-java"),
    ("jetty9-servlet", "libjetty9-java"),
    ("jetty9-servlets", "libjetty9-java"),
    ("jetty9-security", "libjetty9-java"),
    ("jetty9-http", "libjetty9-java"),
    ("jetty9-io", "libjetty9-java"),
    ("jetty9-util", "libjetty9-java"),
    ("servlet-api", "libservlet-api-java"),
];

pub(crate) struct Launcher<'a> {
    options: &'a Options,
    built: RefCell<HashMap<String, PathBuf>>,
    compiled: RefCell<HashMap<&'static str, Java>>,
    described: RefCell<Vec<[String; 3]>>,
}

impl<'a> Launcher<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            built: RefCell::default(),
            compiled: RefCell::default(),
            described: RefCell::default(),
        }
    }

    /// A new server with the usual settings.
    pub(crate) fn start(&self, peer: Peer) -> Result<Server> {
        match peer {
            Peer::Cofferdam => self.cofferdam(&Domain::default()),
            Peer::Tomcat => self.tomcat(None),
            Peer::Jetty => self.jetty(),
            Peer::Axum => self.axum(),
            Peer::Nginx => self.nginx(None),
        }
    }

    pub(crate) fn cofferdam(&self, domain: &Domain) -> Result<Server> {
        let mut command = match &self.options.binary {
            Some(path) => Command::new(
                path.canonicalize().with_context(|| format!("no binary at {}", path.display()))?,
            ),
            None => self.build("cofferdam", "--package cofferdam")?,
        };
        let version = output(Command::new(command.get_program()).arg("--version"))?;
        let settings = format!("{WORKERS} workers, watchdog and `--admin` on");
        self.describe("cofferdam", version.trim().trim_start_matches("cofferdam "), &settings);

        let (folder, address) = (TempDir::new()?, free_address()?);
        command.arg("serve").arg(domain.write(folder.path(), address)?);
        let admin = domain.admin.then(free_address).transpose()?;
        if let Some(admin) = admin {
            command
                .args(["--admin", &admin.to_string()])
                .env("COFFERDAM_ADMIN_TOKEN", token_of(folder.path()));
        }
        if domain.access_log {
            command.args(["--access-log", ACCESS_LOG]);
        }
        let mut server = Server::start(Peer::Cofferdam, &mut command, folder, address)?;
        server.admin = admin;
        Ok(server)
    }

    pub(crate) fn tomcat_over_ajp(&self) -> Result<Server> {
        self.tomcat(Some(AJP_SECRET))
    }

    fn tomcat(&self, ajp_secret: Option<&str>) -> Result<Server> {
        let mut java = self.java("TomcatPeer", TOMCAT_JARS)?;
        let settings = format!("embedded, NIO, maxThreads={WORKERS}, maxKeepAliveRequests=-1");
        self.describe("Tomcat", &debian_version("libtomcat10-embed-java")?, &settings);
        let address = free_address()?;
        java.args([address.port().to_string(), WORKERS.to_string()]).args(ajp_secret);
        Server::start(Peer::Tomcat, &mut java, TempDir::new()?, address)
    }

    fn jetty(&self) -> Result<Server> {
        let mut java = self.java("JettyPeer", JETTY_JARS)?;
        let settings = format!(
            "embedded, {WORKERS} workers, QoSFilter with maxRequests={STUCK_WORKERS} on /stuck"
        );
        self.describe("Jetty", &debian_version("libjetty9-java")?, &settings);
        let address = free_address()?;
        java.args([address.port().into(), WORKERS, STUCK_WORKERS].map(|number| number.to_string()));
        Server::start(Peer::Jetty, &mut java, TempDir::new()?, address)
    }

    fn axum(&self) -> Result<Server> {
        let mut axum = self.rust_peer("axum", &format!("`spawn_blocking` on {WORKERS} threads"))?;
        let address = free_address()?;
        axum.args([address.port().to_string(), WORKERS.to_string()]);
        Server::start(Peer::Axum, &mut axum, TempDir::new()?, address)
    }

    /// nginx as a proxy to `upstream`, or else with a fixed reply.
    pub(crate) fn nginx(&self, upstream: Option<SocketAddr>) -> Result<Server> {
        let mut nginx = program("nginx", "nginx-light")?;
        self.describe(
            "nginx",
            &debian_version("nginx")?,
            "one process, no access log, unlimited keep-alive",
        );
        let (folder, address) = (TempDir::new()?, free_address()?);
        let (upstream, answer) = match upstream {
            Some(upstream) => (
                format!(
                    "upstream app {{ server {upstream}; keepalive {WORKERS}; keepalive_requests 1000000000; }}"
                ),
                "proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';",
            ),
            None => (String::new(), "return 200 'Hello, World!';"),
        };
        let config = format!(
            include_str!("nginx.conf"),
            address = address,
            upstream = upstream,
            answer = answer
        );
        fs::write(folder.path().join("nginx.conf"), config)?;
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        Server::start(Peer::Nginx, &mut nginx, folder, address)
    }

    /// Puts Apache httpd in front of an AJP server.
    pub(crate) fn behind_httpd(&self, server: Server) -> Result<Server> {
        let mut httpd = program("apache2", "apache2-bin")?;
        let modules = installed("/usr/lib/apache2/modules", "apache2-bin")?;
        self.describe(
            "Apache httpd",
            &debian_version("apache2-bin")?,
            "one process, event MPM, mod_proxy_ajp",
        );
        let (folder, address) = (TempDir::new()?, free_address()?);
        let config = format!(
            include_str!("httpd.conf"),
            modules = modules.display(),
            address = address,
            upstream = server.address,
            secret = AJP_SECRET
        );
        fs::write(folder.path().join("httpd.conf"), config)?;
        httpd.args(["-X", "-f", "httpd.conf", "-d"]).arg(folder.path());
        let front = Server::start(server.peer, &mut httpd, folder, address);
        Ok(server.behind(front.context("Apache httpd did not start")?))
    }

    /// The command of a Java peer, compiled on first use.
    pub(crate) fn java(&self, class: &'static str, jars: &[(&str, &str)]) -> Result<Command> {
        if !self.compiled.borrow().contains_key(class) {
            self.compiled.borrow_mut().insert(class, Java::compile(class, jars)?);
            self.describe("JVM", &Java::version()?, "default flags");
        }
        self.compiled.borrow()[class].command()
    }

    /// The command of the program that measures the crate `name`.
    pub(crate) fn rust_peer(&self, name: &str, settings: &str) -> Result<Command> {
        let command = self
            .build(&format!("{name}-peer"), &format!("--package rust-peers --bin {name}-peer"))?;
        let id = output(cargo().args(["pkgid", name]))?;
        self.describe(name, id.trim().rsplit('@').next().unwrap_or_default(), settings);
        Ok(command)
    }

    /// The command of `file` in cargo's output folder, built on first use with `arguments`.
    pub(crate) fn build(&self, file: &str, arguments: &str) -> Result<Command> {
        if !self.built.borrow().contains_key(file) {
            let (profile, folder) =
                if self.options.quick { ("dev", "debug") } else { ("release", "release") };
            progress(format_args!("building {file}"));
            output(cargo().args(["build", "--profile", profile]).args(arguments.split(' ')))?;
            self.built.borrow_mut().insert(file.to_owned(), target_dir().join(folder).join(file));
        }
        Ok(Command::new(&self.built.borrow()[file]))
    }

    pub(crate) fn describe(&self, program: &str, version: &str, settings: &str) {
        let row = [program, version, settings].map(str::to_owned);
        if !self.described.borrow().contains(&row) {
            self.described.borrow_mut().push(row);
        }
    }

    /// The name, version and settings of each program that was used.
    pub(crate) fn described(&self) -> Vec<[String; 3]> {
        self.described.borrow().clone()
    }
}

pub(crate) fn debian_version(package: &str) -> Result<String> {
    output(program("dpkg-query", "dpkg")?.args(["--show", "--showformat=${Version}", package]))
}
