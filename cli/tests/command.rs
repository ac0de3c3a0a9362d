//! The binary's commands, and the demo handler.

mod support;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use support::{Client, Process, Site, cofferdam, get};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../example");

fn json_of(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn the_example_runs_each_url_on_the_pool_that_explain_names() {
    let site = Site::empty();
    let original = Path::new(EXAMPLE).join("domain.xml");
    site.write("domain.xml", fs::read_to_string(&original).unwrap().replace("8080", "0"));
    std::os::unix::fs::symlink(Path::new(EXAMPLE).join("apps"), site.path("apps")).unwrap();
    let server = site.serve(&[]);
    let address = server.address("http1");

    let routes = fs::read_to_string(Path::new(EXAMPLE).join("routes.tsv")).unwrap();
    assert_eq!(routes.lines().count(), 10);
    for line in routes.lines().skip(1) {
        let [url, pool, step] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let curl = Command::new("curl")
            .args(["-si", "--noproxy", "*", "--connect-to", &format!("::{address}"), url])
            .output();
        let answer = String::from_utf8(curl.unwrap().stdout).unwrap();
        assert!(answer.contains(&format!("X-Pool: {pool}\r\n")), "{url}: {answer}");
        let explained = json_of(
            &cofferdam().arg("explain").arg(&original).args([url, "--json"]).output().unwrap(),
        );
        assert_eq!(
            (&explained["pool"], explained["step"].to_string()),
            (&json!(pool), step.into()),
            "{url}"
        );
    }
    assert!(get(address, "/plain/").body.contains("A static page."));
    assert_eq!(get(address, "/nowhere").status, 404);
}

#[test]
fn the_demo_answers_each_of_its_routes() {
    let server = Process::spawn(cofferdam().args(["serve", "--port", "0"]));
    let mut client = Client::connect(server.address("http1"));
    let hello = client.ask("/demo/hello").reply();
    assert_eq!(
        (&*hello.body, hello.header("content-type"), hello.header("x-pool")),
        ("Hello, World!", Some("text/plain"), None)
    );
    for (target, status, pool, body) in [
        ("/panic", 500, "base", "500 Internal Server Error: the handler failed\n"),
        ("/sleep?ms=1", 200, "base", "Hello, World!"),
        ("/slow?ms=1", 200, "slow", "Hello, World!"),
        ("/stuck?ms=1", 200, "stuck", "Hello, World!"),
        ("/later?ms=20", 200, "base", "Hello, World!"),
        ("/stream?n=2&ms=1", 200, "base", "line 1\nline 2\n"),
        ("/sleep?ms=soon", 400, "base", "400 Bad Request: `ms`: invalid digit found in string\n"),
    ] {
        let reply = client.ask(&format!("/demo{target}")).reply();
        assert_eq!((reply.status, &*reply.body), (status, body), "{target}");
        assert_eq!(reply.header("x-pool").unwrap(), format!("context/demo/{pool}"), "{target}");
    }
    assert_eq!(
        client
            .send("POST /demo/echo HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi")
            .reply()
            .body,
        "hi"
    );
    assert_eq!(
        client.ask("/demo/x/../%73low/a;b=c").reply().json(),
        json!({ "host": "localhost", "context": "/demo", "path": "/demo/slow/a", "pool": "context/demo/slow" })
    );
    server.await_log("cofferdam init DIR");
}

#[test]
fn init_writes_the_demo_and_overwrites_nothing() {
    let site = Site::empty();
    assert!(cofferdam().arg("init").arg(site.path("new")).output().unwrap().status.success());
    let report = json_of(
        &cofferdam().args(["check", "--json"]).arg(site.path("new/domain.xml")).output().unwrap(),
    );
    assert_eq!((&report["ok"], &report["warnings"]), (&json!(true), &json!([])));
    let ids: Vec<_> = report["pools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pool| pool["id"].as_str().unwrap())
        .collect();
    assert_eq!(
        ids,
        ["connection/http1", "context/demo/base", "context/demo/slow", "context/demo/stuck"]
    );

    let edited = site.write("new/domain.xml", "mine");
    assert_eq!(
        cofferdam().arg("init").arg(site.path("new")).output().unwrap().status.code(),
        Some(1)
    );
    assert_eq!(fs::read_to_string(edited).unwrap(), "mine");
}

#[test]
fn a_wrong_file_gives_every_mistake_and_binds_nothing() {
    let ratio = "<max-thread-active-time>1</max-thread-active-time><restart-threshold-ratio>1</restart-threshold-ratio>";
    let site = Site::with_pool(&format!(
        "<min>9</min><max>2</max><thread-state-notify>{ratio}</thread-state-notify>"
    ));
    site.write_app("demo", "\n<handler><uri>/</uri><name>dmo</name></handler>");
    let mut server = site.serve(&[]);
    assert_eq!(server.exit_code(), Some(1));
    let log = server.log();
    assert!(
        log.contains("jeus-web-dd.xml:2: ")
            && log.matches("error: ").count() == 3
            && !log.contains("listens"),
        "{log}"
    );

    let check =
        cofferdam().args(["check", "--json"]).arg(site.path("domain.xml")).output().unwrap();
    assert_eq!(
        (check.status.code(), json_of(&check)["errors"].as_array().unwrap().len()),
        (Some(1), 3)
    );
    assert_eq!(cofferdam().arg("check").output().unwrap().status.code(), Some(2));
}

#[test]
fn a_port_in_use_names_its_listener() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let mut server =
        Process::spawn(cofferdam().args(["serve", "--port", &address.port().to_string()]));
    assert_eq!(server.exit_code(), Some(1));
    server
        .await_log(&format!("listener `http1` cannot listen on {address}: Address already in use"));
}

#[test]
fn systemd_is_told_once_the_listeners_accept() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let manager = std::os::unix::net::UnixDatagram::bind(site.path("notify")).unwrap();
    manager.set_read_timeout(Some(support::PATIENCE)).unwrap();
    let server = Process::spawn(
        cofferdam()
            .arg("serve")
            .arg(site.path("domain.xml"))
            .env("NOTIFY_SOCKET", site.path("notify")),
    );
    let mut message = [0; 64];
    let length = manager.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");
    assert_eq!(get(server.address("http1"), "/demo/hello").status, 200);
}

#[test]
fn bash_completes_a_command() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(cofferdam expl); COMP_CWORD=1
        _cofferdam cofferdam expl cofferdam; echo "${COMPREPLY[@]}""#;
    let output =
        Command::new("bash").args(["-c", script]).arg(cofferdam().get_program()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "explain\n");
}
