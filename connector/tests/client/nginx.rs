//! nginx as the server: HTTP/1.1, TLS and HTTP/2.

use std::collections::HashMap;
use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};

use cofferdam_connector::ClientTls;
use cofferdam_connector::client::{ClientBuilder, ErrorKind, HttpVersion};
use http::Request;
use tempfile::TempDir;

use crate::{SHORT, eventually, failure, patient, text};

struct Nginx {
    process: Child,
    roots: ClientTls,
    plain: SocketAddr,
    h2c: SocketAddr,
    secure: SocketAddr,
    _folder: TempDir,
}

fn identity() -> (String, String) {
    let identity = rcgen::generate_simple_self_signed(["nginx.test".to_owned()]).unwrap();
    (identity.cert.pem(), identity.signing_key.serialize_pem())
}

fn long_text() -> String {
    (0..200_000).map(|number| format!("{number} ")).collect()
}

impl Nginx {
    fn start() -> Self {
        let (folder, (certificate, key)) = (TempDir::new().unwrap(), identity());
        let ports = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [plain, h2c, secure] = ports.map(|port| port.local_addr().unwrap());
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let paths = paths.map(|name| format!("{name}_temp_path temp;")).concat();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ {paths} access_log off; keepalive_requests 150; gzip on; gzip_types *;
               server {{ listen {plain}; listen {h2c} http2; listen {secure} ssl http2; root .;
                 ssl_certificate server.pem; ssl_certificate_key server.pem;
                 location = /who {{ return 200 '$server_protocol $host'; }} }} }}"
        );
        let server_pem = format!("{certificate}{key}");
        for (name, content) in
            [("nginx.conf", settings), ("server.pem", server_pem), ("long", long_text())]
        {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let mut nginx = Command::new("nginx");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        let process = nginx.spawn().expect("nginx is installed and on the PATH");
        let roots = ClientTls::from_pem(certificate.as_bytes()).unwrap();
        let nginx = Self { process, roots, plain, h2c, secure, _folder: folder };
        eventually(|| [plain, h2c, secure].iter().all(|port| TcpStream::connect(port).is_ok()));
        nginx
    }

    /// Sends every name to this nginx.
    fn unverified_client(&self) -> ClientBuilder {
        let ports = HashMap::from([(80, self.plain), (82, self.h2c), (443, self.secure)]);
        patient().resolver(move |_, port| Ok(vec![ports[&port]]))
    }

    fn client(&self) -> ClientBuilder {
        self.unverified_client().tls(&self.roots)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn every_version_carries_plain_and_compressed_bodies() {
    let nginx = Nginx::start();
    for (origin, version, spoken) in [
        ("http://nginx.test", HttpVersion::Negotiate, "HTTP/1.1"),
        ("http://nginx.test:82", HttpVersion::Http2, "HTTP/2.0"),
        ("https://nginx.test", HttpVersion::Negotiate, "HTTP/2.0"),
        ("https://nginx.test", HttpVersion::Http1, "HTTP/1.1"),
        ("https://nginx.test", HttpVersion::Http2, "HTTP/2.0"),
    ] {
        let url = |path| format!("{origin}/{path}");
        let builder = nginx.client().version(version);
        for builder in [builder.clone(), builder.decompress(1 << 30)] {
            let client = builder.build().unwrap();
            let request = Request::get(url("who")).header("host", "shop.test").body("").unwrap();
            assert_eq!(text(client.send(request)), format!("{spoken} shop.test"));
            assert!(text(client.get(url("long"))) == long_text(), "{origin} {version:?}");
            assert_eq!(text(client.send(Request::head(url("long")).body("").unwrap())), "");
            assert_eq!(client.stats().dialled, 1);
        }
    }
}

#[test]
fn no_post_is_lost_when_nginx_retires_its_connections() {
    let nginx = Nginx::start();
    for version in [HttpVersion::Http1, HttpVersion::Http2] {
        let client = nginx.client().version(version).max_connections(2).no_retry().build().unwrap();
        let post = || client.send(Request::post("https://nginx.test/who").body("").unwrap());
        let calls: Vec<_> = (0..1000).map(|_| post()).collect();
        assert!(calls.into_iter().all(|call| text(call).ends_with("nginx.test")));
        assert!((7..20).contains(&client.stats().dialled), "{version:?}: {client:?}");
    }
}

#[test]
fn each_failed_handshake_has_its_own_error() {
    let (nginx, mute) = (Nginx::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let stranger = ClientTls::from_pem(identity().0.as_bytes()).unwrap();
    let mute = format!("https://{}/", mute.local_addr().unwrap());
    for (builder, url, kind) in [
        (nginx.client().tls(&stranger), "https://nginx.test/", ErrorKind::BadCertificate),
        (nginx.unverified_client(), "https://nginx.test/", ErrorKind::BadCertificate),
        (nginx.client(), "https://other.test/", ErrorKind::WrongName),
        (nginx.client(), "https://nginx.test:80/", ErrorKind::Tls),
        (nginx.client().connect_timeout(SHORT), &mute, ErrorKind::ConnectTimeout),
    ] {
        let client = builder.build().unwrap();
        assert_eq!(failure(&client, client.get(url)), kind, "{url}");
    }
}
