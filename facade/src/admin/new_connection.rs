//! The listener or connector that `add-listener` describes.

use std::path::PathBuf;

use serde::Deserialize;

use super::commands::NewPool;
use crate::spec::ListenerSpec;
use crate::tcp::{LengthPrefixed, Lines};
use crate::{Ajp13, Connector, Listener, ServerError, Workers};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewConnection {
    name: String,
    #[serde(default, rename = "type")]
    kind: Kind,
    /// Where a listener binds, or what a connector dials.
    address: String,
    pool: Option<NewPool>,
    secret: Option<String>,
    dispatch_path: Option<String>,
    certificate_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    #[serde(default)]
    allow_plain_text: bool,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    #[default]
    Http,
    Ajp13,
    TcpLine,
    TcpLengthPrefix,
    Webtob,
    WebtobBlocking,
    Tmax,
}

impl NewConnection {
    pub(super) fn spec(mut self) -> Result<ListenerSpec, ServerError> {
        let name = self.name.clone();
        let spec =
            self.take_spec().map_err(|cause| ServerError::part("connection", &name, cause))?;
        // What protects something is honoured or refused, never skipped.
        let unused = [
            ("secret", self.secret.is_some()),
            ("dispatch_path", self.dispatch_path.is_some()),
            ("certificate_file", self.certificate_file.is_some()),
            ("key_file", self.key_file.is_some()),
            ("ca_file", self.ca_file.is_some()),
        ];
        match unused.into_iter().find(|(_, is_left)| *is_left) {
            Some((setting, _)) => Err(spec.error(format!("it has no use for `{setting}`"))),
            None => Ok(spec),
        }
    }

    /// Takes out each setting that it uses.
    fn take_spec(&mut self) -> Result<ListenerSpec, &'static str> {
        let workers = self.pool.take().ok_or("it needs a pool; give a min and a max")?.into();
        let (name, address) = (self.name.clone(), self.address.clone());
        let listener = match self.kind {
            Kind::Http => Listener::http(name, address, workers),
            Kind::Ajp13 => {
                Listener::ajp13(name, address, workers, Ajp13::with_secret(self.secret()?))
            }
            Kind::TcpLine => Listener::tcp(name, address, workers, Lines::new(self.path()?)),
            Kind::TcpLengthPrefix => {
                Listener::tcp(name, address, workers, LengthPrefixed::new(self.path()?))
            }
            Kind::Webtob | Kind::WebtobBlocking | Kind::Tmax => return self.connector(workers),
        };
        match (self.certificate_file.take(), self.key_file.take()) {
            (Some(chain), Some(key)) => Ok(listener.tls(chain, key).0),
            (None, None) => Ok(listener.0),
            _ => Err("TLS needs both a certificate file and a key file"),
        }
    }

    fn connector(&mut self, workers: Workers) -> Result<ListenerSpec, &'static str> {
        let style = if self.kind == Kind::Tmax { Connector::tmax } else { Connector::webtob };
        let connector = style(self.name.clone(), self.address.clone(), workers, self.secret()?);
        let connector = self.ca_file.take().into_iter().fold(connector, Connector::tls_roots);
        let connector =
            if self.allow_plain_text { connector.allow_plain_text() } else { connector };
        Ok(connector.use_nio(self.kind == Kind::Webtob).0)
    }

    fn secret(&mut self) -> Result<String, &'static str> {
        self.secret.take().ok_or("it needs a secret")
    }

    fn path(&mut self) -> Result<String, &'static str> {
        let is_path = |path: &String| path.starts_with('/') && path.parse::<http::Uri>().is_ok();
        self.dispatch_path
            .take()
            .filter(is_path)
            .ok_or("it needs a dispatch path, such as /app/frames")
    }
}
