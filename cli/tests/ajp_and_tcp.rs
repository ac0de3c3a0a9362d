//! AJP and TCP listeners in a whole server, with Apache httpd in front.

#[path = "../../connector/tests/ajp/httpd.rs"]
mod httpd;
mod support;

use std::io::{BufRead, Read};
use std::net::{Shutdown, SocketAddr};

use cofferdam::tcp::Lines;
use cofferdam::{Ajp13, App, Host, Listener, RequestExt, Server, Workers, handler_fn, reply};
use httpd::Httpd;
use support::{
    Client, Gate, Process, Reply, Site, cofferdam, eventually, free_port, get,
    restart_in_turn_under_load,
};

const ANY_PORT: &str = "127.0.0.1:0";
const SECRET: &str = "<secret>s3cret</secret>";

/// The demo handler at `/shop`, behind each of `connections`: element, name, port and settings.
fn shop(connections: &[(&str, &str, u16, &str)]) -> Site {
    let (mut listeners, mut elements) = (String::new(), String::new());
    for (element, name, port, settings) in connections {
        listeners += &format!(
            "<listener><name>{name}</name><listen-address>127.0.0.1</listen-address>
               <listen-port>{port}</listen-port></listener>"
        );
        elements += &format!(
            "<{element}><name>{name}</name><server-listener-ref>{name}</server-listener-ref>{settings}
               <thread-pool><min>2</min><max>8</max></thread-pool></{element}>"
        );
    }
    let site = Site::empty();
    let engine = format!("<web-engine><web-connections>{elements}</web-connections></web-engine>");
    site.write_domain(&format!("<listeners>{listeners}</listeners>{engine}"), &["shop"]);
    site.write_app(
        "shop",
        "<thread-pool><service-group>
           <name>reports</name><uri>/reports</uri><min>1</min><max>2</max>
         </service-group></thread-pool>
         <handler><uri>/</uri><name>demo</name></handler>",
    );
    site
}

fn httpd_before(engine: SocketAddr) -> Httpd {
    let directives = format!("ProxyIOBufferSize 65536\nProxyPass / ajp://{engine}/ secret=s3cret");
    Httpd::start(&["proxy", "proxy_ajp"], &directives, &[])
}

/// Sends `frames`, half-closes, and returns all that comes back.
fn converse(address: SocketAddr, frames: impl AsRef<[u8]>) -> String {
    let mut client = Client::connect(address);
    client.send(frames).0.get_ref().shutdown(Shutdown::Write).unwrap();
    std::io::read_to_string(client.0).unwrap()
}

fn cping(client: &mut Client) {
    let mut answer = [0; 5];
    client.send(b"\x12\x34\0\x01\x0a").0.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"AB\0\x01\x09");
}

#[test]
fn one_url_reaches_its_service_group_over_every_listener() {
    let framed = |framing| {
        format!(
            "<framing>{framing}</framing><dispatch-path>/shop/reports/2026</dispatch-path>
             <max-frame-size>4</max-frame-size>"
        )
    };
    let site = shop(&[
        ("http-listener", "web", 0, ""),
        ("ajp13-listener", "ajp", 0, &format!("{SECRET}<packet-size>65536</packet-size>")),
        ("tcp-listener", "lines", 0, &framed("line")),
        ("tcp-listener", "prefixed", 0, &framed("length-prefix")),
    ]);
    let engine = site.serve(&[]);
    let httpd = httpd_before(engine.address("ajp"));
    let large = format!("Authorization: {}", "x".repeat(20_000));
    let large = format!("GET /shop/reports/2026 HTTP/1.1\r\nHost: a\r\n{large}\r\n\r\n");
    for answer in [
        get(engine.address("web"), "/shop/reports/2026").body,
        get(httpd.address, "/shop/reports/2026").body,
        get(httpd.address, "/shop/x/../%72eports;a=b/2026").body,
        Client::connect(httpd.address).send(large).reply().body,
        converse(engine.address("lines"), "four\n"),
        converse(engine.address("prefixed"), "\0\0\0\x04four").split_off(4),
    ] {
        let answer: serde_json::Value = serde_json::from_str(&answer).expect(&answer);
        assert_eq!(answer["path"], "/shop/reports/2026");
        assert_eq!(answer["pool"], "context/shop/reports");
    }

    let decoded_once = get(httpd.address, "/shop/%2572eports").json();
    assert_eq!(decoded_once["path"], "/shop/%72eports");
    assert_eq!(decoded_once["pool"], "connection/ajp");
    assert_eq!(converse(engine.address("lines"), "large\n"), "");
    assert_eq!(converse(engine.address("prefixed"), "\0\0\0\x05large"), "");
    engine.await_log("max-frame-size of 4 bytes");
}

#[test]
fn the_secret_of_a_file_is_required_unless_it_opts_out() {
    let site = shop(&[
        ("ajp13-listener", "other", 0, "<secret>other</secret>"),
        ("ajp13-listener", "open", 0, "<secret-required>false</secret-required>"),
    ]);
    let engine = site.serve(&[]);
    assert_eq!(get(httpd_before(engine.address("other")).address, "/shop/hello").status, 403);
    assert_eq!(get(httpd_before(engine.address("open")).address, "/shop/hello").status, 200);

    for settings in ["", "<secret></secret>"] {
        let site = shop(&[("ajp13-listener", "ajp7", 0, settings)]);
        let mut engine = Process::spawn(cofferdam().arg("serve").arg(site.path("domain.xml")));
        assert_eq!(engine.exit_code(), Some(1));
        let log = engine.log();
        assert!(["ajp7", "<secret>", "secret-required"].iter().all(|it| log.contains(it)), "{log}");
    }
}

#[test]
fn bad_settings_fail_the_start_and_name_their_listener() {
    for (settings, cause) in [
        (Ajp13::with_secret(""), "without_secret"),
        (Ajp13::without_secret().packet_size(65_537), "65537"),
    ] {
        let listener = Listener::ajp13("ajp7", ANY_PORT, Workers::new(1..=1), settings);
        let error = Server::builder().listener(listener).start().unwrap_err().to_string();
        assert!(error.contains("ajp7") && error.contains(cause), "{error}");
    }
    let settings = "<framing>line</framing><dispatch-path>/a&lt;b</dispatch-path>";
    let site = shop(&[("tcp-listener", "tcp7", 0, settings)]);
    assert!(site.serve(&[]).await_log("<dispatch-path>").contains("must escape"));
}

#[test]
fn with_every_worker_blocked_cping_is_answered_and_frames_are_refused() {
    let (gate, workers) = (Gate::default(), || Workers::new(1..=1));
    let server = Server::builder()
        .listener(Listener::ajp13("ajp", ANY_PORT, workers(), Ajp13::with_secret("s3cret")))
        .listener(Listener::tcp("tcp", ANY_PORT, workers(), Lines::new("/")))
        .app(App::new("app", "/").handler("/", gate.clone()).base("base", workers().queue(1)))
        .start()
        .unwrap();
    let [ajp, tcp] = ["ajp", "tcp"].map(|name| server.address(name).unwrap());
    let mut idle: Vec<_> = (0..20).map(|_| Client::connect(ajp)).collect();
    idle.iter_mut().for_each(cping);

    let httpd = httpd_before(ajp);
    let mut running = Client::asking(httpd.address, "/");
    gate.await_entered(1);
    let mut queued = Client::connect(tcp);
    queued.send("frame\n").0.get_ref().shutdown(Shutdown::Write).unwrap();
    eventually("the queue is full", || server.in_flight() == 2);

    idle.iter_mut().chain([&mut Client::connect(ajp)]).for_each(cping);
    assert_eq!(converse(tcp, "frame\n"), "ERROR 503 Service Unavailable\n");
    let refused = get(httpd.address, "/");
    assert!(refused.status == 503 && refused.header("retry-after").is_some(), "{refused:?}");

    gate.open();
    assert_eq!(running.reply().body, "context/app/base");
    assert_eq!(queued.0.lines().next().unwrap().unwrap(), "context/app/base");
}

#[test]
fn a_frame_can_name_a_virtual_host() {
    let workers = || Workers::new(1..=1);
    let pool = handler_fn(|request| Ok(reply::text(request.info().pool().to_owned())));
    let server = Server::builder()
        .listener(Listener::tcp("tcp", ANY_PORT, workers(), Lines::new("http://shop.test/orders")))
        .listener(Listener::tcp("bad", ANY_PORT, workers(), Lines::new("orders")))
        .host(Host::new("shop", ["shop.test"]).workers(workers()))
        .app(App::new("app", "/").on_host("shop").handler("/", pool))
        .start()
        .unwrap();
    assert_eq!(converse(server.address("tcp").unwrap(), "\n"), "host/shop\n");
    assert_eq!(converse(server.address("bad").unwrap(), "\n"), "ERROR 400 Bad Request\n");
}

#[test]
fn two_engines_behind_a_balancer_restart_in_turn_with_no_failed_request() {
    let ports = [free_port(), free_port()];
    let sites = ports.map(|port| shop(&[("ajp13-listener", "ajp", port, SECRET)]));
    let start = |site: &Site| {
        let engine = site.serve(&[]);
        engine.address("ajp");
        engine
    };
    let engines = sites.each_ref().map(start);
    let httpd = balancer(ports);
    let engine_of = |reply: &Reply| reply.header("x-engine").unwrap().parse().unwrap();
    restart_in_turn_under_load(httpd.address, engines, |turn| start(&sites[turn]), engine_of);
}

/// The settings that the manual gives, and a header that tells which engine answered.
fn balancer(ports: [u16; 2]) -> Httpd {
    let member = |engine: usize| {
        let address = format!("ajp://127.0.0.1:{}", ports[engine]);
        format!("BalancerMember {address} route={engine} secret=s3cret ping=20 retry=1 ttl=60")
    };
    let directives = format!(
        "<Proxy balancer://engines>\n{}\n{}\n</Proxy>
        ProxyPass / balancer://engines/
        Header set X-Engine %{{BALANCER_WORKER_ROUTE}}e",
        member(0),
        member(1)
    );
    let modules =
        ["proxy", "proxy_ajp", "proxy_balancer", "lbmethod_byrequests", "slotmem_shm", "headers"];
    Httpd::start(&modules, &directives, &[])
}

#[test]
fn an_upload_that_breaks_off_at_httpd_is_not_proxied() {
    let (record, uploads) = std::sync::mpsc::channel();
    let store = handler_fn(move |request: cofferdam::Request| {
        record.send(request.into_body().length()).unwrap();
        Ok(reply::text("stored"))
    });
    let start = |listener, app| Server::builder().listener(listener).app(app).start().unwrap();
    let web = Listener::http("web", ANY_PORT, Workers::new(1..=2));
    let upstream = start(web, App::new("app", "/").handler("/", store));
    let proxy = cofferdam::Proxy::new([format!("http://{}", upstream.address("web").unwrap())]);
    let ajp = Listener::ajp13("ajp", ANY_PORT, Workers::new(1..=2), Ajp13::with_secret("s3cret"));
    let engine = start(ajp, App::new("app", "/").handler("/", proxy));
    let httpd = httpd_before(engine.address("ajp").unwrap());

    let (head, half) = ("PUT / HTTP/1.1\r\nHost: a\r\n", "x".repeat(100_000));
    for framing in ["Content-Length: 200000\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n30d40\r\n"]
    {
        converse(httpd.address, format!("{head}{framing}{half}"));
    }
    let whole = format!("{head}Transfer-Encoding: chunked\r\n\r\n5\r\nwhole\r\n0\r\n\r\n");
    assert_eq!(Client::connect(httpd.address).send(whole).reply().body, "stored");
    assert_eq!(uploads.try_iter().collect::<Vec<_>>(), [Some(5)]);
}
