//! What an operator can see and do while every pool is stuck.

use std::process::Stdio;

use super::*;

const POOLS: [&str; 2] = ["context/demo/jam", "connection/http1"];

fn watched(limit: u32) -> String {
    format!(
        "<min>1</min><max>1</max><max-queue>1</max-queue>
         <thread-state-notify>
           <max-thread-active-time>{limit}</max-thread-active-time>
           <restart-threshold-ratio>0.5</restart-threshold-ratio>
           <max-replacements>0</max-replacements>
         </thread-state-notify>"
    )
}

/// Each pool's one worker is blocked: the group's for good, the listener's until it is interrupted.
fn jammed(options: &[&str]) -> (Site, Operated, [Client; 2]) {
    let site = Site::with_pool(&watched(50));
    let group = format!("<name>jam</name><uri>/stuck</uri>{}", watched(50));
    site.write_app(
        "demo",
        &format!("<thread-pool><service-group>{group}</service-group></thread-pool>{DEMO}"),
    );
    let server = Operated::serve(&site, options);
    let clients = [("stuck", POOLS[0]), ("sleep", POOLS[1])].map(|(route, pool)| {
        let client = Client::asking(server.web, &format!("/demo/{route}?ms=60000"));
        server.await_pool(pool, "blocked", 1);
        client
    });
    (site, server, clients)
}

#[test]
fn threads_shows_what_is_blocked_and_interrupt_ends_one_request() {
    let (_site, server, [_stuck, mut sleeping]) = jammed(&[]);
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(get(server.admin, path).status, 200, "{path}");
    }
    let threads: Value = serde_json::from_str(&server.command("threads --json")).unwrap();
    let [oldest, sleeper] = [0, 1].map(|index| &threads["threads"][index]);
    assert_eq!(
        ["pool", "state", "method", "url", "activity"].map(|key| oldest[key].as_str().unwrap()),
        [POOLS[0], "blocked", "GET", "localhost/demo/stuck?ms=***", "ignoring interrupts"]
    );
    assert!(oldest["age_ms"].as_u64() > Some(50) && oldest["kernel_wait"].is_string(), "{oldest}");
    let id = sleeper["request_id"].as_str().unwrap();
    assert!(server.command("threads").lines().nth(2).unwrap().contains(id));

    server.command(&format!("interrupt {id}"));
    assert_eq!(sleeping.reply().status, 503);
    server.await_pool(POOLS[1], "blocked", 0);
    assert_eq!(server.pool(POOLS[0])["blocked"], 1);
}

#[test]
fn strict_health_fails_while_a_restart_is_recommended() {
    let (_site, server, _clients) = jammed(&["--admin-strict-health"]);
    let health = get(server.admin, "/healthz");
    assert!(health.status == 503 && health.body.contains("a restart is recommended"), "{health:?}");
    assert_eq!(get(server.admin, "/readyz").status, 200);
}

#[test]
fn shutdown_reports_what_was_cut_off() {
    let (_site, mut server, _clients) = jammed(&["--grace", "100ms"]);
    let output = server.run(["shutdown"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("cut off: GET localhost/demo/stuck?ms=***"), "{text}");
    assert_eq!((output.status.code(), server.process.exit_code()), (Some(3), Some(3)));
}

#[test]
fn readiness_turns_false_first_and_the_admin_stops_last() {
    let site = Site::with_pool("<min>2</min><max>2</max>");
    let mut server = Operated::serve(&site, &[]);
    let mut waiting = Client::asking(server.web, "/demo/sleep?ms=60000");
    server.await_pool(POOLS[1], "busy", 1);
    std::thread::scope(|scope| {
        let shutdown = scope.spawn(|| server.command("shutdown"));
        eventually("it is unready", || get(server.admin, "/readyz").status == 503);
        eventually("the listener has closed", || Client::try_connect(server.web).is_err());
        assert_eq!(get(server.admin, "/healthz").status, 200);
        assert!(server.refusal("reload").contains("shutting down"));
        let id = server.view("threads")["threads"][0]["request_id"].clone();
        server.command(&format!("interrupt {}", id.as_str().unwrap()));
        assert_eq!(shutdown.join().unwrap(), "stopped: Idle\n");
    });
    assert_eq!((waiting.reply().status, server.process.exit_code()), (503, Some(0)));
}

#[test]
fn pools_can_be_watched_in_a_terminal() {
    let (_site, server, _clients) = jammed(&[]);
    let mut watch = cofferdam();
    watch.args(["admin", "pools", "--watch", "--admin", &server.admin.to_string()]);
    let watch = Process::spawn(watch.env("COFFERDAM_ADMIN_TOKEN", TOKEN).stdin(Stdio::null()));
    eventually("the table has come twice", || watch.log().matches(POOLS[0]).count() >= 2);
    let log = watch.log();
    let cells: Vec<_> = log.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(cells, [POOLS[0], "1", "1", "0", "0", "1", "0", "1", "0", "0", "yes", "stuck"]);
}
