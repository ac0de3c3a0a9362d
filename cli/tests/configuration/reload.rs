//! What a reload sees, and what it refuses.

use std::fs;

use cofferdam::{Ajp13, App, Domain, Listener, Server, Workers, handler_fn, reply};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::DEMO;
use crate::support::{Process, Site, cofferdam, eventually, get};

#[test]
fn a_proxys_replaced_roots_apply() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let identity = site.identity("upstream.pem", "127.0.0.1");
    let listener = Listener::http("tls", "127.0.0.1:0", Workers::new(1..=1));
    let app = App::new("app", "/").handler("/", handler_fn(|_| Ok(reply::text("upstream"))));
    let upstream = Server::builder().listener(listener.tls(&identity, &identity)).app(app);
    let upstream = upstream.start().unwrap();
    let roots = site.write("roots.pem", fs::read(&identity).unwrap());
    site.write_app(
        "demo",
        &format!(
            "<handler><uri>/</uri><proxy>https://{}</proxy><ca-file>{}</ca-file></handler>",
            upstream.address("tls").unwrap(),
            roots.display()
        ),
    );
    let process = site.serve(&[]);
    let address = process.address("http1");
    assert_eq!(get(address, "/demo/").body, "upstream");

    site.identity("roots.pem", "127.0.0.1");
    process.signal(Signal::HUP);
    process.await_log("reloaded");
    assert_eq!(get(address, "/demo/").status, 502);
}

#[test]
fn the_difference_names_each_setting_and_shows_no_secret() {
    let site = Site::empty();
    let write = |secret: &str, pool: &str, engine: &str| {
        let server = Site::http_server(&format!("<min>1</min><max>2</max>{pool}"))
            .replace("http-listener>", "ajp13-listener>")
            .replace("<thread-pool>", &format!("<secret>{secret}</secret><thread-pool>"))
            .replace("<web-engine>", &format!("<web-engine>{engine}"));
        site.write_domain(&server, &[]);
    };
    write("old-secret", "", "");
    let identity = site.identity("tls.pem", "localhost");
    let own = Listener::ajp13("own", "127.0.0.1:0", Workers::new(0..=1), Ajp13::with_secret("s"));
    let builder = Server::builder().listener(own.tls(&identity, &identity));
    let server = builder.domain(Domain::new(site.path("domain.xml"))).start().unwrap();
    assert_eq!(server.reload_dry_run().unwrap(), [""; 0]);

    site.identity("tls.pem", "localhost");
    write(
        "new-secret",
        "<auto-fence>true</auto-fence><fence-by>header:X-Tenant</fence-by>",
        "<spool-limit>0</spool-limit><alert-webhook>http://127.0.0.1/token</alert-webhook>",
    );
    assert_eq!(
        server.reload_dry_run().unwrap(),
        [
            "change ajp13-listener http1: secret",
            "change ajp13-listener own: the content of certificate-file",
            "change ajp13-listener own: the content of key-file",
            "change pool connection/http1: auto-fence from false to true",
            "change pool connection/http1: fence-by from none to header:x-tenant",
            "change the server: alert-webhook",
            "change the server: spool-limit from none to 0",
        ]
    );
}

#[test]
fn a_live_change_does_not_read_the_certificates_that_it_leaves_alone() {
    let site = Site::empty();
    let identity = site.identity("tls.pem", "localhost");
    let listener = Listener::http("tls", "127.0.0.1:0", Workers::new(0..=1));
    let server = Server::builder().listener(listener.tls(&identity, &identity)).start().unwrap();
    fs::remove_file(identity).unwrap();
    server.resize("connection/tls", 0..=2).unwrap();
    assert!(server.reload().unwrap_err().to_string().contains("tls.pem"));
}

fn status(process: &Process, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let rest = status.split_once(&format!("\n{field}:")).unwrap().1;
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn a_change_that_cannot_get_its_threads_is_refused_whole() {
    const STACK: u64 = 64 << 20;
    let site = Site::with_pool("<min>2</min><max>2</max>");
    let mut command = cofferdam();
    command.env("RUST_MIN_STACK", STACK.to_string()).env("MALLOC_ARENA_MAX", "1");
    let process = Process::spawn(command.arg("serve").arg(site.path("domain.xml")));
    let address = process.address("http1");
    process.signal(Signal::HUP);
    process.await_log("reloaded");
    // Root is exempt from the limit on processes, so this leaves room for only twenty more stacks.
    let room = status(&process, "VmSize") * 1024 + 20 * STACK + STACK / 2;
    let limit = Rlimit { current: Some(room), ..getrlimit(Resource::As) };
    prlimit(Pid::from_raw(process.id() as i32), Resource::As, limit).unwrap();
    let threads = status(&process, "Threads");

    site.write_app("new", DEMO);
    site.write_domain(&Site::http_server("<min>200</min><max>200</max>"), &["demo", "new"]);
    process.signal(Signal::HUP);
    process.await_log("the system refused the threads for a min of 200");
    assert_eq!(get(address, "/new/hello").status, 404);
    assert_eq!(get(address, "/demo/hello").status, 200);
    eventually("the threads that did start have ended", || status(&process, "Threads") <= threads);
}
