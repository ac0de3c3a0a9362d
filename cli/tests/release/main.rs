//! What worked in release 0.1.0 still works.
//!
//! `files/` holds configuration files of that release, and `names/` what its binary printed for
//! these tests. Neither may be edited: the present binary may add names, but must not lose one.

mod api;
mod command;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::{Site, cofferdam};

type Names = BTreeSet<String>;

const TOKEN: &str = "t0ken";

/// A copy of the release's files, and the socket that all their addresses point at.
struct Release {
    site: Site,
    /// It accepts nothing.
    peer: TcpListener,
}

impl Release {
    fn new() -> Self {
        let site = Site::empty();
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release/files"), &site.path(""));
        site.identity("every-element/tls.pem", "localhost");
        Self { site, peer: TcpListener::bind("127.0.0.1:0").unwrap() }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = cofferdam();
        command.current_dir(self.site.path("")).args(line.split(' '));
        command.env("PEER_PORT", self.peer.local_addr().unwrap().port().to_string());
        command.env("COFFERDAM_ADMIN_TOKEN", TOKEN);
        command
    }

    /// Returns what a command that succeeds prints.
    #[track_caller]
    fn output(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(&format!("{line} --json"))).unwrap()
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// Adds the path of each value in `json`, with its type unless it is null: `pools[].id: string`.
fn add_keys(path: &str, json: &Value, names: &mut Names) {
    names.insert(path.to_owned());
    let kind = match json {
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(key, it)| add_keys(&format!("{path}.{key}"), it, names));
        }
        Value::Array(items) => {
            return items.iter().for_each(|it| add_keys(&format!("{path}[]"), it, names));
        }
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    names.insert(format!("{path}: {kind}"));
}

/// Asserts that `present` has every line of the file `names/FILE`.
#[track_caller]
fn assert_keeps(file: &str, present: &Names) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release/names").join(file);
    let released = fs::read_to_string(path).unwrap();
    assert!(released.lines().count() > 10, "{file} is nearly empty");
    let lost: Vec<_> = released.lines().filter(|name| !present.contains(*name)).collect();
    assert!(lost.is_empty(), "release 0.1.0 had {lost:#?}");
}
