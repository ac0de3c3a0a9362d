//! `check` goes on to the validator that a start uses.

use std::net::TcpListener;

use cofferdam::{Domain, Server};
use fastrand::Rng;
use serde_json::Value;

use crate::support::{Site, cofferdam};

const POOL: &str = "<min>0</min><max>2</max>";

fn check(site: &Site) -> Value {
    let output = cofferdam().args(["check", "--json"]).arg(site.path("domain.xml")).output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap()
}

/// Asserts that `messages` holds one message, with this line and these words.
#[track_caller]
fn assert_only(messages: &Value, line: u64, words: &str) {
    let [message] = &messages.as_array().unwrap()[..] else { panic!("{messages:#}") };
    assert!(message["message"].as_str().unwrap().contains(words), "{message:#}");
    assert_eq!(message["line"], line, "{message:#}");
}

/// A site whose server has `connection` on line 7, after its HTTP listener.
fn with_connection(connection: &str) -> Site {
    let site = Site::empty();
    let spare = "<listener><name>spare</name><listen-port>0</listen-port></listener></listeners>";
    let server = Site::http_server(POOL)
        .replace("</listeners>", spare)
        .replace("</web-connections>", &format!("\n{connection}</web-connections>"));
    site.write_domain(&server, &[]);
    site
}

fn connector(port: u16, settings: &str) -> String {
    format!(
        "<webtob-connector><name>front</name>{settings}<thread-pool>{POOL}</thread-pool>\
         <network-address><ip-address>127.0.0.1</ip-address><port>{port}</port></network-address>\
         </webtob-connector>"
    )
}

fn tcp_listener(path: &str) -> String {
    format!(
        "<tcp-listener><name>tcp1</name><server-listener-ref>spare</server-listener-ref>\
         <framing>line</framing><dispatch-path>{path}</dispatch-path>\
         <thread-pool>{POOL}</thread-pool></tcp-listener>"
    )
}

#[test]
fn what_only_a_start_used_to_find_is_an_error_with_its_line() {
    let with_tls = |ssl| connector(9900, &format!("<secret>s</secret><ssl>{ssl}</ssl>"));
    for (connection, words) in [
        (tcp_listener("/a`b"), "a character that a URL must escape"),
        (connector(9900, "<secret>a&#9;b</secret>"), "webtob-connector `front`: "),
        (with_tls("<server-name>-a</server-name>"), "-a"),
        (with_tls("<ca-file>domain.xml</ca-file>"), "certificate"),
    ] {
        let report = check(&with_connection(&connection));
        assert_eq!(report["ok"], false);
        assert_only(&report["errors"], 7, words);
    }
}

#[test]
fn a_queue_that_the_connections_cannot_fill_is_a_warning() {
    let report = |max_queue| {
        let site = Site::empty();
        let server = Site::http_server(&format!("{POOL}<max-queue>{max_queue}</max-queue>"));
        let limited = "<max-connections>100</max-connections></http-listener>";
        site.write_domain(&server.replace("</http-listener>", limited), &[]);
        check(&site)
    };
    assert_eq!(report(98)["warnings"], Value::Array(Vec::new()));
    let report = report(99);
    assert_eq!(report["ok"], true);
    assert_only(
        &report["warnings"],
        5,
        "`connection/http1`: its max-queue of 99 cannot be reached",
    );
}

/// Writes a site from values that are mostly plain, and now and then on the edge of a rule.
fn random_site(rng: &mut Rng, gateway_port: u16) -> Site {
    let mut pick = |choices: &[&str]| {
        let index = if rng.u8(..4) == 0 { rng.usize(..choices.len()) } else { 0 };
        choices[index].to_owned()
    };
    let paths = ["/a", "/", "/a`b", "/a|b", "/é", "/%61", "/a/*", "/a//b", "/{x}", "/a\"", "/%2F"];
    let names = ["n", "이름", "a b", "a:b", "a%b", "a&#9;b"];
    let pems = ["good.pem", "other.pem", "domain.xml"];
    let long_name = ["a"; 128].join(".");
    let hosts = ["h.test", "H.test.", "a~b", "a_b", "-a", "1.2.3", "::1", "a..b", &long_name];
    let upstreams = ["http://h", "http://h:0", "https://[::1]:1", "http://h_:80", "HTTP://H/"];
    let addresses = ["a@b.test", "Ops <a@b.test>", "a..b@c", "a(@b", "é@b.test", "a@[::1]"];

    let site = Site::empty();
    site.identity("good.pem", "localhost");
    site.identity("other.pem", "localhost");
    let (chain, key) = (pick(&pems), pick(&pems));
    let ssl = format!("<certificate-file>{chain}</certificate-file><key-file>{key}</key-file>");
    let listeners = format!(
        "<listener><name>spare</name><listen-address>127.0.0.1</listen-address>\
         <listen-port>0</listen-port><ssl>{ssl}</ssl></listener></listeners>"
    );
    let (secret, id, roots, name) = (pick(&names), pick(&names), pick(&pems), pick(&hosts));
    let dialing = format!(
        "<secret>{secret}</secret><registration-id>{id}</registration-id>\
         <ssl><ca-file>{roots}</ca-file><server-name>{name}</server-name></ssl>"
    );
    let engine = format!(
        "{}{}</web-connections><virtual-host><virtual-host-name>{}</virtual-host-name>\
         <host-name>{},other.test</host-name></virtual-host>",
        tcp_listener(&pick(&paths)),
        connector(gateway_port, &dialing),
        pick(&names),
        pick(&hosts),
    );
    let mail = format!(
        "<system-logging><handler><smtp-handler><smtp-host-address>127.0.0.1</smtp-host-address>\
         <from-address>{}</from-address><to-address>a@b.test</to-address>\
         </smtp-handler></handler></system-logging>",
        pick(&addresses).replace('<', "&lt;"),
    );
    let server = Site::http_server(POOL).replace("</listeners>", &listeners);
    site.write_domain(&(server.replace("</web-connections>", &engine) + &mail), &["app"]);
    let [context, first, second, handled] = [(); 4].map(|()| pick(&paths));
    let descriptor = format!(
        "<context-path>{context}</context-path><thread-pool>\
         <service-group><name>{}</name><uri>{first}</uri>{POOL}</service-group>\
         <service-group><name>m</name><uri>{}</uri>{POOL}</service-group></thread-pool>\
         <handler><uri>{handled}</uri><proxy>{}</proxy></handler>",
        pick(&names),
        second.replacen("/a", "/b", 1),
        pick(&upstreams),
    );
    site.write_app("app", &descriptor);
    site
}

#[test]
fn a_server_starts_if_and_only_if_its_files_pass_the_check() {
    let gateway = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut passed = 0;
    for seed in 0..150 {
        let site = random_site(&mut Rng::with_seed(seed), gateway.local_addr().unwrap().port());
        let domain = Domain::new(site.path("domain.xml"));
        let report = domain.check();
        let started = Server::builder().domain(domain).start();
        assert_eq!(report.ok, started.is_ok(), "seed {seed}: {:?}, {started:?}", report.errors);
        assert!(report.errors.iter().all(|error| error.line > 0), "seed {seed}: {report:?}");
        // A graceful shutdown would wait for the link, which this gateway never answers.
        _ = started.map(|server| server.abort());
        passed += usize::from(report.ok);
    }
    assert!((15..135).contains(&passed), "{passed} passed, so one side is hardly tested");
}
