//! Fifty upgrades under load over every protocol. All requests are POSTs, which nobody sends twice.

use std::net::SocketAddr;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use super::places::Application;
use super::{Service, edit, install, install_binary};
use crate::httpd::Httpd;
use crate::support::{Client, Site, eventually, while_running};

const ORDER: &str = "/shop/order";
const WORKERS: usize = 3;

/// Returns whether the connection stays open.
fn post(client: &mut Client, path: &str) -> bool {
    let reply = client
        .send(format!("POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\norder"))
        .reply();
    assert!(reply.status == 200 && reply.body == "order", "{reply:?}");
    reply.header("connection") != Some("close")
}

pub(super) fn post_once(address: SocketAddr, path: &str) -> usize {
    post_on_one_connection(address, path, 1, Duration::ZERO)
}

fn post_on_one_connection(address: SocketAddr, path: &str, most: usize, pause: Duration) -> usize {
    let (mut client, mut count) = (Client::connect(address), 1);
    while post(&mut client, path) && count < most {
        thread::sleep(pause);
        count += 1;
    }
    count
}

/// Sends twelve requests with curl, three at a time.
fn post_over_tls(address: SocketAddr, site: &Site, version: &str) -> usize {
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--show-error",
        "--noproxy",
        "*",
        "--max-time",
        "30",
        "--data",
        "order",
    ]);
    curl.args([&format!("--http{version}"), "--parallel", "--parallel-max", "3"]);
    curl.args(["--write-out", "[%{http_code} %{http_version}]", "--cacert"])
        .arg(site.path("tls.pem"));
    let output = curl.arg(format!("https://{address}{ORDER}?n=[1-12]")).output().unwrap();
    let count = |text: &str| String::from_utf8_lossy(&output.stdout).matches(text).count();
    assert_eq!([count("order"), count(&format!("[200 {version}]"))], [12, 12], "{output:?}");
    12
}

fn site(application: &Application) -> Site {
    let site = Site::empty();
    site.identity("tls.pem", "127.0.0.1");
    let ssl = "<ssl><certificate-file>tls.pem</certificate-file><key-file>tls.pem</key-file></ssl>";
    let (mut listeners, mut connections) = (String::new(), String::new());
    for (name, kind, ssl, secret) in [
        ("plain", "http", "", ""),
        ("secure", "http", ssl, ""),
        ("ajp", "ajp13", "", "<secret>s</secret>"),
    ] {
        listeners += &format!(
            "<listener><name>{name}</name>{ssl}
               <listen-address>127.0.0.1</listen-address><listen-port>0</listen-port></listener>"
        );
        connections += &format!(
            "<{kind}-listener><name>{name}</name><server-listener-ref>{name}</server-listener-ref>
               {secret}<thread-pool><min>0</min><max>4</max></thread-pool></{kind}-listener>"
        );
    }
    let engine =
        format!("<web-engine><web-connections>{connections}</web-connections></web-engine>");
    site.write_domain(&format!("<listeners>{listeners}</listeners>{engine}"), &["shop"]);
    site.write_app(
        "shop",
        &format!(
            "<thread-pool><base><name>base</name><min>0</min><max>{WORKERS}</max></base></thread-pool>
             <handler><uri>/</uri><proxy workers='{WORKERS}'>http://{}</proxy></handler>",
            application.address()
        ),
    );
    site
}

#[test]
fn fifty_upgrades_refuse_no_connection_and_fail_no_request() {
    let application = Application::start();
    let service = Service::serve(site(&application), &[]);
    let [plain, secure, ajp] = ["plain", "secure", "ajp"].map(|name| service.first.address(name));
    let front =
        Httpd::start(&["proxy", "proxy_ajp"], &format!("ProxyPass / ajp://{ajp}/ secret=s"), &[]);
    let site = &service.site;
    let clients: [&(dyn Fn() -> usize + Sync); 6] = [
        &|| post_once(plain, ORDER),
        &|| post_on_one_connection(plain, ORDER, 10, Duration::ZERO),
        // It sends just when a shutdown would close its connection.
        &|| post_on_one_connection(plain, ORDER, 2, Duration::from_millis(250)),
        &|| post_over_tls(secure, site, "1.1"),
        &|| post_over_tls(secure, site, "2"),
        &|| post_once(front.address, ORDER),
    ];
    let counts = while_running(&clients, |await_progress| {
        for round in 0..50 {
            await_progress();
            let old = service.pid();
            match round % 10 {
                3 => {
                    install(site, "#!/bin/sh\nexit 1");
                    service.fail_to_upgrade();
                    install_binary(site);
                }
                7 => {
                    edit(site, "domain.xml", "</domain>", "</broken>");
                    service.fail_to_upgrade();
                    edit(site, "domain.xml", "</broken>", "</domain>");
                }
                0 | 2 | 5 | 8 => {
                    service.signal(Signal::USR2);
                    eventually("another process serves", || service.pid() != old);
                }
                _ => assert_ne!(service.upgrade(), old),
            }
        }
        service.await_stopped(40);
    });
    println!("requests by client: {counts:?}");
    assert_eq!(application.most_at_once(), WORKERS);
    assert_eq!(service.count_in_log("serves now"), 40);
}
