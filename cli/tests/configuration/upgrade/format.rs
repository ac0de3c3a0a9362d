//! Every later version must take over from this one. The test plays the old process, with lines
//! that must never change, and with keys and a message that a later version might add.

use std::io::{BufRead, BufReader, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Child;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde_json::{Value, json};

use super::BINARY;
use crate::support::{Client, PATIENCE, cofferdam, eventually};

const OFFER: &str = r#"{"type": "offer", "added_later": 1, "admin_token": "t0ken",
  "sockets": [{"name": "admin", "address": "127.0.0.1:0", "added_later": 1}],
  "linked_connectors": [], "drained_upstreams": [],
  "routes": {"connection/http1": {
    "templates": {"root": [{"state": "Closed", "has_popular_titles": false, "round": 1, "new": 0,
                            "recent": 0, "proven": 1, "run": 0}, {}],
      "nodes": [
        {"key": 1, "parent": 0, "part": {"Literal": ["Segment", [97]]}, "word": ["Operation", 0],
         "position": "Nested", "vocabularies": [{}, {}]},
        {"key": 2, "parent": 1, "part": "Id", "word": null, "position": "Top", "vocabularies": [{}, {}]},
        {"key": 3, "parent": 2, "part": {"Literal": ["Method", [71, 69, 84]]}, "word": ["Operation", 0],
         "position": "Nested", "vocabularies": [{}, {}]}]},
    "usual": [{"route": 3, "places": 0.5, "time": {"secs": 0, "nanos": 250000000}}]}}}"#;

const REQUEST: &str = r#"{"type": "request", "id": ID, "has_started": STARTED, "request": {
  "pool": "connection/http1", "upstream": "unix:/app.sock", "method": "GET", "path": "/a/7", "fence_by": null}}"#;

struct NewProcess {
    child: Child,
    channel: BufReader<UnixStream>,
}

impl NewProcess {
    fn send(&mut self, message: &str) {
        writeln!(self.channel.get_mut(), "{}", message.replace('\n', "")).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.channel.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

impl Drop for NewProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn this_version_takes_over_from_format_1() {
    let (ours, theirs) = UnixStream::pair().unwrap();
    ours.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut command = cofferdam();
    command.args([
        "proxy",
        "unix:/app.sock",
        "--workers=1",
        "--listen=127.0.0.1:0",
        "--admin=127.0.0.1:0",
    ]);
    command
        .env("COFFERDAM_UPGRADE", BINARY)
        .env_remove("COFFERDAM_ADMIN_TOKEN")
        .stdin(OwnedFd::from(theirs));
    let quiet = std::process::Stdio::null;
    let child = command.stdout(quiet()).stderr(quiet()).spawn().unwrap();
    let mut new = NewProcess { child, channel: BufReader::new(ours) };
    let hello = new.receive();
    assert_eq!((&hello["type"], &hello["pid"]), (&"hello".into(), &new.child.id().into()));
    assert!(hello["formats"].as_array().unwrap().contains(&1.into()));

    let admin = TcpListener::bind("127.0.0.1:0").unwrap();
    let (descriptors, mut space) =
        ([admin.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(new.channel.get_ref(), &[IoSlice::new(b"\n")], &mut control, SendFlags::empty())
        .unwrap();
    new.send(r#"{"type": "added-later", "value": 1}"#);
    new.send(OFFER);
    assert_eq!(new.receive()["type"], "ready");
    new.send(&REQUEST.replace("ID", "0").replace("STARTED", "true"));
    new.send(r#"{"type": "serve", "added_later": 1}"#);
    assert_eq!(new.receive()["type"], "serving");

    let view = |name: &str| {
        let request =
            format!("GET /api/{name} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t0ken\r\n\r\n");
        Client::connect(admin.local_addr().unwrap()).send(request).reply().json()[name][0].take()
    };
    let route = view("routes");
    assert_eq!(
        [&route["route"], &route["running"], &route["usual_ms"]],
        [&json!("GET /a/{id}"), &json!(1), &json!(250.0)]
    );
    assert_eq!(view("upstreams")["busy"], 1);

    new.send(&REQUEST.replace("ID", "1").replace("STARTED", "false"));
    new.send(r#"{"type": "finished", "id": 0, "ending": "answered"}"#);
    assert_eq!(new.receive(), json!({ "type": "granted", "id": 1 }));
    new.channel.get_ref().shutdown(std::net::Shutdown::Both).unwrap();
    eventually("the place is free", || view("upstreams")["busy"] == 0);
}
