//! Each case through a real Apache httpd, with `mod_proxy_ajp` and with `mod_jk`.

use std::io::{BufRead, Read};
use std::thread;

use cofferdam_connector::server::Service;

use crate::httpd::Httpd;
use crate::support::{Client, Fixture, get, post};
use crate::{SECRET, ajp, numbers};

const LOGIN_MODULES: [&str; 4] = ["auth_basic", "authn_core", "authn_anon", "authz_user"];
const LOGIN: &str = "
    <Location /show/private>
        AuthType Basic
        AuthName test
        AuthBasicProvider anon
        Anonymous ada
        Require valid-user
    </Location>
";

type Start = fn(&Fixture, &str, usize) -> Httpd;

fn mod_proxy_ajp(engine: &Fixture, secret: &str, packet_size: usize) -> Httpd {
    let directives = format!(
        "ProxyIOBufferSize {packet_size}
        ProxyPass / ajp://{}/ secret={secret} ping=20 {LOGIN}",
        engine.listener.address()
    );
    Httpd::start(&[&["proxy", "proxy_ajp"], &LOGIN_MODULES[..]].concat(), &directives, &[])
}

fn mod_jk(engine: &Fixture, secret: &str, packet_size: usize) -> Httpd {
    let directives = format!(
        "SetEnvIf X-Ignore-Length . JK_IGNORE_CL=1
        JkLogFile error.log
        JkShmFile jk.shm
        JkWorkerProperty worker.list=engine
        JkWorkerProperty worker.engine.host=127.0.0.1
        JkWorkerProperty worker.engine.port={}
        JkWorkerProperty worker.engine.secret={secret}
        JkWorkerProperty worker.engine.max_packet_size={packet_size}
        JkWorkerProperty worker.engine.ping_mode=CP
        JkWorkerProperty worker.engine.recovery_options=3
        JkMount /* engine {LOGIN}",
        engine.listener.address().port()
    );
    Httpd::start(&[&["jk", "setenvif"], &LOGIN_MODULES[..]].concat(), &directives, &[])
}

macro_rules! through_both {
    ($($case:ident),*) => {$(
        mod $case {
            #[test]
            fn mod_proxy_ajp() {
                super::$case(super::mod_proxy_ajp);
            }

            #[test]
            fn mod_jk() {
                super::$case(super::mod_jk);
            }
        }
    )*};
}
through_both!(
    requests_arrive_as_sent,
    bodies_pass_both_ways,
    streams_flush_and_break,
    settings_must_agree,
    a_post_may_have_no_body_and_no_length
);

fn requests_arrive_as_sent(front: Start) {
    let engine = crate::start();
    let httpd = front(&engine, SECRET, 8192);
    let mut client = Client::connect(httpd.address);
    for target in
        ["/show?a=%20&b=?", "/show/%2541", "/show/a%20b%3Fc%23", "/show/%ED%95%9C;jsessionid=7"]
    {
        let shown = whole_body(client.send(get(target)));
        assert!(shown.starts_with(&format!("GET {target} HTTP/1.1\n")), "{target}: {shown}");
    }
    for method in ["PATCH", "PROPFIND", "MKACTIVITY", "BASELINE-CONTROL", "PURGE"] {
        let shown = whole_body(client.send(get("/show").replace("GET", method)));
        assert!(shown.starts_with(&format!("{method} /show ")), "{method}: {shown}");
    }
    let login = "GET /show/private HTTP/1.1\r\nHost: test\r\nAuthorization: Basic YWRhOng=\r\nX-Y: z\r\n\r\n";
    let shown = whole_body(client.send(login));
    let ends = format!("from {} to 127.0.0.1:", client.0.get_ref().local_addr().unwrap());
    for part in [&ends, "secure false, user Some(\"ada\")", "host: \"test\"", "x-y: \"z\""] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    let head = client.send(get("/cookies")).reply().head;
    assert!(head.contains("Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n"), "{head}");
}

fn bodies_pass_both_ways(front: Start) {
    let engine = crate::start();
    let httpd = front(&engine, SECRET, 8192);
    for length in [0, 1, 8186, 8187, 60_000, 500_000] {
        let body = numbers(length);
        let chunks = body.as_bytes().chunks(5000).chain([&[][..]]);
        let chunks = chunks.map(|it| format!("{:x}\r\n{}\r\n", it.len(), it.escape_ascii()));
        let chunked = post("/echo", 0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
        for request in [post("/echo", length) + &body, chunked + &chunks.collect::<String>()] {
            assert!(fetch(&httpd, &request) == body, "{length} bytes after {:.70}", request);
        }
    }
    let mut client = Client::connect(httpd.address);
    assert_eq!(client.send(post("/refuse", 20_000) + &numbers(20_000)).reply().status, 503);
    assert_eq!(fetch(&httpd, &get("/next")), "/next");
}

/// Reads while it sends, as the echo of a long body begins before its end.
fn fetch(httpd: &Httpd, request: &str) -> String {
    let mut client = Client::connect(httpd.address);
    let mut sender = Client(std::io::BufReader::new(client.0.get_ref().try_clone().unwrap()));
    thread::scope(|scope| {
        scope.spawn(|| sender.send(request));
        whole_body(&mut client)
    })
}

/// `mod_proxy_ajp` drops the length that it is given, and sends chunks.
fn whole_body(client: &mut Client) -> String {
    let reply = client.reply();
    match reply.head.contains("Transfer-Encoding: chunked") {
        true => std::iter::from_fn(|| next_chunk(client)).collect(),
        false => reply.body,
    }
}

fn next_chunk(client: &mut Client) -> Option<String> {
    let size = client.0.by_ref().lines().next().unwrap().unwrap();
    let size = usize::from_str_radix(&size, 16).unwrap();
    let mut chunk = vec![0; size + "\r\n".len()];
    client.0.read_exact(&mut chunk).unwrap();
    (size > 0).then(|| str::from_utf8(&chunk[..size]).unwrap().to_owned())
}

fn streams_flush_and_break(front: Start) {
    let engine = crate::start();
    let httpd = front(&engine, SECRET, 8192);
    let mut client = Client::connect(httpd.address);
    assert_eq!(client.send(get("/flush")).reply().status, 200);
    assert_eq!(next_chunk(&mut client).unwrap(), "0123456789");

    let request = "GET /broken HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n";
    let broken = Client::connect(httpd.address).send(request).rest();
    // `mod_jk` cannot cut a response off, and ends it with an error page.
    assert!(!broken.ends_with("0\r\n\r\n") || broken.contains("502 Bad Gateway"), "{broken}");
    engine.listener.connections().abort();
}

fn settings_must_agree(front: Start) {
    let token = "x".repeat(20_000);
    let request = format!("GET /show HTTP/1.1\r\nHost: test\r\nAuthorization: {token}\r\n\r\n");
    let engine = Fixture::serving(Service::new(ajp().packet_size(65_536)));
    let httpd = front(&engine, SECRET, 65_536);
    assert!(fetch(&httpd, &request).contains(&token));
    assert!(fetch(&httpd, &(post("/echo", 200_000) + &numbers(200_000))) == numbers(200_000));

    for (protocol, request, status) in
        [(ajp(), &request, 431), (ajp().secret("other"), &get("/"), 403)]
    {
        let engine = Fixture::serving(Service::new(protocol));
        let httpd = front(&engine, SECRET, 65_536);
        assert_eq!(Client::connect(httpd.address).send(request).reply().status, status);
    }
}

#[test]
fn mod_jk_may_round_its_packet_size_up() {
    let engine = Fixture::serving(Service::new(ajp().packet_size(10_000)));
    let httpd = mod_jk(&engine, SECRET, 10_000);
    assert!(fetch(&httpd, &(post("/echo", 50_000) + &numbers(50_000))) == numbers(50_000));
}

#[test]
fn mod_jk_may_send_a_body_with_no_length() {
    let engine = crate::start();
    let httpd = mod_jk(&engine, SECRET, 8192);
    let head = post("/echo", 20_000).replace("Host:", "X-Ignore-Length: 1\r\nHost:");
    assert!(fetch(&httpd, &(head + &numbers(20_000))) == numbers(20_000));
    assert_eq!(fetch(&httpd, &get("/next")), "/next");
}

fn a_post_may_have_no_body_and_no_length(front: Start) {
    let engine = crate::start();
    let httpd = front(&engine, SECRET, 8192);
    let mut client = Client::connect(httpd.address);
    assert_eq!(whole_body(client.send(get("/echo").replace("GET", "POST"))), "");
    assert_eq!(whole_body(client.send(get("/next"))), "/next");
}

#[test]
fn mod_proxy_ajp_passes_on_an_http2_body_of_unknown_length() {
    let engine = crate::start();
    let directives =
        format!("Protocols h2c\nProxyPass / ajp://{}/ secret={SECRET}", engine.listener.address());
    let httpd = Httpd::start(&["proxy", "proxy_ajp", "http2"], &directives, &[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    for length in [100, 20_000, 100] {
        std::fs::write(&file, numbers(length)).unwrap();
        let mut nghttp = std::process::Command::new("nghttp");
        nghttp.args(["--timeout=20", "--no-content-length", "-d"]).arg(file.path());
        let output = nghttp.arg(format!("http://{}/echo", httpd.address)).output().unwrap();
        assert!(output.stdout == numbers(length).as_bytes(), "{length}: {output:?}");
    }
}
