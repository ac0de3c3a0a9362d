//! Handlers whose `start` or `stop` hangs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use cofferdam::{App, Domain, Error, Handler, Request, Responder, Result, Server, Signals};
use rustix::process::{Signal, getpid, kill_process};

use crate::support::{Site, eventually};

#[derive(Default)]
struct Probe {
    /// While true, a start or a stop does not return.
    hangs: AtomicBool,
    fails: bool,
    starts: AtomicUsize,
    stops: AtomicUsize,
}

impl Handler for Probe {
    fn handle(&self, _: Request, _: Responder) {}

    fn start(&self) -> Result<()> {
        self.starts.fetch_add(1, SeqCst);
        eventually("the start may return", || !self.hangs.load(SeqCst));
        if self.fails { Err(Error::internal("no database")) } else { Ok(()) }
    }

    fn stop(&self) {
        self.stops.fetch_add(1, SeqCst);
        eventually("the stop may return", || !self.hangs.load(SeqCst));
    }
}

fn threads_named(name: &str) -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|it| it.trim() == name).count()
}

#[test]
fn signals_behind_a_hung_start_become_one_reload_on_one_thread() {
    let probe = Arc::new(Probe { hangs: true.into(), fails: true, ..Probe::default() });
    let site = Site::with_pool("<min>0</min><max>1</max>");
    site.write_app("demo", "");
    let signals = Signals::install().unwrap();
    let domain = Domain::new(site.path("domain.xml")).handler("probe", Arc::clone(&probe));
    let server = Arc::new(Server::builder().domain(domain).start().unwrap());
    let steered = Arc::clone(&server);
    let steering = thread::spawn(move || signals.run(&steered));

    site.write_app("demo", "<handler><uri>/</uri><name>probe</name></handler>");
    for _ in 0..40 {
        kill_process(getpid(), Signal::HUP).unwrap();
        eventually("the first reload hangs", || probe.starts.load(SeqCst) == 1);
        // Signals that come at once would be merged before the server sees them.
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(threads_named("reload"), 1);
    probe.hangs.store(false, SeqCst);
    eventually("the waiting reload runs", || probe.starts.load(SeqCst) >= 2);

    site.write_app("demo", "");
    site.write_domain(&Site::http_server("<min>0</min><max>1</max>"), &[]);
    kill_process(getpid(), Signal::HUP).unwrap();
    eventually("the last reload has run", || server.in_flight_in("demo", None).is_none());
    // The fortieth signal may have been on its way when the start returned.
    assert!(probe.starts.load(SeqCst) <= 3, "{} reloads ran", probe.starts.load(SeqCst));
    server.shutdown();
    steering.join().unwrap();
}

#[test]
fn a_hung_stop_holds_up_no_other_stop_and_no_change() {
    let (first, hung) = (Arc::<Probe>::default(), Arc::<Probe>::default());
    let app = App::new("app", "/").handler("/a", Arc::clone(&first));
    let app = app.handler("/b", Arc::clone(&hung));
    let server = Server::builder().app(app.clone()).test().unwrap();
    hung.hangs.store(true, SeqCst);
    server.undeploy("app").unwrap();
    eventually("the stop hangs", || hung.stops.load(SeqCst) == 1);

    let refusal = server.deploy(app.clone()).unwrap_err().to_string();
    assert!(refusal.contains("cannot start again until its stop returns"), "{refusal}");
    server.resize("connection/test", 0..=3).unwrap();
    eventually("the other handler stops", || first.stops.load(SeqCst) == 1);
    assert_eq!(hung.starts.load(SeqCst), 1);

    hung.hangs.store(false, SeqCst);
    server.deploy(app).unwrap();
    assert_eq!(hung.starts.load(SeqCst), 2);
}
