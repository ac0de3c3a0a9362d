//! The server's log and the access log.

use std::fs;

use crate::support::{Client, Site, cofferdam, eventually, get};
use crate::{STUCK, Subject, assert_healthy_pool_answers, flood, http_server, limited, site};

#[test]
fn a_pool_that_keeps_panicking_neither_fills_the_log_nor_hides_another() {
    let subject = Subject::start(site(&http_server("")));
    let mut client = Client::connect(subject.web());
    for _ in 0..500 {
        assert_eq!(client.ask("/app/sick0/panic").reply().status, 500);
    }
    client.ask("/app/sick1/panic").reply();
    let panics = || subject.process.log().matches("the demo was asked to panic").count();
    eventually("the second pool's panic is logged", || panics() > 10);
    assert!(panics() < 50, "{} lines", panics());
}

#[test]
fn a_pool_that_keeps_refusing_hides_the_refusals_of_no_other() {
    let site = site(&http_server(""));
    let descriptor = "app/WEB-INF/jeus-web-dd.xml";
    let pools = fs::read_to_string(site.path(descriptor)).unwrap();
    site.write(descriptor, pools.replace("<max>2</max>", "<max>2</max><max-queue>2</max-queue>"));
    let subject = Subject::start(site);
    let _clients =
        ["sick0", "sick1"].map(|pool| flood(subject.web(), &format!("/app/{pool}/{STUCK}"), 4));
    subject.await_settled(8);
    for pool in ["sick0"; 50].into_iter().chain(["sick1"]) {
        assert_eq!(get(subject.web(), &format!("/app/{pool}/hello")).status, 503);
    }
    subject.process.await_log("pool=\"context/app/sick1\"");
}

fn with_access_log(command: std::process::Command) -> (Subject, Site) {
    let folder = Site::empty();
    let path = folder.path("access.log");
    let options = ["--access-log", path.to_str().unwrap()];
    (Subject::run(command, site(&http_server("")), &options), folder)
}

#[track_caller]
fn await_line(folder: &Site, text: &str) {
    let log = || fs::read_to_string(folder.path("access.log")).unwrap();
    eventually(&format!("the access log has {text:?}"), || log().contains(text));
}

#[test]
fn a_client_that_leaves_the_queue_is_logged_as_499() {
    let (subject, folder) = with_access_log(cofferdam());
    let _running = flood(subject.web(), &format!("/app/sick0/{STUCK}"), 2);
    subject.await_settled(2);
    let queued = Client::asking(subject.web(), "/app/sick0/hello");
    subject.await_settled(3);
    drop(queued);
    await_line(&folder, "\"GET /app/sick0/hello HTTP/1.1\" 499 0");
}

#[test]
fn a_request_whose_head_is_refused_has_a_cause_and_a_line() {
    let (subject, folder) = with_access_log(cofferdam());
    let reply = Client::connect(subject.web()).send("GET /a\"b HTTP/1.1\r\n\r\n").reply();
    assert!(reply.status == 400 && reply.body.contains("no Host header"), "{reply:?}");
    await_line(&folder, "\"GET /a\\x22b HTTP/1.1\" 400");
    await_line(&folder, "refused=\"the request has no Host header\"");
}

#[test]
fn an_access_log_that_reaches_the_limit_on_file_size_only_drops_lines() {
    let (subject, _folder) = with_access_log(limited("--fsize=16384"));
    let mut client = Client::connect(subject.web());
    eventually("lines are dropped", || {
        assert_eq!(client.ask(&format!("/app/hello?{}", "x".repeat(1000))).reply().status, 200);
        subject.metric(&["cofferdam_access_log_dropped_lines_total"]) > 0
    });
    assert_healthy_pool_answers(subject.web());
}
