//! Certificates and handshakes, for both ends.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use futures_rustls::TlsAcceptor;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::net::Stream;
use crate::reactor::Socket;

/// Why certificates could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TlsError {
    /// A file could not be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// The input lacks what is named, or is not PEM.
    #[error(
        "found no {0} in PEM form; convert a Java keystore with `keytool -importkeystore \
         -srckeystore keystore.jks -destkeystore keystore.p12 -deststoretype PKCS12` and then \
         `openssl pkcs12 -in keystore.p12 -nodes -out server.pem`"
    )]
    NotPem(&'static str),
    /// The certificate or key is unusable, or they do not belong together.
    #[error("the certificate or its key cannot be used: {0}")]
    Refused(String),
}

/// The program's own choice if it installed one, such as aws-lc for post-quantum key exchange.
#[allow(deprecated, reason = "ring lacks only that, and builds in seconds")]
fn provider() -> Arc<CryptoProvider> {
    let installed = CryptoProvider::get_default().cloned();
    installed.unwrap_or_else(|| rustls::crypto::ring::default_provider().into())
}

fn refused(error: rustls::Error) -> TlsError {
    TlsError::Refused(error.to_string())
}

fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    fs::read(path).map_err(|error| TlsError::Unreadable(path.into(), error))
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or(TlsError::NotPem("certificate"))
}

/// The certificate that a listener shows. TLS 1.2 and 1.3.
#[derive(Clone, Debug)]
pub struct ServerTls(Arc<ServerConfig>);

impl ServerTls {
    /// Takes a certificate chain, leaf first, and its private key.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let chain = certificates(chain)?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| TlsError::NotPem("unencrypted private key"))?;
        ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map(|config| Self(config.into()))
            .map_err(refused)
    }

    /// Like [`from_pem`](Self::from_pem). Both may be one file.
    pub fn from_pem_files(
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, TlsError> {
        Self::from_pem(&read(chain.as_ref())?, &read(key.as_ref())?)
    }

    /// Shows another certificate to a client that asks for its name by SNI. Other clients get this one.
    ///
    /// The names are in lower case, with no final dot.
    #[must_use]
    pub fn with_names(&self, others: impl IntoIterator<Item = (String, Self)>) -> Self {
        let resolver = |tls: &Self| Arc::clone(&tls.0.cert_resolver);
        let by_name = others.into_iter().map(|(name, tls)| (name, resolver(&tls))).collect();
        let mut config = ServerConfig::clone(&self.0);
        config.cert_resolver = Arc::new(SniResolver { by_name, default: resolver(self) });
        Self(config.into())
    }

    pub(crate) fn offering(&self, protocols: &[&[u8]]) -> Self {
        let mut config = ServerConfig::clone(&self.0);
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        Self(config.into())
    }

    pub(crate) async fn accept(&self, socket: Socket) -> io::Result<Stream> {
        let mut tls = TlsAcceptor::from(Arc::clone(&self.0)).accept(socket).await?;
        // A stalled download holds this much encrypted output. The default is twice as much.
        tls.get_mut().1.set_buffer_limit(Some(32 * 1024));
        Ok(Stream::Tls(Box::new(tls.into())))
    }
}

/// rustls has such a resolver too, but it has no default, and so fails clients that send no name.
#[derive(Debug)]
struct SniResolver {
    by_name: HashMap<String, Arc<dyn ResolvesServerCert>>,
    default: Arc<dyn ResolvesServerCert>,
}

impl ResolvesServerCert for SniResolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        // rustls gives the name in lower case.
        let named = hello.server_name().and_then(|it| self.by_name.get(it.trim_end_matches('.')));
        named.unwrap_or(&self.default).resolve(hello)
    }
}

/// The roots against which servers are verified.
#[derive(Clone, Debug)]
pub struct ClientTls(Arc<ClientConfig>);

impl ClientTls {
    /// Trusts the system's roots. It reads the disk.
    pub fn system_roots() -> Result<Self, TlsError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self::trusting(roots)
    }

    /// Trusts the given certificates, and no others.
    pub fn from_pem(roots: &[u8]) -> Result<Self, TlsError> {
        let mut store = RootCertStore::empty();
        certificates(roots)?.into_iter().try_for_each(|root| store.add(root)).map_err(refused)?;
        Self::trusting(store)
    }

    /// Like [`from_pem`](Self::from_pem).
    pub fn from_pem_file(roots: impl AsRef<Path>) -> Result<Self, TlsError> {
        Self::from_pem(&read(roots.as_ref())?)
    }

    fn trusting(roots: RootCertStore) -> Result<Self, TlsError> {
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map(|builder| Self(builder.with_root_certificates(roots).with_no_client_auth().into()))
            .map_err(refused)
    }

    pub(crate) fn offering(&self, protocols: &[&[u8]]) -> Self {
        let mut config = ClientConfig::clone(&self.0);
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        Self(config.into())
    }

    pub(crate) async fn connect(&self, name: &str, socket: Socket) -> io::Result<Stream> {
        let name =
            rustls::pki_types::ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        let tls =
            futures_rustls::TlsConnector::from(Arc::clone(&self.0)).connect(name, socket).await?;
        Ok(Stream::Tls(Box::new(tls.into())))
    }
}
