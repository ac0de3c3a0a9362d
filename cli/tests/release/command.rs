//! The release's files and flags, and what `check` and `explain` print.

use std::fs;

use crate::{Names, Release, add_keys, assert_keeps};

#[test]
fn its_files_pass_the_check_and_give_the_same_pools() {
    let (release, mut pools) = (Release::new(), Names::new());
    for file in [
        "every-element/domain.xml",
        "example/domain.xml",
        "example/apps/shop/WEB-INF/jeus-web-dd.xml",
        "init/domain.xml",
        "jeus/domain.xml",
        "jeus/jeus-web-dd.xml",
    ] {
        let report = release.json(&format!("check {file}"));
        for pool in report["pools"].as_array().unwrap() {
            let keys = ["id", "min", "max", "max_queue", "watched", "server"];
            pools.insert(format!("{file} {}", keys.map(|key| pool[key].to_string()).join(" ")));
        }
        // An element that is no longer known is ignored with a warning, or skipped with a note.
        if file.starts_with("every-element") {
            let text = report.to_string();
            assert!(!text.contains("is ignored") && !text.contains("skipped"), "{report:#}");
        }
    }
    assert_keeps("pools.txt", &pools);
}

#[test]
fn its_example_routes_every_url_to_the_same_pool() {
    let release = Release::new();
    let routes = fs::read_to_string(release.site.path("example/routes.tsv")).unwrap();
    for line in routes.lines().skip(1) {
        let (url, expected) = line.split_once('\t').unwrap();
        let found = release.json(&format!("explain example/domain.xml {url}"));
        assert_eq!(format!("{}\t{}", found["pool"].as_str().unwrap(), found["step"]), expected);
    }
}

#[test]
fn check_and_explain_keep_their_json_keys() {
    let (release, mut keys) = (Release::new(), Names::new());
    let failed = release.command("check example/domain.xml missing.xml --json").output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    add_keys("check", &serde_json::from_slice(&failed.stdout).unwrap(), &mut keys);
    for url in ["/testContext/slow", "http://shop.test/plain/x"] {
        add_keys("explain", &release.json(&format!("explain example/domain.xml {url}")), &mut keys);
    }
    assert_keeps("command-keys.txt", &keys);
}

/// Adds the subcommands, flags, defaults and variables that the help of `command` lists.
fn add_flags(release: &Release, command: &str, names: &mut Names) {
    names.insert(command.to_owned());
    let help = release.output(format!("{command} -h").trim_start_matches("cofferdam "));
    let mut heading = "";
    for line in help.lines() {
        let Some(entry) = line.strip_prefix("  ").map(str::trim_start) else {
            heading = line;
            continue;
        };
        let (name, description) = entry.split_once("  ").unwrap_or((entry, ""));
        if heading == "Commands:" && name != "help" {
            add_flags(release, &format!("{command} {name}"), names);
        } else if name.starts_with('-') {
            // The placeholder of a value may be reworded.
            let flag = name.split_once('<').map_or(name.into(), |it| format!("{}VALUE", it.0));
            names.insert(format!("{command} {flag}"));
            for note in description.split('[').skip(1).filter_map(|it| it.split_once(']')) {
                let (kind, values) = note.0.split_once(": ").unwrap_or_default();
                for value in values.split(", ") {
                    names.insert(format!("{command} {flag} [{kind}: {value}]"));
                }
            }
        }
    }
}

#[test]
fn every_command_keeps_its_flags_and_their_defaults() {
    let mut flags = Names::new();
    add_flags(&Release::new(), "cofferdam", &mut flags);
    assert_keeps("flags.txt", &flags);
}
