//! The watchdog in the real binary, with a real mail server.

mod support;

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use cofferdam::monitor::{Alert, Policy};
use cofferdam::{App, Mount, Server, Workers};
use rustix::process::Signal;
use support::{Client, Gate, PATIENCE, Process, Site, eventually, free_port, get};

/// Four workers with a limit of 500 ms, and mail to `smtp_port`.
fn site(notify: &str, smtp_port: u16) -> Site {
    let limit = "<max-thread-active-time>500</max-thread-active-time>";
    let pool = format!(
        "<min>4</min><max>4</max><thread-state-notify>{limit}{notify}</thread-state-notify>"
    );
    let mail = format!(
        "<system-logging><name>jeus.servlet</name><handler><smtp-handler>
           <smtp-host-address>127.0.0.1:{smtp_port}</smtp-host-address>
           <from-address>cofferdam@example.test</from-address><to-address>ops@example.test</to-address>
         </smtp-handler></handler></system-logging>"
    );
    let site = Site::with_pool(&pool);
    site.write_domain(&(Site::http_server(&pool) + &mail), &["demo"]);
    site
}

/// It prints each mail.
fn mail_server(port: u16) -> Process {
    let mut command = Command::new("/usr/bin/python3");
    let server = Process::spawn(command.args([
        "-u",
        "-m",
        "aiosmtpd",
        "--nosetuid",
        "--listen",
        &format!("127.0.0.1:{port}"),
    ]));
    eventually("python3-aiosmtpd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    server
}

/// The mails so far, without the line breaks and escapes of quoted-printable.
fn mails(server: &Process) -> Vec<String> {
    let text = server.log().replace("=\n", "").replace("=3D", "=");
    text.split_inclusive("END MESSAGE")
        .filter(|mail| mail.ends_with("END MESSAGE"))
        .map(Into::into)
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn four_stuck_workers_are_replaced_reported_once_and_retired_again() {
    let port = free_port();
    let smtp = mail_server(port);
    let site = site(
        "<restart-threshold-ratio>0.9</restart-threshold-ratio><restart-subject>Restart me</restart-subject>",
        port,
    );
    let server = site.serve(&["--show-query-values"]);
    let address = server.address("http1");
    let workers = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.id())).unwrap();
        let names = threads
            .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("comm")).ok());
        names.filter(|name| name.starts_with("connection/")).count()
    };

    let began = Instant::now();
    let stuck =
        [1, 2, 3, 4].map(|n| Client::asking(address, &format!("/demo/stuck?ms=5000&n={n}")));
    assert_eq!(get(address, "/demo/hello").status, 200);
    println!("the fifth request was answered {:?} after the four were sent", began.elapsed());
    assert!(workers() > 4);

    eventually("the mail arrives", || !mails(&smtp).is_empty());
    server.await_log("a restart of the server is recommended");
    let [mail] = &mails(&smtp)[..] else { panic!("{}", smtp.log()) };
    assert!(mail.contains("Subject: Restart me") && mail.contains("connection/http1"), "{mail}");
    assert!(mail.contains("\nHost: ") && mail.contains("\nServer: server1"), "{mail}");
    assert!(mail.contains("ignoring interrupts") && mail.contains("nanosleep"), "{mail}");
    assert!(
        (1..=4)
            .all(|n| mail.contains(&format!("GET localhost/demo/stuck?ms=5000&n={n} (request "))),
        "{mail}"
    );

    assert_eq!(stuck.map(|mut client| client.reply().status), [200; 4]);
    eventually("the replacements have retired", || workers() == 4);
    eventually("the recovery is mailed", || mails(&smtp).len() == 2);
    assert!(mails(&smtp)[1].contains("Subject: Recovered: Restart me"));
}

#[test]
fn an_interrupt_ends_a_sleep_while_the_mail_server_hangs() {
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let notify = "<interrupt-thread>true</interrupt-thread><active-timeout-notification>true</active-timeout-notification>";
    let site = site(notify, hung.local_addr().unwrap().port());
    let mut server = site.serve(&["--show-query-values"]);
    let address = server.address("http1");
    for round in 0..3 {
        let began = Instant::now();
        assert_eq!(
            get(address, &format!("/demo/sleep?ms=60000&round={round}%0Aforged")).status,
            503
        );
        println!("the sleep ended after {:?}", began.elapsed());
        server.await_log(&format!("round={round}%0Aforged"));
    }
    let _session = hung.accept().unwrap();
    assert!(server.log().contains("jeus.servlet.threadpool.notify"));
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_stream_that_reports_progress_is_not_reported() {
    let site = site("<interrupt-thread>true</interrupt-thread>", free_port());
    let server = site.serve(&[]);
    let mut stream = Client::asking(server.address("http1"), "/demo/stream?n=150&ms=10");
    assert_eq!(get(server.address("http1"), "/demo/sleep?ms=60000").status, 503);
    assert_eq!(stream.reply().body.lines().count(), 150);
    assert!(
        server.log().contains("/demo/sleep") && !server.log().contains("/demo/stream"),
        "{}",
        server.log()
    );
}

#[test]
fn an_exempt_handler_is_not_reported_to_the_users_own_sink() {
    let (gate, (sender, alerts)) = (Gate::default(), mpsc::channel());
    let app = App::new("app", "/")
        .base("base", Workers::new(2..=2).watch(Policy::new(Duration::from_millis(50))))
        .mount(Mount::new(["/exempt"], gate.clone()).unwatched())
        .handler("/watched", gate.clone());
    let server = Server::builder()
        .alerts(move |alert: &Alert| Ok(sender.send(alert.body())?))
        .app(app)
        .test()
        .unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| server.get("/exempt"));
        gate.await_entered(1);
        scope.spawn(|| server.get("/watched"));
        let alert = alerts.recv_timeout(PATIENCE).unwrap();
        gate.open();
        assert!(alert.contains("GET /watched") && !alert.contains("/exempt"), "{alert}");
    });
}
