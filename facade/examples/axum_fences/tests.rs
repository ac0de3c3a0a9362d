//! Locks the archive, floods the reports, and looks at the other routes and at the dashboard.

use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{io, net};

use cofferdam::client::{Call, Client};
use serde_json::Value;

use super::*;

/// The hang lasts longer than this, so a request that it catches fails.
const PATIENCE: Duration = Duration::from_secs(30);

#[test]
fn cofferdam_adds_at_most_ten_lines() {
    let lines = || include_str!("main.rs").lines().map(str::trim);
    let block = lines().skip_while(|it| *it != "// added {").skip(1).take_while(|it| *it != "// }");
    let added = block.count() + lines().filter(|line| line.ends_with("// added")).count();
    assert!((5..=10).contains(&added), "{added} lines");
}

#[test]
fn other_routes_are_served_while_reports_hang_and_the_dashboard_names_the_route() {
    let (runtime, folder) = (tokio::runtime::Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (web, path) = (listener.local_addr().unwrap(), folder.path().to_owned());
    let admin = net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    runtime.spawn(async move {
        serve(listener, &path, Admin::new(admin).token("t0ken")).await.unwrap();
    });
    let client = Client::builder().response_timeout(PATIENCE).no_retry();
    let client = client.max_connections(800).max_connections_per_route(800).build().unwrap();
    let get = |path: &str| client.get(format!("http://{web}{path}"));
    let is_ok = |call: Call| call.wait().is_ok_and(|response| response.status() == 200);
    let overview = || -> Value {
        let request = http::Request::get(format!("http://{admin}/api/overview"));
        let request = request.header("authorization", "Bearer t0ken").body("").unwrap();
        let body = client.send(request).wait().unwrap().into_body();
        serde_json::from_str(&io::read_to_string(body).unwrap()).unwrap()
    };
    assert!(["/users/1", "/orders/1", "/reports/2025"].map(get).into_iter().all(is_ok));

    let batch_job = Connection::open(folder.path().join("archive.db")).unwrap();
    batch_job.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let (mut flood, mut others, start) = (Vec::new(), Vec::new(), Instant::now());
    while others.len() < 400 || overview()["open"]["items"][0]["fenced"] != true {
        assert!(start.elapsed() < PATIENCE, "no incident: {}", overview());
        flood.push(get(&format!("/reports/{}", 1000 + flood.len())));
        others.extend(["/users/1", "/orders/1"].map(get));
        sleep(Duration::from_millis(20));
    }
    let (sent, served) = (others.len(), others.into_iter().map(is_ok).filter(|it| *it).count());
    assert!(100 * served >= 99 * sent, "{served} of {sent} were served");
    let overview = overview();
    assert_eq!(overview["worst"]["id"], "layer/shop");
    assert_eq!(overview["open"]["items"][0]["route"], "GET /reports/{year}");
    assert_eq!(overview["routes"]["items"][0]["route"], "GET /reports/{year}");
    assert_eq!(overview["routes"]["items"][0]["fenced"], true);

    drop(batch_job);
    let statuses = Vec::from_iter(flood.into_iter().map(|call| call.wait().unwrap().status()));
    assert!(statuses.contains(&StatusCode::NOT_FOUND), "the hung reports finish");
    assert!(statuses.contains(&StatusCode::SERVICE_UNAVAILABLE), "the flood is refused");
    assert!(is_ok(get("/reports/2025")));
}
