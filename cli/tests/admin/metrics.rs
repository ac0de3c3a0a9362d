//! `/metrics` and the alert rules, as promtool judges them.

use std::fs::File;
use std::process::Command;

use super::*;

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/prometheus");
const GRAFANA: &str = include_str!("../../../deploy/grafana/cofferdam.json");

#[track_caller]
fn promtool(command: &mut Command) {
    let output = command.current_dir(RULES).output().expect("promtool is in Debian's `prometheus`");
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn metrics_count_what_happened_in_a_form_that_promtool_accepts() {
    let site = Site::with_pool("<min>1</min><max>1</max><max-queue>1</max-queue>");
    let closing = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("<uri>/up</uri><proxy>http://{}</proxy>", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().for_each(drop));
    site.write_app("demo", &format!("{DEMO}<handler>{proxy}</handler>"));
    let log = site.path("access.log");
    let server = Operated::serve(&site, &["--access-log", log.to_str().unwrap()]);
    assert!(
        server.run(["add-host", "a\"b\\", "a.test", "--min", "1", "--max", "1"]).status.success()
    );
    for (target, status) in
        [("/demo/s3cret", 200), ("/demo/panic", 500), ("/demo/up", 502), ("/s3cret", 404)]
    {
        assert_eq!(get(server.web, target).status, status);
        server.await_pool("connection/http1", "busy", 0);
    }
    let _held = ["busy", "queued"].map(|state| {
        let client = Client::asking(server.web, "/demo/sleep?ms=60000");
        server.await_pool("connection/http1", state, 1);
        client
    });
    assert_eq!(get(server.web, "/demo/hello").status, 503);

    for (series, expected) in [
        (r#"pool_workers{POOL,state="busy"}"#, 1),
        (r#"pool_workers{pool="host/a\"b\\",state="idle"}"#, 1),
        (r#"pool_queue_depth{POOL}"#, 1),
        (r#"pool_rejections_total{POOL,cause="full"}"#, 1),
        (r#"pool_answers_total{POOL,class="2xx"}"#, 1),
        (r#"pool_answers_total{POOL,class="5xx"}"#, 3),
        (r#"pool_panics_total{POOL}"#, 1),
        (r#"pool_upstream_failures_total{POOL}"#, 1),
        (r#"pool_upstream_connections{POOL,state="leased"}"#, 0),
        (r#"pool_queue_wait_seconds_count{POOL}"#, 4),
        (r#"pool_service_time_seconds_bucket{POOL,le="268.435456"}"#, 3),
        (r#"unrouted_answers_total{class="4xx"}"#, 1),
        (r#"connections{connection="http1"}"#, 2),
        (r#"selector_lag_seconds{selector="0"}"#, 0),
        (r#"route_requests_total{POOL,route="other",outcome="failed"}"#, 2),
        (r#"route_requests_total{POOL,route="other",outcome="refused"}"#, 1),
        ("requests_in_flight", 2),
    ] {
        let series = format!("cofferdam_{}", series.replace("POOL", r#"pool="connection/http1""#));
        eventually(&format!("{series} is {expected}"), || {
            server.metric(&series) == Some(expected.into())
        });
    }
    let page = get(server.admin, "/metrics").body;
    assert!(!page.contains("s3cret"));
    promtool(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(File::open(site.write("page", &page)).unwrap()),
    );

    let rules = std::fs::read_to_string(format!("{RULES}/alerts.yaml")).unwrap() + GRAFANA;
    let words = rules.split(|it: char| !it.is_ascii_lowercase() && it != '_');
    for name in words.filter(|word| word.starts_with("cofferdam_")) {
        assert!(
            page.lines().any(|line| line.split([' ', '{']).next() == Some(name)),
            "no metric {name}"
        );
    }
}

#[test]
fn the_alert_rules_are_valid_and_fire() {
    promtool(Command::new("promtool").args(["check", "rules", "alerts.yaml"]));
    promtool(Command::new("promtool").args(["test", "rules", "alerts.test.yaml"]));
}

#[test]
fn each_query_of_the_grafana_dashboard_is_valid() {
    let dashboard: Value = serde_json::from_str(GRAFANA).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let queries = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules = queries.enumerate().map(|(number, query)| {
        let query = query["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
        serde_json::json!({ "record": format!("query:{number}"), "expr": query })
    });
    let file =
        serde_json::json!({ "groups": [{ "name": "a", "rules": rules.collect::<Value>() }] });
    let site = Site::empty();
    let file = site.write("queries.yaml", file.to_string());
    promtool(Command::new("promtool").args(["check", "rules"]).arg(file));
}
