//! The flags of `cofferdam proxy` for certificates, the redirect and `/.well-known/`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use cofferdam::{Host, Listener, ServerBuilder, Workers};
use http::uri::Authority;

use super::addresses;
use super::paths::{folder, readable_file};
use super::xml_text::{Lines, escape, escape_path};

pub(super) const REDIRECT_LISTENER: &str = "redirect";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Require TLS, with this PEM certificate chain. SIGHUP reads it again
    #[arg(long, value_name = "FILE", requires = "key", value_parser = readable_file)]
    pub(super) cert: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long, value_name = "FILE", requires = "cert", value_parser = readable_file)]
    key: Option<PathBuf>,
    /// Show another certificate to clients that ask for these comma-separated names. It may repeat
    #[arg(long, value_name = "NAMES=CERT[,KEY]", requires = "cert", value_parser = host_certificate)]
    host_cert: Vec<HostCertificate>,
    /// Listen here in plain text too, and redirect to the port of --listen
    #[arg(long, value_name = "ADDR", requires = "cert", value_parser = addresses::listen)]
    pub(super) redirect_from: Option<SocketAddr>,
    /// Serve DIR/.well-known at /.well-known/, as certbot's --webroot-path needs
    #[arg(long, value_name = "DIR", value_parser = folder)]
    well_known_root: Option<PathBuf>,
}

#[derive(Clone)]
struct HostCertificate {
    names: Vec<String>,
    chain: PathBuf,
    key: PathBuf,
}

/// With no key's file, the key is in the certificate's.
fn host_certificate(text: &str) -> anyhow::Result<HostCertificate> {
    let Some((names, files)) = text.split_once('=') else {
        bail!("write it as shop.example.com,www.shop.example.com=cert.pem,key.pem");
    };
    let name = |name: &str| -> anyhow::Result<String> {
        let name: Authority =
            name.trim().parse().with_context(|| format!("{name:?} is not a host name"))?;
        Ok(name.host().trim_end_matches('.').to_ascii_lowercase())
    };
    let names = names.split(',').map(name).collect::<Result<_, _>>()?;
    let (chain, key) = files.split_once(',').unwrap_or((files, files));
    let read = |file| readable_file(file).map_err(|cause| anyhow::anyhow!("{file}: {cause}"));
    Ok(HostCertificate { names, chain: read(chain)?, key: read(key)? })
}

impl Args {
    /// Gives the main listener its certificate, if there is one.
    pub(super) fn secure(&self, listener: Listener) -> Listener {
        match (&self.cert, &self.key) {
            (Some(chain), Some(key)) => listener.tls(chain, key),
            _ => listener,
        }
    }

    /// Returns the listener of `--redirect-from`. `port` is that of the main listener.
    pub(super) fn redirect_listener(&self, port: u16) -> Option<Listener> {
        let listener = Listener::http(REDIRECT_LISTENER, self.redirect_from?, Workers::new(0..=1));
        Some(listener.redirect_to_https(port))
    }

    /// Adds the hosts and the well-known root.
    pub(super) fn describe(&self, mut builder: ServerBuilder) -> ServerBuilder {
        for (number, host) in (1..).zip(&self.host_cert) {
            let named = Host::new(format!("host{number}"), &host.names);
            builder = builder.host(named.tls(&host.chain, &host.key).default_host_fallback());
        }
        self.well_known_root.iter().fold(builder, ServerBuilder::well_known_root)
    }

    /// Returns the `<ssl>` of the `<listener>`, if it has one.
    pub(super) fn listener_tls(&self) -> anyhow::Result<String> {
        let mut lines = Lines::new(10);
        if let (Some(chain), Some(key)) = (&self.cert, &self.key) {
            add_ssl(&mut lines, "", chain, key)?;
        }
        Ok(lines.text)
    }

    /// Returns elements for `<web-engine>`.
    pub(super) fn hosts_and_well_known(&self) -> anyhow::Result<String> {
        let mut lines = Lines::new(8);
        if let Some(root) = &self.well_known_root {
            lines.add(format!("<well-known-root>{}</well-known-root>", escape_path(root)?));
        }
        for (number, host) in (1..).zip(&self.host_cert) {
            lines.add("<virtual-host>");
            lines.add(format!("  <virtual-host-name>host{number}</virtual-host-name>"));
            lines.add(format!("  <host-name>{}</host-name>", escape(&host.names.join(","))?));
            lines.add("  <default-host-fallback>true</default-host-fallback>");
            add_ssl(&mut lines, "  ", &host.chain, &host.key)?;
            lines.add("</virtual-host>");
        }
        Ok(lines.text)
    }

    /// Returns the `<listener>` and the `<http-listener>` of `--redirect-from`, which has the
    /// elements `balancers` too.
    pub(super) fn redirect_to(&self, port: u16, balancers: &str) -> (String, String) {
        let (mut listener, mut connection) = (Lines::new(8), Lines::new(10));
        if let Some(address) = self.redirect_from {
            listener.add("<listener>");
            listener.add("  <name>plain</name>");
            listener.add(format!("  <listen-address>{}</listen-address>", address.ip()));
            listener.add(format!("  <listen-port>{}</listen-port>", address.port()));
            listener.add("</listener>");
            connection.add("<http-listener>");
            connection.add(format!("  <name>{REDIRECT_LISTENER}</name>"));
            connection
                .add(format!("  <server-listener-ref>plain</server-listener-ref>{balancers}"));
            connection.add(format!("  <redirect-to-https>{port}</redirect-to-https>"));
            connection.add("  <thread-pool><min>0</min><max>1</max></thread-pool>");
            connection.add("</http-listener>");
        }
        (listener.text, connection.text)
    }
}

fn add_ssl(lines: &mut Lines, indent: &str, chain: &Path, key: &Path) -> anyhow::Result<()> {
    lines.add(format!("{indent}<ssl>"));
    lines.add(format!("{indent}  <certificate-file>{}</certificate-file>", escape_path(chain)?));
    lines.add(format!("{indent}  <key-file>{}</key-file>", escape_path(key)?));
    lines.add(format!("{indent}</ssl>"));
    Ok(())
}
