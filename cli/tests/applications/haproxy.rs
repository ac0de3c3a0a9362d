//! Several machines: HAProxy in front of three copies, each beside its own gunicorn.
//!
//! It runs the files of `deploy/`, with loopback addresses in place of theirs.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;

use crate::support::{Client, Process, Site, cofferdam, eventually, get, while_running};
use crate::{Application, SOURCES, free_address};

pub(crate) fn deploy_file(name: &str) -> String {
    fs::read_to_string(format!("{}/../deploy/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[derive(Clone, Copy)]
struct Addresses {
    public: SocketAddr,
    admin: SocketAddr,
}

/// One machine, or one pod.
struct Machine {
    proxy: Process,
    _application: Application,
    addresses: Addresses,
}

impl Machine {
    fn start(number: usize, addresses: Addresses, spool: &Site) -> Self {
        let mut gunicorn = Command::new("gunicorn");
        gunicorn.args(["--threads=4", "--bind=127.0.0.1:0", "--chdir", SOURCES, "hanging_site"]);
        gunicorn.env("COPY", number.to_string()).env("PYTHONDONTWRITEBYTECODE", "1");
        let (application, upstream) =
            Application::announcing("Listening at: http://", &mut gunicorn);
        assert_eq!(get(upstream.parse().unwrap(), "/").status, 200);

        let sidecar = deploy_file("kubernetes/sidecar.yaml")
            .replace("127.0.0.1:8000", &upstream)
            .replace("0.0.0.0:8080", &addresses.public.to_string())
            .replace("0.0.0.0:9990", &addresses.admin.to_string())
            .replace("192.0.2.1", "127.0.0.1")
            .replace("=/spool", &format!("={}", spool.path("").display()))
            .replace("delay=5s", "delay=3s");
        let arguments = sidecar.split_once("args:").unwrap().1.split_once("env:").unwrap().0;
        let arguments = arguments.lines().filter_map(|line| line.trim().strip_prefix("- "));
        let proxy = Process::spawn(cofferdam().args(arguments).arg("--grace=2s"));
        proxy.address("http1");
        Self { proxy, _application: application, addresses }
    }

    fn await_hanging_reports(&self) {
        self.proxy.await_log("fenced");
    }
}

/// Returns the number of the machine that answered.
fn use_healthy_route(front: SocketAddr, id: usize) -> usize {
    let line = match id % 4 {
        0 => "POST /cart".into(),
        1 => "GET /".into(),
        _ => format!("GET /products/{id}"),
    };
    let request = format!("{line} HTTP/1.1\r\nHost: shop.test\r\nContent-Length: 0\r\n\r\n");
    let reply = Client::connect(front).send(request).reply();
    assert_eq!(reply.status, 200, "{line}: {reply:?}");
    reply.body.parse().unwrap()
}

#[test]
fn a_rolling_restart_fails_no_request_on_other_routes_while_one_hangs_everywhere() {
    let (site, front) = (Site::empty(), free_address());
    let mut configuration =
        deploy_file("haproxy/haproxy.cfg").replace("bind :80", &format!("bind {front}"));
    let mut machines = [0, 1, 2].map(|number| {
        let addresses = Addresses { public: free_address(), admin: free_address() };
        let server = format!("{} port {}", addresses.public, addresses.admin.port());
        configuration =
            configuration.replace(&format!("192.0.2.{}:8080 port 9990", number + 1), &server);
        Machine::start(number, addresses, &site)
    });
    assert!(!configuration.contains("192.0.2.") && !configuration.contains("bind :"));
    let mut haproxy = Command::new("/usr/sbin/haproxy");
    haproxy.arg("-db").arg("-f").arg(site.write("haproxy.cfg", configuration));
    let _haproxy = Application::listening_on(front, &mut haproxy);

    let (answers, next_id) = ([0, 0, 0].map(AtomicUsize::new), AtomicUsize::new(0));
    let bystander = || {
        answers[use_healthy_route(front, next_id.fetch_add(1, SeqCst))].fetch_add(1, SeqCst);
        1
    };
    // Twenty reports a second. Each is given up after ten seconds.
    let waiting = Mutex::new(VecDeque::new());
    let reporter = || {
        let mut waiting = waiting.lock().unwrap();
        waiting.push_front(Client::asking(front, &format!("/reports/{}", next_id.load(SeqCst))));
        waiting.truncate(200);
        thread::sleep(Duration::from_millis(50));
        1
    };
    while_running(&[&bystander, &bystander, &bystander, &bystander, &reporter], |await_progress| {
        let await_answers_from = |number: usize| {
            let goal = answers[number].load(SeqCst) + 30;
            eventually("the machine has answered", || {
                await_progress();
                answers[number].load(SeqCst) >= goal
            });
        };
        for (number, machine) in machines.iter_mut().enumerate() {
            machine.await_hanging_reports();
            machine.proxy.signal(Signal::TERM);
            // 3 if a report still had its client.
            assert!(matches!(machine.proxy.exit_code(), Some(0 | 3)));
            *machine = Machine::start(number, machine.addresses, &site);
            await_answers_from(number);
        }
        for (number, machine) in machines.iter().enumerate() {
            machine.await_hanging_reports();
            await_answers_from(number);
        }
    });
    println!("the three machines answered {answers:?} requests");
}
