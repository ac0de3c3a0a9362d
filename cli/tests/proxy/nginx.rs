//! nginx as the upstream, with curl and h2load as the clients.

use std::net::TcpStream;
use std::process::Command;

use cofferdam::{Proxy, Workers};

use crate::support::{Client, Process, Site, eventually, free_port, get};
use crate::{curl, front, front_with, run};

const LONG: usize = 30_000_000;

struct Nginx {
    _process: Process,
    site: Site,
    plain: String,
    secure: String,
}

impl Nginx {
    fn start() -> Self {
        let (site, [plain, secure]) = (Site::empty(), [free_port(), free_port()]);
        site.identity("server.pem", "127.0.0.1");
        site.write("slow/long", vec![b'x'; LONG]);
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let paths = paths.map(|name| format!("{name}_temp_path temp;")).concat();
        site.write(
            "nginx.conf",
            format!(
                "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ {paths} access_log off; keepalive_requests 100;
               server {{ listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl http2; root .;
                 ssl_certificate server.pem; ssl_certificate_key server.pem;
                 location = /protocol {{ return 200 '$server_protocol $host'; }}
                 location = /who {{ return 200 '$scheme $host $http_x_forwarded_proto'; }} }} }}"
            ),
        );
        let mut nginx = Command::new("nginx");
        let process = Process::spawn(
            nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.path("")),
        );
        eventually("nginx listens", || TcpStream::connect(("127.0.0.1", secure)).is_ok());
        let (plain, secure) =
            (format!("http://127.0.0.1:{plain}"), format!("https://127.0.0.1:{secure}"));
        Self { _process: process, site, plain, secure }
    }
}

#[test]
fn an_https_upstream_is_verified() {
    let nginx = Nginx::start();
    let (_server, address) =
        front(Proxy::new([&nginx.secure]).ca_file(nginx.site.path("server.pem")));
    for version in ["--http1.0", "--http1.1", "--http2-prior-knowledge"] {
        let url = format!("http://{address}/who");
        assert_eq!(curl(&[version, "-H", "Host: shop.test", &url]), "https shop.test http");
    }
    let (_server, address) = front(Proxy::new([&nginx.secure]));
    assert_eq!(get(address, "/who").status, 502);
}

#[test]
fn slow_downloads_hold_no_worker() {
    let nginx = Nginx::start();
    let (server, address) = front(Proxy::new([&nginx.plain]));
    let mut clients = [(); 5].map(|()| {
        let mut client = Client::asking(address, "/slow/long");
        assert_eq!(client.head().unwrap().header("content-length"), Some(&*LONG.to_string()));
        crate::await_places(&server, 0, "");
        client
    });
    let rest = &mut std::io::Read::take(&mut clients[0].0, LONG as u64);
    assert_eq!(std::io::copy(rest, &mut std::io::sink()).unwrap(), LONG as u64);
}

#[test]
fn h2load_loses_no_request_though_nginx_retires_its_connections() {
    let nginx = Nginx::start();
    let (_server, address) = front_with(Proxy::new([&nginx.plain]), Workers::new(1..=1), |it| it);
    for version in ["--h1", "-m20"] {
        let report = run("h2load", &[version, "-n2000", "-c4", &format!("http://{address}/who")]);
        assert!(report.contains("2000 2xx"), "{report}");
    }
}

#[test]
fn an_http2_upstream_is_chosen_by_alpn_and_may_retire_its_connections() {
    let nginx = Nginx::start();
    let proxy = Proxy::from_upstreams([cofferdam::Upstream::new(&nginx.secure).http2()]);
    let (_server, address) = front(proxy.ca_file(nginx.site.path("server.pem")));
    assert_eq!(get(address, "/protocol").body, "HTTP/2.0 localhost");
    let report = run("h2load", &["-m10", "-n1000", "-c2", &format!("http://{address}/protocol")]);
    assert!(report.contains("1000 2xx"), "{report}");
}
