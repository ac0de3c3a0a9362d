//! The access log.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use super::*;

const HOSTILE: &[u8] =
    b"GET /demo/a?q=%0A HTTP/1.1\r\nHost: Shop.Test\r\nUser-Agent: x\" \\\t\xff\r\n\r\n";
const DROPPED: &str = "cofferdam_access_log_dropped_lines_total";

fn logging_to(site: &Site, path: &Path, format: &str) -> Operated {
    Operated::serve(site, &["--access-log", path.to_str().unwrap(), "--access-log-format", format])
}

#[track_caller]
fn await_lines(path: &Path, count: usize) -> Vec<String> {
    let read = || fs::read_to_string(path).unwrap_or_default();
    eventually("the lines are written", || read().matches('\n').count() == count);
    read().lines().map(str::to_owned).collect()
}

#[test]
fn a_combined_line_has_our_fields_and_a_client_cannot_forge_any() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let path = site.path("access.log");
    let server = logging_to(&site, &path, "combined");
    let today = || {
        let date = Command::new("date").args(["-u", "+[%d/%b/%Y:"]).env("LC_ALL", "C").output();
        String::from_utf8(date.unwrap().stdout).unwrap().trim().to_owned()
    };
    let (day, length) = (today(), Client::connect(server.web).send(HOSTILE).reply().body.len());
    await_lines(&path, 1);
    get(server.web, "/nowhere");

    let lines = await_lines(&path, 2);
    assert!(
        [day, today()].iter().any(|it| lines[0].starts_with(&format!("127.0.0.1 - - {it}"))),
        "{lines:?}"
    );
    let middle = format!(
        r#" +0000] "GET /demo/a?q=%0A HTTP/1.1" 200 {length} "-" "x\x22 \x5C\x09\xFF" pool="connection/http1" "#
    );
    let ours = lines[0].split_once(&middle).unwrap_or_else(|| panic!("{lines:?}")).1;
    let names: Vec<_> = ours.split([' ', '=']).step_by(2).collect();
    assert_eq!(names, ["queue_wait_us", "duration_us", "request_id"]);
    assert!(lines[1].contains("\" 404 ") && lines[1].contains(r#"pool="-""#), "{lines:?}");
}

#[test]
fn a_json_line_tells_the_queue_wait_and_the_last_ones_are_written_at_a_stop() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let path = site.path("access.log");
    let mut server = logging_to(&site, &path, "json");
    let mut first = Client::asking(server.web, "/demo/sleep?ms=60000");
    server.await_pool("connection/http1", "busy", 1);
    let mut second = Client::connect(server.web);
    second.send(HOSTILE);
    server.await_pool("connection/http1", "queued", 1);
    std::thread::sleep(std::time::Duration::from_millis(50));
    server.process.signal(Signal::TERM);
    let id = server.view("threads")["threads"][0]["request_id"].clone();
    server.command(&format!("interrupt {}", id.as_str().unwrap()));
    assert_eq!([first.reply().status, second.reply().status], [503, 200]);
    drop((first, second));
    assert_eq!(server.process.exit_code(), Some(0));

    let lines: Vec<Value> =
        await_lines(&path, 2).iter().map(|it| serde_json::from_str(it).unwrap()).collect();
    let with = |status: u16| lines.iter().find(|line| line["status"] == status).unwrap();
    assert_eq!(with(503)["request_id"], id);
    assert_eq!(
        ["host", "target", "user_agent", "pool"].map(|key| with(200)[key].as_str().unwrap()),
        ["shop.test", "/demo/a?q=%0A", "x\" \\\t\u{fffd}", "connection/http1"]
    );
    assert!(with(200)["queue_wait_us"].as_u64() >= Some(50_000), "{lines:?}");
}

#[test]
fn sigusr1_reopens_the_file() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let (path, rotated) = (site.path("access.log"), site.path("access.log.1"));
    let server = logging_to(&site, &path, "combined");
    get(server.web, "/demo/before");
    await_lines(&path, 1);
    fs::rename(&path, &rotated).unwrap();
    server.process.signal(Signal::USR1);
    eventually("the file is there again", || path.exists());
    get(server.web, "/demo/after");
    assert!(await_lines(&path, 1)[0].contains("/demo/after"));
    assert!(await_lines(&rotated, 1)[0].contains("/demo/before"));
}

#[test]
fn a_full_disk_drops_and_counts_lines() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let server = logging_to(&site, Path::new("/dev/full"), "combined");
    (0..5).for_each(|_| assert_eq!(get(server.web, "/demo/hello").status, 200));
    eventually("all are counted", || server.metric(DROPPED) == Some(5.0));
    server.process.await_log("cannot write the access log");
}

#[test]
fn a_disk_that_hangs_holds_up_neither_requests_nor_the_stop() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let path = site.path("pipe");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    let _never_read = fs::File::options().read(true).write(true).open(&path).unwrap();
    let mut server = logging_to(&site, &path, "combined");
    let (mut client, target) =
        (Client::connect(server.web), format!("/demo/hello?{}", "x".repeat(30_000)));
    (0..300).for_each(|_| assert_eq!(client.ask(&target).reply().status, 200));
    assert!(server.metric(DROPPED) > Some(0.0));
    server.process.signal(Signal::TERM);
    assert_eq!(server.process.exit_code(), Some(0));
}

#[test]
fn a_log_that_cannot_be_opened_fails_the_start() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let mut server = site.serve(&["--access-log", site.path("none/access.log").to_str().unwrap()]);
    assert_eq!(server.exit_code(), Some(1));
    assert!(server.await_log("none/access.log`: ").starts_with("No such file"));
}
