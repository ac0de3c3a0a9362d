//! Configuration files in a folder of their own.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Process, cofferdam};

pub(crate) struct Site(TempDir);

impl Site {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One listener `http1` on a free port with these settings of its pool, and the demo handler at `/demo`.
    pub(crate) fn with_pool(pool: &str) -> Self {
        let site = Self::empty();
        site.write_domain(&Self::http_server(pool), &["demo"]);
        site.write_app("demo", "<handler><uri>/</uri><name>demo</name></handler>");
        site
    }

    /// What is inside `<server>`, for one listener `http1` on a free port.
    pub(crate) fn http_server(pool: &str) -> String {
        format!(
            "<listeners><listener>
               <name>web</name><listen-address>127.0.0.1</listen-address><listen-port>0</listen-port>
             </listener></listeners>
             <web-engine><web-connections><http-listener>
               <name>http1</name><server-listener-ref>web</server-listener-ref><thread-pool>{pool}</thread-pool>
             </http-listener></web-connections></web-engine>"
        )
    }

    /// Writes `domain.xml` with one server, and each of `apps` deployed from the folder of its name.
    pub(crate) fn write_domain(&self, server: &str, apps: &[&str]) {
        let deployed = |id| {
            format!("<deployed-application><id>{id}</id><path>{id}</path></deployed-application>")
        };
        let apps: String = apps.iter().map(deployed).collect();
        let servers = format!("<servers><server><name>server1</name>{server}</server></servers>");
        self.write(
            "domain.xml",
            format!(
                "<domain>{servers}<deployed-applications>{apps}</deployed-applications></domain>"
            ),
        );
    }

    /// Writes the descriptor of the application at `/ID`.
    pub(crate) fn write_app(&self, id: &str, content: &str) {
        self.write(
            format!("{id}/WEB-INF/jeus-web-dd.xml"),
            format!("<jeus-web-dd>{content}</jeus-web-dd>"),
        );
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes a self-signed certificate for `host`, with its key, into one file.
    pub(crate) fn identity(&self, name: &str, host: &str) -> PathBuf {
        let identity = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        self.write(name, identity.cert.pem() + &identity.signing_key.serialize_pem())
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `cofferdam serve domain.xml`.
    pub(crate) fn serve(&self, options: &[&str]) -> Process {
        Process::spawn(cofferdam().arg("serve").arg(self.path("domain.xml")).args(options))
    }
}
