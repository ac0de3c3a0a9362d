//! The host of a health check, the server's readiness, and the reach of the sticky cookie.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use cofferdam::{Admin, App, HealthCheck, Listener, Proxy, Server, Workers};

use crate::front;
use crate::mock::{Responding, refusing, response};
use crate::support::{Client, eventually, get};

fn start(app: App) -> (Server, SocketAddr) {
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=4));
    let builder = Server::builder().listener(listener).admin(Admin::new("127.0.0.1:0"));
    let server = builder.app(app).start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

fn is_ready(server: &Server) -> bool {
    get(server.admin_address().unwrap(), "/readyz").status == 200
}

/// An application that answers 400 to every host but `shop.test`, as Django does.
#[derive(Default)]
struct Shop {
    is_sick: AtomicBool,
    refused_checks: AtomicUsize,
}

impl Shop {
    fn behind(check: HealthCheck) -> (Arc<Self>, Responding, Server, SocketAddr) {
        let shop = Arc::<Self>::default();
        let serving = Arc::clone(&shop);
        let upstream = Responding::new(move |head| Some(response(serving.status(head), "")));
        let check = check.interval(Duration::from_millis(10));
        let proxy = Proxy::new([&upstream.url]).health_check(check);
        let (server, address) = start(App::new("app", "/").handler("/", proxy));
        (shop, upstream, server, address)
    }

    fn status(&self, head: &str) -> u16 {
        let is_check = head.starts_with("GET /healthz");
        if !head.to_lowercase().contains("host: shop.test") {
            self.refused_checks.fetch_add(is_check.into(), SeqCst);
            return 400;
        }
        if is_check && self.is_sick.load(SeqCst) { 503 } else { 200 }
    }
}

#[test]
fn a_check_whose_host_is_refused_takes_the_one_for_which_clients_are_served() {
    let (shop, _upstream, server, address) = Shop::behind(HealthCheck::new("/healthz"));
    eventually("checks are refused", || shop.refused_checks.load(SeqCst) > 3);
    assert!(is_ready(&server));

    shop.is_sick.store(true, SeqCst);
    for (host, status) in [("junk.test", 400), ("shop.test", 200)] {
        let request = format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n");
        assert_eq!(Client::connect(address).send(request).reply().status, status);
    }
    eventually("the check sees the sickness", || !is_ready(&server));
    shop.is_sick.store(false, SeqCst);
    eventually("the check sees the cure", || is_ready(&server));
}

#[test]
fn a_check_can_be_given_its_host() {
    let (shop, _upstream, server, _) = Shop::behind(HealthCheck::new("/healthz").host("shop.test"));
    shop.is_sick.store(true, SeqCst);
    eventually("the check sees the sickness", || !is_ready(&server));
    assert_eq!(shop.refused_checks.load(SeqCst), 0);
}

#[test]
fn a_proxy_is_ready_only_while_an_upstream_takes_connections_even_with_no_traffic() {
    let ((socket, url), (_held, dead)) = (refusing(), refusing());
    let (server, _) = start(App::new("app", "/").handler("/", Proxy::new([&dead, &url])));
    assert!(!is_ready(&server));
    rustix::net::listen(&socket, 16).unwrap();
    assert!(is_ready(&server));
    drop(TcpListener::from(socket));
    eventually("the server is not ready", || !is_ready(&server));
}

#[test]
fn a_dead_upstream_leaves_a_server_ready_that_has_more_to_serve() {
    let (_held, dead) = refusing();
    assert!(is_ready(&start(App::new("app", "/").handler("/api", Proxy::new([dead]))).0));
}

#[test]
fn the_sticky_cookie_reaches_as_far_as_the_applications_own() {
    let upstreams = [(); 2].map(|()| {
        Responding::new(|head| {
            let session = "Set-Cookie: id=1; Secure; samesite=None; Partitioned\r\n";
            let session = if head.starts_with("GET /login") { session } else { "" };
            Some(format!("HTTP/1.1 200 OK\r\n{session}Content-Length: 0\r\n\r\n"))
        })
    });
    let (_server, address) = front(Proxy::new(upstreams.iter().map(|it| &it.url)));
    let first = get(address, "/");
    let (cookie, attributes) = first.header("set-cookie").unwrap().split_once(';').unwrap();
    assert_eq!(attributes, " Path=/; HttpOnly");

    let login = format!("GET /login HTTP/1.1\r\nHost: a\r\nCookie: {cookie}\r\n\r\n");
    let head = Client::connect(address).send(login).reply().head;
    let expected = format!("{cookie}; Path=/; HttpOnly; Secure; SameSite=None; Partitioned");
    assert!(head.contains(&expected), "{head}");
}
