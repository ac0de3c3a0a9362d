//! One verdict on each pool, and the record of its incidents.

use super::*;

const POOL: &str = "connection/http1";

#[track_caller]
fn await_ended_incident(server: &Operated) -> Value {
    let newest = || server.view("incidents")["incidents"][0].take();
    eventually("the incident has ended", || newest()["ended"].is_string());
    newest()
}

#[test]
fn a_hung_pool_with_no_watchdog_is_stuck_everywhere_and_leaves_a_record() {
    let site = Site::with_pool("<min>1</min><max>1</max><max-queue>0</max-queue>");
    let server = Operated::serve(&site, &[]);
    assert_eq!(server.pool(POOL)["health"], "well");
    let mut hung = Client::asking(server.web, "/demo/sleep?ms=600000&token=SECRET");
    server.await_pool(POOL, "busy", 1);
    server.await_health(POOL, "stuck");
    let metric = |health| {
        server.metric(&format!("cofferdam_pool_health{{pool=\"{POOL}\",health=\"{health}\"}}"))
    };
    assert_eq!(["stuck", "well"].map(metric), [Some(1.0), Some(0.0)]);
    assert!(server.command("pools").trim_end().ends_with("stuck"));
    server.process.await_log("Incident 1 began in pool connection/http1: Requests in pool");
    assert!(server.view("incidents")["incidents"][0]["ended"].is_null());

    assert_eq!(get(server.web, "/demo/hello?token=SECRET").status, 503);
    eventually("the refusal is counted", || server.view("incidents")["incidents"][0]["lost"] == 1);
    let id = server.view("threads")["threads"][0]["request_id"].take();
    server.command(&format!("interrupt {}", id.as_str().unwrap()));
    assert_eq!(hung.reply().status, 503);

    let incident = await_ended_incident(&server);
    assert_eq!(["pool", "kind"].map(|key| &incident[key]), [POOL, "stuck"]);
    assert!(incident["began"].as_str().unwrap() < incident["ended"].as_str().unwrap());
    assert!(incident["route"].is_null() && incident["seconds"].as_u64() >= Some(10), "{incident}");
    let text = server.command("incidents 1");
    for fact in ["1 running", "/demo/hello?token=***", "interrupt GET localhost/demo/sleep?ms=***"]
    {
        assert!(text.contains(fact), "{fact}: {text}");
    }
    server.process.await_log("Incident 1 ended");
    assert!(!(text + &server.process.log()).contains("SECRET"));
    assert!(server.refusal("incidents 2").contains("there is no incident 2"));

    let history = server.view(&format!("history?pool={POOL}"));
    for series in ["last_minutes", "last_hour"] {
        let mut points = history[series].as_array().unwrap().iter();
        assert!(points.any(|it| it["health"] == "stuck" && it["running"] == 1), "{history}");
    }
    assert_eq!(server.call("GET", "/api/history?pool=nope", "").status, 404);
}

#[test]
fn a_pool_whose_handler_panics_is_failing_until_it_answers_again() {
    let site = Site::with_pool("<min>2</min><max>2</max>");
    let server = Operated::serve(&site, &[]);
    for _ in 0..5 {
        assert_eq!(get(server.web, "/demo/panic").status, 500);
    }
    server.await_health(POOL, "failing");
    eventually("it is well", || {
        get(server.web, "/demo/hello");
        server.pool(POOL)["health"] == "well"
    });
    let incident = await_ended_incident(&server);
    assert!(incident["kind"] == "failing" && incident["samples"][0]["status"] == 500, "{incident}");
}

#[test]
fn an_upstream_that_is_down_is_an_incident_and_can_be_drained() {
    let site = Site::with_pool("<min>2</min><max>2</max>");
    let upstream = format!("http://127.0.0.1:{}", support::free_port());
    site.write_app(
        "demo",
        &format!("<handler><uri>/</uri><proxy workers='2'>{upstream}</proxy></handler>"),
    );
    let server = Operated::serve(&site, &[]);
    eventually("502s make it failing", || {
        get(server.web, "/demo/");
        server.pool(POOL)["health"] == "failing"
    });
    assert!(server.command("incidents").contains(&upstream));
    for (flag, state) in [("", "draining"), (" --undo", "down")] {
        server.command(&format!("drain {upstream}{flag}"));
        assert!(server.command("upstreams").contains(state), "{state}");
    }
    assert!(server.command("incidents 1").contains(&format!("drain {upstream}, draining true")));
    assert!(server.refusal("drain nowhere:1").contains("nowhere:1"));
}

#[test]
fn refusals_are_not_failures() {
    let site = Site::with_pool("<min>1</min><max>1</max><max-queue>1</max-queue>");
    let server = Operated::serve(&site, &[]);
    let _running = Client::asking(server.web, "/demo/sleep?ms=600000");
    server.await_pool(POOL, "busy", 1);
    let _queued = Client::asking(server.web, "/demo/hello");
    server.await_health(POOL, "queueing");
    eventually("it is refusing", || {
        assert_eq!(get(server.web, "/demo/hello").status, 503);
        server.pool(POOL)["health"] == "refusing"
    });
    let recent = &server.view("overview")["worst"]["recent"];
    assert!(recent["answered"] == 0.0 && recent["refused"].as_f64() > Some(0.0), "{recent}");
}
