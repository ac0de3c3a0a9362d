//! Calls a server's admin API.

use std::env;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use cofferdam::client::Client;
use cofferdam::http::header::AUTHORIZATION;
use cofferdam::http::{Method, Request, Uri};
use cofferdam_connector::ClientTls;
use serde_json::Value;

use super::{DEFAULT_ADDRESS, TOKEN, token};
use crate::state::StateFolder;

/// Beyond any usual grace period, which a shutdown may take.
const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The server's --admin, with https:// before it for TLS
    #[arg(long, global = true, env = "COFFERDAM_ADMIN", default_value = DEFAULT_ADDRESS, value_name = "ADDR")]
    admin: String,
    /// Trust the certificates in this PEM file in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    admin_ca: Option<PathBuf>,
    /// Send the token to another machine without TLS
    #[arg(long, global = true)]
    admin_allow_plain_text: bool,
    /// The server's --state-dir, if it was given one
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

pub(super) struct Remote {
    client: Client,
    url: String,
    token: String,
}

impl Remote {
    pub(super) fn new(args: &Args) -> anyhow::Result<Self> {
        let url = base_url(args)?;
        let token = env::var(TOKEN).or_else(|_| saved_token(args, &url.parse()?))?;
        let mut client = Client::builder().no_retry().whole_bodies(true).response_timeout(PATIENCE);
        if let Some(roots) = &args.admin_ca {
            client = client.tls(&ClientTls::from_pem_file(roots).context("--admin-ca")?);
        }
        Ok(Self { client: client.build()?, url, token })
    }

    pub(super) fn get(&self, route: &str) -> anyhow::Result<Value> {
        self.call(Method::GET, route, String::new())
    }

    pub(super) fn post(&self, route: &str, arguments: &Value) -> anyhow::Result<Value> {
        self.call(Method::POST, route, arguments.to_string())
    }

    fn call(&self, method: Method, route: &str, body: String) -> anyhow::Result<Value> {
        let request = Request::builder().method(method).uri(format!("{}/api/{route}", self.url));
        let request = request.header(AUTHORIZATION, format!("Bearer {}", self.token)).body(body);
        let response = self.client.send(request.context(TOKEN)?).wait();
        let response = response
            .map_err(|cause| anyhow!("no admin listener answers at {}: {cause}", self.url))?;
        let status = response.status();
        let answer: Value = serde_json::from_reader(response.into_body())
            .with_context(|| format!("{} answered {status}, and is no admin listener", self.url))?;
        if !status.is_success() {
            bail!("{}", answer["error"].as_str().unwrap_or(status.as_str()));
        }
        Ok(answer)
    }
}

fn saved_token(args: &Args, url: &Uri) -> anyhow::Result<String> {
    let found = || token::find_folder(url.host()?, url.port_u16()?);
    let folder =
        args.state_dir.clone().map(StateFolder::new).or_else(found).with_context(|| {
            format!(
                "set {TOKEN} to the server's token; if the server made one, \
             run this as its user, with its --state-dir"
            )
        })?;
    let file = folder.file(token::FILE);
    folder.read(token::FILE).with_context(|| format!("cannot read {}", file.display()))
}

fn base_url(args: &Args) -> anyhow::Result<String> {
    let uri: Uri = args.admin.parse().with_context(|| format!("--admin {}", args.admin))?;
    let authority = uri.authority().with_context(|| format!("--admin {uri} names no host"))?;
    let scheme = uri.scheme_str().unwrap_or(if args.admin_ca.is_some() { "https" } else { "http" });
    let address = authority.as_str().parse().ok().map(|it: SocketAddr| it.ip());
    let stays_here = authority.host() == "localhost"
        || address.is_some_and(|it: IpAddr| it.is_loopback() || it.is_unspecified());
    ensure!(
        scheme == "https" || stays_here || args.admin_allow_plain_text,
        "the token would cross the network in plain text; use https://, or --admin-allow-plain-text"
    );
    Ok(format!("{scheme}://{authority}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_leaves_the_machine_only_over_tls_or_by_choice() {
        for (admin, admin_allow_plain_text, expected) in [
            ("[::1]:9990", false, Some("http://[::1]:9990")),
            ("http://localhost:9990/", false, Some("http://localhost:9990")),
            ("192.0.2.1:9990", false, None),
            ("192.0.2.1:9990", true, Some("http://192.0.2.1:9990")),
            ("https://shop.test:9990", false, Some("https://shop.test:9990")),
        ] {
            let args = Args {
                admin: admin.into(),
                admin_ca: None,
                admin_allow_plain_text,
                state_dir: None,
            };
            assert_eq!(base_url(&args).ok().as_deref(), expected, "{admin}");
        }
    }
}
