//! Builds and starts each peer, and remembers its version and settings for the report.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::builds::{BASELINE, baseline_server, ready_built};
use super::server::free_address;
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
            Peer::Cofferdam | Peer::Baseline => self.serve(peer, &Domain::default()),
            Peer::Tomcat => self.tomcat(WORKERS, None, ""),
            Peer::Jetty => self.jetty(),
            Peer::Axum => self.axum(),
            Peer::Nginx => self.nginx(None),
            _ => bail!("{peer} has no usual server"),
        }
    }

    pub(crate) fn cofferdam(&self, domain: &Domain) -> Result<Server> {
        self.serve(Peer::Cofferdam, domain)
    }

    /// Runs `cofferdam serve`, with the binary of `peer`.
    pub(crate) fn serve(&self, peer: Peer, domain: &Domain) -> Result<Server> {
        let settings = format!("{WORKERS} workers, watchdog and `--admin` on");
        let mut command = self.cofferdam_command(peer, &settings)?;
        let (folder, address) = (TempDir::new()?, free_address()?);
        command.arg("serve").arg(domain.write(folder.path(), address)?);
        if domain.access_log {
            command.args(["--access-log", ACCESS_LOG]);
        }
        match domain.admin {
            true => Server::start_with_admin(peer, &mut command, folder, address),
            false => Server::start(peer, &mut command, folder, address),
        }
    }

    /// The binary of the baseline, or else the one that is measured.
    pub(super) fn cofferdam_command(&self, peer: Peer, settings: &str) -> Result<Command> {
        let (name, given) = match peer {
            Peer::Baseline => {
                (format!("baseline: cofferdam at {BASELINE}"), &self.options.baseline)
            }
            _ => ("cofferdam".to_owned(), &self.options.binary),
        };
        let command = match given {
            Some(path) => Command::new(ready_built(path)?),
            None if peer == Peer::Baseline => Command::new(baseline_server(self.options)?),
            None => self.build("cofferdam", "--package cofferdam-cli")?,
        };
        let version = output(Command::new(command.get_program()).arg("--version"))?;
        self.describe(&name, version.trim().trim_start_matches("cofferdam "), settings);
        Ok(command)
    }

    pub(crate) fn tomcat_over_ajp(&self) -> Result<Server> {
        self.tomcat(WORKERS, Some(AJP_SECRET), "")
    }

    /// A Tomcat that needs almost no warm-up, for requests whose time is not spent in Tomcat.
    pub(crate) fn tomcat_with_quick_start(&self, threads: u32) -> Result<Server> {
        self.tomcat(threads, None, "-XX:TieredStopAtLevel=1")
    }

    fn tomcat(&self, threads: u32, ajp_secret: Option<&str>, flags: &str) -> Result<Server> {
        let mut java = self.java("TomcatPeer", TOMCAT_JARS)?;
        let settings =
            format!("embedded, NIO, maxThreads={threads}, maxKeepAliveRequests=-1 {flags}");
        java.env("JDK_JAVA_OPTIONS", flags);
        self.describe("Tomcat", &debian_version("libtomcat10-embed-java")?, settings.trim());
        let address = free_address()?;
        java.args([address.port().to_string(), threads.to_string()]).args(ajp_secret);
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

    /// axum with a pool of database connections, behind one of the layers of `axum-layer-peer`.
    pub(crate) fn axum_behind(&self, layer: &str) -> Result<Server> {
        let mut axum =
            self.build("axum-layer-peer", "--package rust-peers --bin axum-layer-peer")?;
        self.describe_crate("axum", &format!("async handlers, {WORKERS} database connections"))?;
        let address = free_address()?;
        axum.args([&address.port().to_string(), &WORKERS.to_string(), layer]);
        Server::start(Peer::Axum, &mut axum, TempDir::new()?, address)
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
        self.describe_crate(name, settings)?;
        Ok(command)
    }

    fn describe_crate(&self, name: &str, settings: &str) -> Result<()> {
        let id = output(cargo().args(["pkgid", name]))?;
        self.describe(name, id.trim().rsplit('@').next().unwrap_or_default(), settings);
        Ok(())
    }

    /// The command of `file` in cargo's output folder, built on first use with `arguments`.
    pub(crate) fn build(&self, file: &str, arguments: &str) -> Result<Command> {
        if !self.built.borrow().contains_key(file) {
            let profile = self.options.profile();
            let folder = if self.options.quick { "debug" } else { profile };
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
