//! Upstreams that fail, and clients that do.

use std::io::{Read, Write};
use std::net::Shutdown;

use cofferdam::client::Client as Caller;
use cofferdam::{App, Proxy, Server, Workers, handler_fn, reply};

use crate::mock::{FINE, Upstream, next_head, refusing};
use crate::support::{Client, Site, get};
use crate::{SHORT, front, front_with};

const POST: &str = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\npay";

#[test]
fn each_failure_has_its_status_and_its_cause_in_the_log() {
    let (upstream, (_held, dead), site) =
        (Upstream::new(), refusing(), Site::with_pool("<min>1</min><max>4</max>"));
    let times = "<response-timeout>1000</response-timeout><read-timeout>200</read-timeout>";
    site.write_app(
        "demo",
        &format!(
            "<handler><uri>/dead</uri><proxy>{dead}</proxy></handler>
         <handler><uri>/</uri><proxy>{}</proxy>{times}</handler>",
            upstream.url()
        ),
    );
    let server = site.serve(&[]);
    let address = server.address("http1");
    let refused = get(address, "/demo/dead");
    assert!(refused.status == 502 && !refused.body.contains("127.0.0.1"), "{refused:?}");
    server.await_log("Connection refused");
    for (answer, status, cause) in [
        ("nonsense\r\n", Some(502), "is not valid"),
        ("HTTP/1.1 101 Go\r\nUpgrade: x\r\n\r\n", Some(502), "switched protocols unasked"),
        ("", Some(504), "within the response timeout"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", Some(504), "read timeout"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", None, "broke off"),
    ] {
        let mut client = Client::asking(address, "/demo/");
        let (mut connection, _) = upstream.accept();
        connection.send(answer);
        assert_eq!(client.try_reply().ok().map(|reply| reply.status), status, "{answer}");
        server.await_log(cause);
    }
}

#[test]
fn only_a_request_that_was_never_sent_goes_to_another_upstream() {
    let ((_held, dead), first, second) = (refusing(), Upstream::new(), Upstream::new());
    let (_server, address) = front(Proxy::new([dead, first.url(), second.url()]));
    let mut client = Client::connect(address);
    client.send(POST);
    let (mut connection, head) = first.accept();
    let mut body = [0; 3];
    connection.0.read_exact(&mut body).unwrap();
    assert!(head.contains("Host: a") && &body == b"pay");
    drop(connection);
    assert_eq!(client.reply().status, 502);
    assert!(second.try_accept().is_none());

    // Both now rest, so every request goes to the third. Another pool knows nothing of that.
    client.ask("/");
    let (mut connection, _) = second.accept();
    for _ in 0..3 {
        connection.send(FINE);
        assert_eq!(client.reply().status, 200);
        client.ask("/");
        next_head(&mut connection);
    }
    connection.send(FINE);
    client.reply();
    client.ask("/slow");
    first.accept().0.send(FINE);
    assert_eq!(client.reply().status, 200);
}

#[test]
fn a_broken_upload_never_looks_whole_and_is_the_clients_fault() {
    let upstream = Upstream::new();
    let limited = |listener: cofferdam::Listener| listener.limits(|it| it.max_body_size = 100_000);
    let (_server, address) = front_with(
        Proxy::new([upstream.url()]).buffer_uploads(false),
        Workers::new(1..=1),
        limited,
    );
    for (oversized, status) in [(true, 413), (false, 400)] {
        let mut client = Client::connect(address);
        let chunk = format!("11170\r\n{}\r\n", "x".repeat(70_000));
        client
            .send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n")
            .send(&chunk);
        let (mut connection, _) = upstream.accept();
        if oversized {
            client.send(&chunk);
        } else {
            client.0.get_ref().shutdown(Shutdown::Write).unwrap();
        }
        assert!(std::io::read_to_string(&mut connection.0).is_err());
        assert_eq!(client.reply().status, status);
    }
}

#[test]
fn a_handlers_own_failed_call_is_a_502_or_504() {
    let (upstream, (_held, dead)) = (Upstream::new(), refusing());
    let caller = Caller::builder().no_retry().read_timeout(SHORT).build().unwrap();
    let calling = |url: String| {
        let caller = caller.clone();
        handler_fn(move |_| {
            Ok(reply::text(std::io::read_to_string(caller.get(&url).wait()?.into_body())?))
        })
    };
    let app =
        App::new("app", "/").handler("/dead", calling(dead)).handler("/", calling(upstream.url()));
    let server = Server::builder().app(app).test().unwrap();
    let refused = server.get("/dead").unwrap();
    assert!(refused.status() == 502 && !refused.body().contains("127.0.0.1"), "{refused:?}");
    std::thread::scope(|scope| {
        let stalled = scope.spawn(|| server.get("/").unwrap().status());
        let (mut connection, _) = upstream.accept();
        connection.send("HTTP/1.1 200 OK\r\n\r\nhalf");
        assert_eq!(stalled.join().unwrap(), 504);
    });
}

#[test]
fn a_reset_during_an_upload_does_not_end_a_successful_response() {
    let upstream = Upstream::new();
    let roomy = |listener: cofferdam::Listener| listener.limits(|it| it.max_body_size = 50_000_000);
    let (_server, address) =
        front_with(Proxy::new([upstream.url()]).buffer_uploads(false), Workers::new(1..=1), roomy);
    let mut client = Client::connect(address);
    client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 50000000\r\n\r\n");
    let mut writer = client.0.get_ref().try_clone().unwrap();
    // It ends once every buffer is full, which leaves the proxy with a write to make.
    writer.set_write_timeout(Some(SHORT)).unwrap();
    writer.write_all(&vec![0; 50_000_000]).unwrap_err();
    let (mut connection, _) = upstream.accept();
    connection.send("HTTP/1.1 200 OK\r\n\r\nhalf");
    assert_eq!(client.head().unwrap().status, 200);
    assert_eq!(client.chunk().unwrap().unwrap(), "half");
    connection.reset();
    assert!(client.chunk().is_err());
}

#[test]
fn one_pools_flood_of_failures_hides_none_of_another_pools_from_the_log() {
    let ((_held, dead), site) = (refusing(), Site::with_pool("<min>1</min><max>4</max>"));
    site.write_app(
        "demo",
        &format!(
            "<thread-pool>
               <base><name>base</name><min>1</min><max>2</max></base>
               <service-group><name>quiet</name><uri>/quiet</uri><min>1</min><max>2</max></service-group>
             </thread-pool>
             <handler><uri>/</uri><proxy>{dead}</proxy></handler>"
        ),
    );
    let server = site.serve(&[]);
    let address = server.address("http1");
    for _ in 0..50 {
        assert_eq!(get(address, "/demo/flood").status, 502);
    }
    for number in 0..5 {
        let path = format!("/demo/quiet/{number}");
        assert_eq!(get(address, &path).status, 502);
        server.await_log(&path);
    }
    let log = server.log();
    let count =
        |path| log.lines().filter(|it| it.contains("cannot proxy") && it.contains(path)).count();
    assert_eq!(count("/demo/quiet"), 5, "{log}");
    assert!((10..50).contains(&count("/demo/flood")), "{log}");
}
