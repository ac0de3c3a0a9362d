//! Listeners, connectors, their limits and TLS.

use std::path::Path;
use std::time::Duration;

use cofferdam_config::{Connection, ConnectionKind, Framing, Listener, Reverse};

use crate::support::*;

const PORT: &str = "<listen-port>8080</listen-port>";
const PEM: &str = "<certificate-file>cert.pem</certificate-file><key-file>key.pem</key-file>";
const SECRET: &str = "<secret>${PASSWORD}</secret>";

fn listening(kind: &str, settings: &str) -> String {
    let reference = "<server-listener-ref>spare</server-listener-ref>";
    format!("<{kind}-listener><name>second</name>{reference}{POOL}{settings}</{kind}-listener>")
}

fn dialling(kind: &str, host: &str, settings: &str) -> String {
    format!(
        "<{kind}-connector><name>second</name>{SECRET}{settings}
        <network-address><ip-address>{host}</ip-address><port>9900</port></network-address>
        </{kind}-connector>"
    )
}

fn second(connections: &str) -> Connection {
    Domain { connections, ..PLAIN }.model().connections.remove(1)
}

fn reverse(connections: &str) -> Reverse {
    match second(connections).kind {
        ConnectionKind::Webtob(reverse) if connections.starts_with("<webtob") => reverse,
        ConnectionKind::Tmax(reverse) if connections.starts_with("<tmax") => reverse,
        other => panic!("{other:?}"),
    }
}

fn listener(listener: &str) -> Listener {
    match (Domain { listener, ..PLAIN }).model().connections.remove(0).kind {
        ConnectionKind::Http(listener) => listener,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_listener_reference_becomes_an_address() {
    assert_eq!(listener(PORT).address.to_string(), "0.0.0.0:8080");
    for (written, bound) in [("localhost", "127.0.0.1"), ("::1", "[::1]"), ("[::]", "[::]")] {
        let settings = format!("<listen-address>{written}</listen-address>{PORT}");
        assert_eq!(listener(&settings).address.to_string(), format!("{bound}:8080"));
    }
}

#[test]
fn every_setting_of_a_listener_is_read() {
    let listener = listener(&format!(
        "{PORT}<keep-alive-timeout>5</keep-alive-timeout><backlog>6</backlog>
        <ssl>{PEM}<client-auth>Unnecessary</client-auth></ssl>"
    ));
    assert_eq!(listener.keep_alive_timeout, Some(Duration::from_millis(5)));
    assert_eq!(listener.backlog, Some(6));
    let tls = listener.tls.unwrap();
    assert_eq!(tls.certificate_file, Path::new("etc/cert.pem"));
    assert_eq!(tls.key_file, Path::new("etc/key.pem"));
}

#[test]
fn a_listener_that_asks_for_tls_never_starts_in_plain_text() {
    for (ssl, words) in [
        ("<ssl><keystore-file>a.jks</keystore-file></ssl>", "keytool -importkeystore"),
        (&format!("<ssl>{}</ssl>", PEM.replace("key.pem", "a.P12")), "openssl pkcs12"),
        (&format!("<ssl>{}</ssl>", PEM.replace("key.pem", "gone.pem")), "cannot be opened"),
        (&format!("<ssl>{}</ssl>", PEM.replace("key.pem", "shop")), "is a folder"),
        ("<ssl><key-file>key.pem</key-file></ssl>", "has no <certificate-file>"),
        (&format!("<ssl>{PEM}<client-auth>Need</client-auth></ssl>"), "cannot be honoured"),
        (&format!("<ssl>{PEM}<ssl-protocol>TLSv1.3</ssl-protocol></ssl>"), "cannot be honoured"),
        (&format!("<ssl>{PEM}<cipher-suite>X</cipher-suite></ssl>"), "cannot be honoured"),
        (&format!("<ssl>{PEM}<pinning>on</pinning></ssl>"), "no setting <pinning>"),
        (&format!("<SSL>{PEM}</SSL>"), "change it to <ssl>"),
        (&format!("<tls>{PEM}</tls>"), "change it to <ssl>"),
        ("<key-file>key.pem</key-file>", "move it into the <ssl>"),
    ] {
        Domain { listener: &format!("{PORT}{ssl}"), ..PLAIN }.refuses(words);
    }
    Domain { http: &format!("<ssl>{PEM}</ssl>"), ..PLAIN }.refuses("move it into a <listener>");
    assert!(!Domain { listener: &format!("{PORT}<ssl/>"), ..PLAIN }.check().ok);
}

#[test]
fn two_listeners_cannot_bind_one_port() {
    let connections = listening("http", "").replace("spare", "third");
    let at = |address, port| {
        format!("<listen-address>{address}</listen-address><listen-port>{port}</listen-port>")
    };
    for (first, second, port, clash) in [
        ("127.0.0.1", "127.0.0.1", 80, true),
        ("0.0.0.0", "127.0.0.1", 80, true),
        ("127.0.0.1", "0.0.0.0", 80, true),
        ("::1", "::1", 80, true),
        ("127.0.0.1", "127.0.0.2", 80, false),
        ("127.0.0.1", "127.0.0.1", 0, false),
    ] {
        let listeners = &format!("<listener><name>third</name>{}</listener>", at(second, port));
        let listener = &at(first, port);
        let domain = Domain { listener, listeners, connections: &connections, ..PLAIN };
        if clash {
            domain.refuses("listeners `web` and `third` both bind port 80");
        } else {
            assert_eq!(domain.model().connections.len(), 2);
        }
    }
}

#[test]
fn every_limit_is_read() {
    let http = "<max-connections>1</max-connections><max-header-size>2000</max-header-size>
        <max-header-count>3</max-header-count><max-post-size>-1</max-post-size>
        <head-timeout>5</head-timeout><stall-timeout>6</stall-timeout>
        <min-data-rate>0</min-data-rate><max-concurrent-streams>8</max-concurrent-streams>
        <trusted-proxies>10.0.0.0/8, ::1,</trusted-proxies>";
    let engine =
        "<io-threads>2</io-threads><spin-micros>7</spin-micros><buffer-budget>70000</buffer-budget>
        <alert-webhook>https://chat.example/hook?token=a&amp;b</alert-webhook>";
    let server = Domain { http, engine, ..PLAIN }.model();
    assert_eq!(server.spin, Some(std::time::Duration::from_micros(7)));
    assert_eq!((server.io_threads, server.buffer_budget), (Some(2), Some(70000)));
    assert_eq!(server.alert_webhook.unwrap().expose(), "https://chat.example/hook?token=a&b");

    let Connection { limits, trusted_proxies, .. } = &server.connections[0];
    let counts = [limits.max_connections, limits.max_header_size, limits.max_header_count];
    assert_eq!(counts, [1, 2000, 3].map(Some));
    assert_eq!(limits.max_post_size, Some(u64::MAX));
    let times = [limits.head_timeout, limits.stall_timeout];
    assert_eq!(times, [5, 6].map(Duration::from_millis).map(Some));
    assert_eq!((limits.min_data_rate, limits.max_concurrent_streams), (Some(0), Some(8)));
    let ranges = trusted_proxies.iter().map(|it| format!("{}/{}", it.address, it.prefix_len));
    assert_eq!(ranges.collect::<Vec<_>>(), ["10.0.0.0/8", "::1/128"]);
}

#[test]
fn a_limit_that_is_switched_off_keeps_its_default() {
    Domain { http: "<max-header-size>-1</max-header-size>", ..PLAIN }
        .warns("cannot be switched off");
}

#[test]
fn a_protection_is_honoured_or_refused() {
    for (http, words) in [
        ("<server-access-control>true</server-access-control>", "nobody can connect"),
        ("<max-querystring-size>8k</max-querystring-size>", "not a whole number"),
        ("<blocked-url-patterns/>", "move it into <web-engine>"),
        ("<trusted-proxies>10.0.0.0/33</trusted-proxies>", "not an IP address or a CIDR range"),
    ] {
        Domain { http, ..PLAIN }.refuses(words);
    }
    Domain { engine: "<blocked-url-pattern/>", ..PLAIN }.refuses("to <blocked-url-patterns>");
    let engine = "<blocked-url-patterns><regex>x</regex></blocked-url-patterns>";
    Domain { engine, ..PLAIN }.refuses("no setting <regex>");
}

#[test]
fn an_ajp_listener_has_a_secret_or_opts_out() {
    let ajp = |settings: &str| match second(&listening("ajp13", settings)).kind {
        ConnectionKind::Ajp13(ajp) => ajp,
        other => panic!("{other:?}"),
    };
    let guarded = ajp(&format!("{SECRET}<packet-size>65536</packet-size>"));
    assert_eq!(guarded.secret.unwrap().expose(), PASSWORD);
    assert_eq!((guarded.packet_size, guarded.listener.address.port()), (Some(65536), 8009));
    assert_eq!(ajp("<secret-required>False</secret-required>").secret, None);
    for settings in ["", "<secret> </secret>"] {
        let domain = Domain { connections: &listening("ajp13", settings), ..PLAIN };
        domain.refuses("AJP listener `second` requires a <secret>");
        domain.refuses("<secret-required>false</secret-required>");
    }
}

#[test]
fn a_tcp_listener_has_a_framing_and_a_path() {
    let settings = "<framing>Length-Prefix</framing><dispatch-path>/shop/in/</dispatch-path>
        <max-frame-size>9</max-frame-size>";
    let ConnectionKind::Tcp(tcp) = second(&listening("tcp", settings)).kind else { panic!() };
    assert_eq!((tcp.framing, tcp.max_frame_size), (Framing::LengthPrefix, Some(9)));
    assert_eq!(tcp.dispatch_path, "/shop/in/");
}

#[test]
fn a_connector_has_defaults() {
    let webtob = reverse(&dialling("webtob", "127.0.0.1", POOL));
    assert_eq!((webtob.host.as_str(), webtob.port), ("127.0.0.1", 9900));
    assert_eq!((webtob.use_nio, webtob.connection_count), (true, 4));
    assert_eq!((webtob.registration_id.as_str(), webtob.tls), ("second", None));
    assert!(!reverse(&dialling("tmax", "::1", POOL)).use_nio);
}

#[test]
fn number_stands_for_count_min_and_max() {
    for number in ["<number>7</number>", "<thread-pool><number>7</number></thread-pool>"] {
        let connector =
            dialling("webtob", "localhost", &format!("{number}<use-nio>false</use-nio>"));
        let pool = second(&connector).pool.settings;
        assert_eq!((pool.min, pool.max, reverse(&connector).connection_count), (7, 7, 7));
    }
}

#[test]
fn a_connector_leaves_this_machine_with_tls_or_consent() {
    let remote = |settings| dialling("webtob", "front.example", &format!("{POOL}{settings}"));
    Domain { connections: &remote(""), ..PLAIN }.refuses("in plain text; add <ssl/>");
    assert_eq!(reverse(&remote("<allow-plain-text>true</allow-plain-text>")).tls, None);
    assert!(reverse(&remote("<ssl/>")).tls.is_some());
    let ssl = "<ssl><ca-file>cert.pem</ca-file><server-name>gw</server-name></ssl>";
    let tls = reverse(&remote(ssl)).tls.unwrap();
    assert_eq!((tls.ca_file, tls.server_name), (Some("etc/cert.pem".into()), Some("gw".into())));
}

#[test]
fn wrong_connections_are_refused() {
    let local = |kind, settings| dialling(kind, "localhost", &format!("{POOL}{settings}"));
    let path = "<dispatch-path>/a</dispatch-path>";
    for (connections, words) in [
        (listening("http", "").replace(POOL, ""), "connection `second` has no <thread-pool>"),
        (listening("http", "").replace("second", "http1"), "connection name `http1` is already"),
        (listening("http", "").replace("spare", "sparse"), "change it to `spare`"),
        (listening("http", "").replace("spare", "web"), "the listener `web` is already used"),
        (listening("ajp13", "<secret>${EMPTY}</secret>"), "<secret> is empty"),
        (listening("ajp13", &format!("{SECRET}<packet-size>65537</packet-size>")), "8192 to 65536"),
        (listening("tcp", path), "has no <framing>"),
        (listening("tcp", &format!("{path}<framing>lines</framing>")), "change it to `line`"),
        (listening("tcp", "<framing>line</framing>"), "has no <dispatch-path>"),
        (local("webtob", "").replace(SECRET, ""), "has no <secret>"),
        (local("webtob", "").replace("9900", "0"), "from 1 to 65535"),
        (local("webtob", "").replace("localhost", "10.0.0.256"), "is not a host name"),
        (local("webtob", "<secure/>"), "add <ssl>"),
        (local("webtob", "<ssl>false</ssl>"), "<ssl> holds text"),
        (local("webtob", "<use-nio>false</use-nio>"), "connection-count 4, min 2 and max 4"),
        (local("tmax", "<connection-count>5</connection-count>"), "count 5, but max 4"),
    ] {
        Domain { connections: &connections, ..PLAIN }.refuses(words);
    }
}
