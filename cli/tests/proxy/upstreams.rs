//! Upstreams as things of their own: their workers, their health, and the choice among them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use cofferdam::{Admin, App, Forward, HealthCheck, Listener, Proxy, Server, Workers};

use crate::mock::{CLOSING, Responding, Upstream, refusing, response};
use crate::support::{Client, Reply, Site, eventually, get};
use crate::{SHORT, await_places, curl, front, front_with};

const WAITING: &str = "waiting for an upstream";

fn start(app: App, workers: Workers) -> (Server, SocketAddr) {
    let builder = Server::builder().listener(Listener::http("web", "127.0.0.1:0", workers));
    let server = builder.admin(Admin::new("127.0.0.1:0").token("t0ken")).app(app).start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

fn start_one_pool(proxy: Proxy, workers: Workers) -> (Server, SocketAddr) {
    start(App::new("app", "/").handler("/", proxy), workers)
}

/// Returns the value of an upstream's metric.
fn metric(server: &Server, name: &str, url: &str) -> f64 {
    let series = format!("cofferdam_upstream_{name}{{upstream=\"{url}\"}}");
    let page = get(server.admin_address().unwrap(), "/metrics").body;
    page.lines().find_map(|line| line.strip_prefix(&series)?.trim().parse().ok()).expect(&series)
}

fn ask_with_cookie(address: SocketAddr, cookie: &str) -> Client {
    let mut client = Client::connect(address);
    client.send(format!("GET / HTTP/1.1\r\nHost: a\r\nCookie: {cookie}\r\n\r\n"));
    client
}

fn cookie_of(reply: &Reply) -> String {
    reply.header("set-cookie").unwrap().split(';').next().unwrap().to_owned()
}

#[test]
fn workers_are_counted_across_handlers_and_versions() {
    let upstream = Upstream::new();
    let app = || {
        let app = App::new("app", "/").handler("/a", Proxy::new([upstream.url()]).workers(2));
        app.handler("/b", Proxy::new([upstream.url().to_uppercase() + "/"]))
    };
    let (server, address) = start(app(), Workers::new(1..=9));
    let _first = ["/a", "/b"].map(|path| Client::asking(address, path));
    let mut connections = [upstream.accept().0, upstream.accept().0];
    server.deploy(app()).unwrap();
    let _third = Client::asking(address, "/b");
    await_places(&server, 1, WAITING);
    assert!(upstream.try_accept().is_none());
    assert_eq!(
        ["workers", "busy", "queued"].map(|it| metric(&server, it, &upstream.url())),
        [2.0, 2.0, 1.0]
    );
    connections[0].send(CLOSING);
    upstream.accept();
}

#[test]
fn one_worker_is_kept_for_a_pool_that_has_had_no_request_yet() {
    let upstream = Upstream::new();
    let proxy = Proxy::new([upstream.url()]).workers(3);
    let (server, address) = front_with(proxy, Workers::new(1..=9), |it| it);
    let _flood = [(); 4].map(|()| Client::asking(address, "/slow"));
    let _hung = [upstream.accept(), upstream.accept()];
    await_places(&server, 2, WAITING);
    let _other = Client::asking(address, "/other");
    assert!(upstream.accept().1.starts_with("GET /other"));
}

#[test]
fn a_wait_for_a_worker_ends_at_the_pools_limit() {
    let upstream = Upstream::new();
    let proxy = Proxy::new([upstream.url()]).workers(1);
    let (_server, address) = start_one_pool(proxy, Workers::new(1..=2).max_queue_wait(SHORT));
    let _first = Client::asking(address, "/");
    let _hung = upstream.accept();
    assert_eq!(get(address, "/").status, 503);
}

#[test]
fn a_request_goes_to_the_upstream_with_the_fewest_outstanding_abandoned_ones_included() {
    let (frozen, healthy) = (Upstream::new(), Responding::saying("healthy"));
    let proxy = Proxy::new([&frozen.url(), &healthy.url]).sticky(false);
    let (server, address) = start_one_pool(proxy, Workers::new(1..=4));
    let client = Client::asking(address, "/");
    let (mut connection, _) = frozen.accept();
    client.reset();
    await_places(&server, 1, "holding");
    for _ in 0..10 {
        assert_eq!(get(address, "/").body, "healthy");
    }
    connection.send(CLOSING);
    await_places(&server, 0, "");
    let _next = Client::asking(address, "/");
    frozen.accept();
}

#[test]
fn the_clients_of_a_frozen_upstream_leave_places_and_the_queue_to_the_others() {
    for (has_workers, has_hook) in [(false, false), (true, false), (false, true), (true, true)] {
        let (frozen, healthy) = (Upstream::new(), Responding::saying("healthy"));
        let proxy = Proxy::new([&frozen.url(), &healthy.url]);
        let proxy = if has_workers { proxy.workers(2) } else { proxy };
        let app = App::new("app", "/");
        let app = if has_hook {
            app.handler("/", proxy.hook(Forward::new()))
        } else {
            app.handler("/", proxy)
        };
        let (server, address) = start(app, Workers::new(1..=4).queue(20));
        let mut first = Client::asking(address, "/");
        frozen.accept().0.send(CLOSING);
        let cookie = cookie_of(&first.reply());

        let _tied = [(); 20].map(|()| ask_with_cookie(address, &cookie));
        let counts = || ["busy", "queued"].map(|it| metric(&server, it, &frozen.url()));
        eventually("all of its clients have arrived", || counts().iter().sum::<f64>() == 20.0);
        assert!(counts()[0] <= if has_workers { 2.0 } else { 3.0 });
        for _ in 0..10 {
            assert_eq!(get(address, "/").body, "healthy");
        }
    }
}

#[test]
fn the_clients_of_two_frozen_upstreams_leave_places_to_a_third() {
    let (frozen, healthy) = ([Upstream::new(), Upstream::new()], Responding::saying("healthy"));
    let proxy = Proxy::new([&frozen[0].url(), &frozen[1].url(), &healthy.url]);
    let (server, address) = start_one_pool(proxy, Workers::new(1..=12));
    let cookies = frozen.each_ref().map(|upstream| {
        let mut client = Client::asking(address, "/");
        upstream.accept().0.send(CLOSING);
        cookie_of(&client.reply())
    });
    let _tied: Vec<_> =
        cookies.iter().cycle().take(24).map(|it| ask_with_cookie(address, it)).collect();
    let arrived =
        |it: &Upstream| metric(&server, "busy", &it.url()) + metric(&server, "queued", &it.url());
    eventually("all of their clients have arrived", || {
        frozen.iter().map(arrived).sum::<f64>() == 24.0
    });
    assert_eq!(get(address, "/").body, "healthy");
}

#[test]
fn a_route_that_hangs_is_fenced_within_the_capacity_that_is_left() {
    let (_held, dead) = refusing();
    let alive = Responding::new(|head| (!head.contains("/hang")).then(|| response(200, "fine")));
    let proxy = Proxy::new([&dead, &alive.url]).workers(4).sticky(false);
    let (server, address) = start_one_pool(proxy, Workers::new(1..=8).auto_fence(true));
    for _ in 0..10 {
        assert_eq!(get(address, "/page").body, "fine");
    }
    let _flood = [(); 20].map(|()| Client::asking(address, "/hang"));
    eventually("the flood has arrived", || metric(&server, "busy", &alive.url) >= 2.0);
    for _ in 0..20 {
        assert_eq!(get(address, "/page").body, "fine");
    }
}

#[test]
fn a_route_that_hangs_on_every_upstream_takes_none_of_them_out() {
    let upstreams = ["a", "b"].map(|name| {
        Responding::new(move |head| (!head.contains("/hang")).then(|| response(200, name)))
    });
    let proxy = Proxy::new(upstreams.iter().map(|it| &it.url)).workers(4).sticky(false);
    let (server, address) = start_one_pool(proxy, Workers::new(1..=8));
    let _hung = [(); 4].map(|()| Client::asking(address, "/hang"));
    eventually("both have stalled", || {
        upstreams.iter().all(|it| metric(&server, "up", &it.url) == 0.0)
    });
    for _ in 0..10 {
        assert_eq!(get(address, "/page").status, 200);
    }
    // Two more fill the one that has answered, and the other is then given a request again.
    let _more = [(); 2].map(|()| Client::asking(address, "/hang"));
    await_places(&server, 6, "waiting for the upstream");
    assert_eq!(get(address, "/page").status, 200);
}

#[test]
fn a_backup_serves_only_while_no_other_upstream_works() {
    let (main, spare) = (Responding::saying("main"), Responding::saying("spare"));
    let ((_held, dead), frozen) = (refusing(), Upstream::new());
    let backed_up = |url: &str| {
        let backup = cofferdam::Upstream::new(&spare.url).backup();
        let upstreams = [backup, cofferdam::Upstream::new(url).workers(1)];
        start_one_pool(Proxy::from_upstreams(upstreams).sticky(false), Workers::new(1..=4))
    };
    for (url, expected) in [(&main.url, "main"), (&dead, "spare")] {
        let (_server, address) = backed_up(url);
        assert_eq!([(); 4].map(|()| get(address, "/").body), [expected; 4]);
    }
    let (_server, address) = backed_up(&frozen.url());
    let _first = Client::asking(address, "/");
    let _hung = frozen.accept();
    assert_eq!(get(address, "/").body, "spare");
}

#[test]
fn a_draining_upstream_keeps_its_own_clients_and_gets_no_new_ones() {
    let (a, b) = (Responding::saying("a"), Responding::saying("b"));
    let (server, address) = start_one_pool(Proxy::new([&a.url, &b.url]), Workers::new(1..=4));
    let cookie = cookie_of(&get(address, "/"));
    let set_draining = |draining: bool| {
        let body = serde_json::json!({ "upstream": a.url, "draining": draining }).to_string();
        let head = "POST /api/drain HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t0ken";
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        assert_eq!(
            Client::connect(server.admin_address().unwrap()).send(request).reply().status,
            200
        );
    };
    set_draining(true);
    assert_eq!([(); 4].map(|()| get(address, "/").body), ["b"; 4]);
    assert_eq!(ask_with_cookie(address, &cookie).reply().body, "a");
    set_draining(false);
    assert_eq!(get(address, "/").body, "a");
}

#[test]
fn a_health_check_takes_an_upstream_out_and_brings_it_back() {
    let is_sick = Arc::new(AtomicBool::new(true));
    let status = Arc::clone(&is_sick);
    let sick =
        Responding::new(move |_| Some(response(if status.load(SeqCst) { 503 } else { 200 }, "a")));
    let healthy = Responding::saying("b");
    let check = HealthCheck::new("/up").interval(SHORT / 4).timeout(crate::support::PATIENCE);
    let proxy = Proxy::new([&sick.url, &healthy.url]).sticky(false).health_check(check);
    let (server, address) = start_one_pool(proxy, Workers::new(1..=4));
    eventually("it is out", || metric(&server, "up", &sick.url) == 0.0);
    assert_eq!([(); 4].map(|()| get(address, "/").body), ["b"; 4]);
    is_sick.store(false, SeqCst);
    eventually("it serves again", || get(address, "/").body == "a");
}

#[test]
fn a_health_check_never_takes_out_an_upstream_for_being_full() {
    let (is_full, checks) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let full = Responding::new(move |head| {
        if !head.contains("/up") {
            is_full.store(true, SeqCst);
            return None;
        }
        Some(response(if is_full.load(SeqCst) { 503 } else { 200 }, ""))
    });
    let counted = Arc::clone(&checks);
    let other =
        Responding::new(move |_| Some(response(200, &counted.fetch_add(1, SeqCst).to_string())));
    let check = HealthCheck::new("/up").interval(SHORT / 20).timeout(crate::support::PATIENCE);
    let proxy = Proxy::new([&full.url, &other.url]).workers(1).health_check(check);
    let (server, address) = start_one_pool(proxy, Workers::new(1..=2));
    let _client = Client::asking(address, "/");
    await_places(&server, 1, "waiting for the upstream");
    let before = checks.load(SeqCst);
    eventually("several rounds of checks have passed", || checks.load(SeqCst) > before + 5);
    assert_eq!(metric(&server, "up", &full.url), 1.0);
}

#[test]
fn the_sticky_cookie_is_kept_out_of_shared_caches() {
    for (headers, has_cookie, is_made_private) in [
        ("", true, true),
        ("Cache-Control: no-store\r\n", true, false),
        ("Cache-Control: public, max-age=60\r\n", false, false),
        ("Expires: Thu, 01 Jan 2099 00:00:00 GMT\r\n", false, false),
        ("Cache-Control: max-age=60\r\nSet-Cookie: session=1\r\n", true, true),
    ] {
        let answer = format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 0\r\n\r\n");
        let upstream = Responding::new(move |_| Some(answer.clone()));
        let (_server, address) = front(Proxy::new([&upstream.url]).sticky(true));
        let head = get(address, "/").head;
        let found =
            ["cofferdam-upstream=", "Cache-Control: private", "Secure"].map(|it| head.contains(it));
        assert_eq!(found, [has_cookie, is_made_private, false], "{head}");
    }
}

#[test]
fn the_sticky_cookie_is_secure_over_tls() {
    let (upstream, site) = (Responding::saying("fine"), Site::empty());
    let identity = site.identity("server.pem", "127.0.0.1");
    let listener =
        Listener::http("web", "127.0.0.1:0", Workers::new(1..=1)).tls(&identity, &identity);
    let app = App::new("app", "/").handler("/", Proxy::new([&upstream.url]).sticky(true));
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let url = format!("https://{}/", server.address("web").unwrap());
    let reply = curl(&["--include", "--cacert", identity.to_str().unwrap(), &url]);
    assert!(reply.contains("; HttpOnly; Secure"), "{reply}");
}
