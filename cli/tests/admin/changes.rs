//! Live changes, through the command.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;
use std::{fs, mem};

use serde_json::json;

use super::*;

fn group(name: &str, max: usize) -> String {
    format!(
        "<thread-pool><service-group>
           <name>{name}</name><uri>/sleep</uri><min>1</min><max>{max}</max>
         </service-group></thread-pool>{DEMO}"
    )
}

#[test]
fn hosts_applications_and_listeners_come_and_go_until_a_reload_undoes_it() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    site.write_app("shop", DEMO);
    let (server, folder) = (Operated::serve(&site, &[]), site.path("shop"));
    server.command("add-host store shop.test --min 1 --max 3");
    let deploy = format!("deploy shop {}", folder.display());
    server.command(&format!(
        "{deploy} --host store --context-path /s --pool pay --uri /a,/b --min 1 --max 2"
    ));
    let added = server.command("add-listener extra 127.0.0.1:0 --min 1 --max 1 --json");
    let extra = serde_json::from_str::<Value>(&added).unwrap()["address"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let pool_of = |target| get(extra, target).header("x-pool").map(str::to_owned);
    assert_eq!(pool_of("http://shop.test/s/b").unwrap(), "context/shop/pay");
    assert_eq!(pool_of("http://shop.test/s/c").unwrap(), "host/store");
    assert_eq!(pool_of("/demo/c").unwrap(), "connection/extra");

    server.command(&deploy);
    assert_eq!(pool_of("http://shop.test/s/b").unwrap(), "host/store");
    assert!(server.refusal("remove-host store").contains("undeploy `shop` first"));
    server.command("undeploy shop");
    server.command("remove-host store");
    assert_eq!(pool_of("http://shop.test/s/b"), None);
    server.command("resize connection/http1 --min 2 --max 5 --max-queue 7");
    let status = server.command("status");
    assert!(
        status.contains("  resized connection/http1 to min 2, max 5, max-queue 7\n"),
        "{status}"
    );

    assert_eq!(
        server.command("reload"),
        "remove http-listener extra\nremove pool connection/extra\n\
         change pool connection/http1: max from 5 to 2\n\
         change pool connection/http1: max-queue from 7 to unbounded\n\
         change pool connection/http1: min from 2 to 1\ndone\n"
    );
    assert_eq!(server.view("status")["changes"], json!([]));
    assert!(Client::try_connect(extra).is_err());
}

#[test]
fn every_type_of_connection_can_be_added_and_removed() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let (server, gateway) =
        (Operated::serve(&site, &[]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let dial = format!("{} --secret s3cret", gateway.local_addr().unwrap());
    for (kind, settings, element, step) in [
        ("ajp13", "127.0.0.1:0 --secret s3cret", "ajp13-listener", 5),
        ("tcp-line", "127.0.0.1:0 --dispatch-path /demo/echo", "tcp-listener", 5),
        ("tcp-length-prefix", "127.0.0.1:0 --dispatch-path /demo/echo", "tcp-listener", 5),
        ("webtob", &dial, "webtob-connector", 5),
        ("webtob-blocking", &dial, "webtob-connector", 1),
        ("tmax", &dial, "tmax-connector", 1),
    ] {
        server.command(&format!("add-listener new {settings} --type {kind} --min 2 --max 2"));
        assert_eq!(server.view("status")["connections"][1]["type"], element);
        assert_eq!(server.view("explain?url=/demo&connection=new")["step"], step, "{kind}");
        server.command("remove-listener new");
    }
}

#[test]
fn a_refused_change_says_why_and_leaves_the_server_as_it_was() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let server = Operated::serve(&site, &[]);
    let state = || (server.view("pools"), server.view("status")["connections"].clone());
    let before = state();
    site.write_app("demo", &group("g", 0));
    let (folder, taken) = (site.path("demo"), server.web);
    for (line, cause) in [
        ("reload", "jeus-web-dd.xml:2: "),
        ("reload --dry-run", "jeus-web-dd.xml:2: "),
        (&format!("deploy demo {}", folder.display()), "jeus-web-dd.xml:2: "),
        ("resize connection/http1 --min 5 --max 3", "min 5 is above max 3"),
        ("add-listener x 127.0.0.1:0", "it needs a pool"),
        ("add-listener x 127.0.0.1:0 --type ajp13 --min 1 --max 1", "it needs a secret"),
        ("add-listener x 127.0.0.1:0 --secret s --min 1 --max 1", "no use for `secret`"),
        ("add-listener http1 127.0.0.1:0 --min 1 --max 1", "the name is taken"),
        (&format!("add-listener x {taken} --min 1 --max 1"), "Address already in use"),
        ("undeploy shop", "there is no application `shop`"),
        ("interrupt 7", "there is no running request `7`"),
    ] {
        let refusal = server.refusal(line);
        assert!(refusal.contains(cause), "{line}: {refusal}");
    }
    assert_eq!(state(), before);
    assert_eq!(server.view("status")["changes"], json!([]));
    assert_eq!(get(server.web, "/demo/hello").status, 200);
}

#[test]
fn a_dry_run_shows_the_difference_and_changes_nothing() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    site.write_app("demo", &group("old", 2));
    let server = Operated::serve(&site, &[]);
    assert_eq!(server.command("reload --dry-run"), "a reload would change no setting\n");

    site.write_app("demo", &group("new", 2).replace("<uri>/</uri>", "<uri>/v2</uri>"));
    site.write_domain(&Site::http_server("<min>1</min><max>4</max>"), &["demo"]);
    assert_eq!(
        server.command("reload --dry-run"),
        "remove pool context/demo/old\nchange pool connection/http1: max from 2 to 4\n\
         add pool context/demo/new\nredeploy application demo\na dry run: nothing has changed\n"
    );
    assert_eq!(get(server.web, "/demo/sleep").header("x-pool"), Some("context/demo/old"));
}

#[test]
fn status_shows_the_threads_that_outlive_a_redeploy() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    site.write_app("demo", &group("g", 2).replace("/sleep", "/stuck"));
    let server = Operated::serve(&site, &["--grace", "100ms"]);
    let _stuck = Client::asking(server.web, "/demo/stuck?ms=60000");
    server.await_pool("context/demo/g", "busy", 1);
    server.command(&format!("deploy demo {}", site.path("demo").display()));
    eventually("status tells of it", || {
        let status = server.command("status");
        status.contains("The old context/demo/g has outlived")
            && status.contains("/demo/stuck?ms=***")
    });
    assert_eq!(server.pool("context/demo/g")["busy"], 0);
}

#[test]
fn two_hundred_changes_under_load_fail_no_request_and_leak_nothing() {
    let site = Site::with_pool("<min>2</min><max>2</max>");
    site.write_app("demo", &group("g", 1));
    let server = Operated::serve(&site, &[]);
    let count =
        |what| fs::read_dir(format!("/proc/{}/{what}", server.process.id())).unwrap().count();
    let mut before = (0, 0);
    // Its first save of the state folder opens files for a moment.
    eventually("it has come to rest", || {
        thread::sleep(Duration::from_millis(300));
        let now = (count("task"), count("fd"));
        mem::replace(&mut before, now) == now
    });

    let (answered, done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let load = |target: &str, keeps_alive: bool| {
        let mut client = Client::connect(server.web);
        while !done.load(SeqCst) {
            if !keeps_alive {
                client = Client::connect(server.web);
            }
            assert_eq!(client.ask(target).reply().body, "Hello, World!");
            answered.fetch_add(1, SeqCst);
        }
    };
    let change = |turn: usize| {
        site.write_app("demo", &group(["g", "h"][turn / 3 % 2], 1 + turn % 5));
        let (route, body) = match turn % 3 {
            0 => ("deploy", json!({ "id": "demo", "path": site.path("demo") })),
            1 => ("reload", json!({})),
            _ => ("resize", json!({ "pool": "connection/http1", "min": turn % 4, "max": 4 })),
        };
        let (reply, so_far) = (
            server.call("POST", &format!("/api/{route}"), &body.to_string()),
            answered.load(SeqCst),
        );
        assert_eq!(reply.status, 200, "{reply:?}");
        eventually("requests go on", || answered.load(SeqCst) > so_far);
    };
    thread::scope(|scope| {
        for (target, keeps_alive) in
            [("/demo/hello", true), ("/demo/sleep?ms=2", true), ("/demo/sleep?ms=9", false)]
        {
            scope.spawn(move || load(target, keeps_alive));
        }
        let changes = scope.spawn(|| (0..200).for_each(change)).join();
        done.store(true, SeqCst);
        changes.unwrap();
    });

    site.write_app("demo", &group("g", 1));
    server.command("reload");
    eventually("threads and descriptors are as before", || (count("task"), count("fd")) == before);
    println!("{answered:?} requests; threads and descriptors {before:?}");
}

#[test]
fn a_new_listener_has_the_limits_proxies_and_watchdog_that_it_is_given() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let log = site.path("access.log");
    let server = Operated::serve(&site, &["--access-log", log.to_str().unwrap()]);
    let added = server.command(
        "add-listener extra 127.0.0.1:0 --min 1 --max 2 --max-post-size 4 --json \
         --trusted-proxies 127.0.0.1,10.0.0.0/8 --max-thread-active-time 50ms --interrupt-thread",
    );
    let added: Value = serde_json::from_str(&added).unwrap();
    let extra = added["address"].as_str().unwrap().parse().unwrap();
    let upload = "POST /demo/echo HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.7\r\n\
                  Content-Length: 5\r\n\r\nhello";
    assert_eq!(Client::connect(extra).send(upload).reply().status, 413);
    assert_eq!(get(extra, "/demo/sleep?ms=60000").status, 503);
    eventually("the log names the forwarded client", || {
        fs::read_to_string(&log).unwrap().contains("192.0.2.7")
    });

    for (flags, cause) in [
        ("--trusted-proxies nobody", "no IP address or CIDR range"),
        ("--packet-size 9000", "no use for `packet_size`"),
        ("--type ajp13 --secret-required false --packet-size 1", "not from 8192 to 65536"),
        ("--type tcp-line --dispatch-path a", "it needs a dispatch path"),
        ("--max-connections 0", "nonzero"),
        ("--max-thread-active-time 1s --restart-threshold-ratio 1", "must be below 1"),
        ("--auto-fence --fence-by-header a:b", "invalid HTTP header name"),
    ] {
        let refusal =
            server.refusal(&format!("add-listener x 127.0.0.1:0 --min 1 --max 1 {flags}"));
        assert!(refusal.contains(cause), "{flags}: {refusal}");
    }
}

#[test]
fn a_resize_keeps_the_queues_limit_unless_it_is_given_minus_one() {
    let server = Operated::serve(&Site::with_pool("<min>1</min><max>2</max>"), &[]);
    let max_queue_after = |flags: &str| {
        server.command(&format!("resize connection/http1 --min 1 --max 3{flags}"));
        server.pool("connection/http1")["max_queue"].clone()
    };
    assert_eq!(max_queue_after(" --max-queue 7"), 7);
    assert_eq!(max_queue_after(""), 7);
    assert_eq!(max_queue_after(" --max-queue -1"), Value::Null);
}
