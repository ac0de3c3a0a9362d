//! nginx as an upstream that freezes, reloads and closes idle connections.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::{Client, Reply, Site, eventually, get};
use crate::{Application, Proxy, free_address};

struct Nginx {
    server: Application,
    address: SocketAddr,
    _site: Site,
}

impl Nginx {
    /// It answers every request with the id of the process that took it.
    fn start(has_master: bool, idle_timeout: Duration) -> Self {
        let (site, address) = (Site::empty(), free_address());
        let master = if has_master { "on" } else { "off" };
        let idle = idle_timeout.as_millis();
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|module| format!("{module}_temp_path {module};"))
            .concat();
        let config = format!(
            "daemon off; master_process {master}; pid nginx.pid; events {{}}
             http {{ {paths} access_log off; keepalive_timeout {idle}ms;
               server {{ listen {address}; return 200 $pid; }} }}"
        );
        site.write("nginx.conf", config);
        let mut nginx = Command::new("nginx");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(site.path(""));
        Self { server: Application::listening_on(address, &mut nginx), address, _site: site }
    }

    fn gave(&self, reply: &Reply) -> bool {
        reply.status == 200 && reply.body == self.server.0.id().to_string()
    }
}

/// Calls `request` over and over on each of `threads`, until `during` has returned or failed.
fn under_load(threads: usize, request: impl Fn() + Sync, during: impl FnOnce()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = StopOnDrop(&stopped);
        for _ in 0..threads {
            scope.spawn(|| {
                while !stopped.load(Relaxed) {
                    request();
                    thread::sleep(Duration::from_millis(10));
                }
            });
        }
        during();
    });
}

fn get_with_cookie(address: SocketAddr, cookie: &str) -> Reply {
    let request = format!("GET / HTTP/1.1\r\nHost: a\r\nCookie: {cookie}\r\n\r\n");
    Client::connect(address).send(request).reply()
}

fn freeze_one_of_two(sticky: bool) {
    let [frozen, healthy] = [(); 2].map(|()| Nginx::start(false, Duration::from_secs(60)));
    let upstreams = format!("{},{}", frozen.address, healthy.address);
    let options: &[&str] = if sticky { &[] } else { &["--no-sticky"] };
    let proxy = Proxy::start(&[&[&upstreams, "--workers", "4"], options].concat());
    let [tied_to_frozen, tied_to_healthy] = [&frozen, &healthy].map(|nginx| {
        let mut replies = (0..1000).map(|_| get(proxy.address, "/"));
        let reply = replies.find(|reply| nginx.gave(reply)).expect("both upstreams are used");
        assert_eq!(reply.header("set-cookie").is_some(), sticky);
        reply.header("set-cookie").unwrap_or("a=b").split(';').next().unwrap().to_owned()
    });

    // These clients hang while they are at the frozen upstream, and outnumber all the places.
    let background = || drop(get_with_cookie(proxy.address, &tied_to_frozen));
    let mut resumed = Instant::now();
    under_load(12, background, || {
        frozen.server.0.signal(Signal::STOP);
        thread::sleep(Duration::from_secs(1));
        let check = || {
            for cookie in ["a=b", &tied_to_healthy] {
                let reply = get_with_cookie(proxy.address, cookie);
                assert!(healthy.gave(&reply), "{cookie}: {reply:?}");
            }
        };
        // Long enough for a fence to go up, which must not catch these either.
        under_load(3, check, || thread::sleep(Duration::from_secs(5)));
        check();

        frozen.server.0.signal(Signal::CONT);
        resumed = Instant::now();
    });
    eventually("it is used again", || frozen.gave(&get(proxy.address, "/")));
    assert!(resumed.elapsed() < Duration::from_secs(5), "{:?}", resumed.elapsed());
}

#[test]
fn a_frozen_upstream_is_passed_over_until_it_resumes() {
    freeze_one_of_two(false);
}

#[test]
fn clients_that_stick_to_a_frozen_upstream_hold_up_no_others() {
    freeze_one_of_two(true);
}

#[test]
fn a_hundred_reloads_of_the_upstream_fail_no_request() {
    let nginx = Nginx::start(true, Duration::from_secs(60));
    let proxy = Proxy::before(nginx.address, &[]);
    let worker = || {
        let reply = get(proxy.address, "/");
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.body.parse::<u32>().unwrap()
    };
    under_load(
        4,
        || _ = worker(),
        || {
            let mut workers = HashSet::from([worker()]);
            for _ in 0..100 {
                nginx.server.0.signal(Signal::HUP);
                eventually("a new worker answers", || workers.insert(worker()));
            }
        },
    );
}

#[test]
fn clients_that_poll_at_the_idle_timeout_get_no_502() {
    let nginx = Nginx::start(false, Duration::from_millis(20));
    // A proxy for each client, so that its polls are the only use of its upstream connection.
    thread::scope(|scope| {
        for seed in 0..4 {
            let (proxy, nginx) = (Proxy::before(nginx.address, &[]), &nginx);
            scope.spawn(move || {
                let (proxy, mut random) = (proxy, fastrand::Rng::with_seed(seed));
                let mut client = Client::connect(proxy.address);
                for _ in 0..250 {
                    thread::sleep(Duration::from_micros(random.u64(18_500..20_500)));
                    let reply = client.ask("/").reply();
                    assert!(nginx.gave(&reply), "{reply:?}");
                }
            });
        }
    });
}
