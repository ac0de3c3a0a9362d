//! A program's own pools, layers and metrics, on a server that has no listener but the admin.

use std::sync::mpsc;
use std::time::Duration;

use axum::extract::MatchedPath;
use cofferdam::layer::BulkheadLayer;
use cofferdam::monitor::{Alert, Policy};
use cofferdam::{Admin, Metrics, Pool, Server, ServerBuilder, task};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::TOKEN;
use crate::support::{Client, Reply, eventually, get};

const SOON: Duration = Duration::from_millis(50);

fn with_admin() -> ServerBuilder {
    Server::builder().admin(Admin::new("127.0.0.1:0").token(TOKEN))
}

fn call(server: &Server, method: &str, name: &str, body: &Value) -> Reply {
    let head = format!("{method} /api/{name} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}");
    let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.to_string().len());
    Client::connect(server.admin_address().unwrap()).send(request).reply()
}

fn view(server: &Server, name: &str) -> Value {
    call(server, "GET", name, &json!({})).json()
}

#[test]
fn a_pool_is_watched_shown_interrupted_and_resized_but_never_shut_down() {
    let pool = Pool::builder("database").workers(0..=2).build().unwrap();
    let server = with_admin().register_pool(&pool, Policy::new(SOON)).start().unwrap();
    let stuck = pool.run(|| task::sleep(Duration::MAX));
    eventually("an incident", || !view(&server, "incidents")["incidents"][0].is_null());
    let incident = &view(&server, "incidents")["incidents"][0];
    assert_eq!([&incident["pool"], &incident["kind"]], ["pool/database", "stuck"]);
    assert!(incident["route"].as_str().unwrap().starts_with(file!()), "{incident}");
    assert_eq!(view(&server, "pools")["pools"][0]["blocked"], 1);

    let id = &view(&server, "threads")["threads"][0]["request_id"];
    assert_eq!(call(&server, "POST", "interrupt", &json!({ "request_id": id })).status, 200);
    assert!(futures_lite::future::block_on(stuck).unwrap().is_err());
    let resize = |min, max| json!({ "pool": "pool/database", "min": min, "max": max });
    assert_eq!(call(&server, "POST", "resize", &resize(4, 3)).status, 422);
    assert_eq!(call(&server, "POST", "resize", &resize(1, 3)).status, 200);
    drop(server);
    assert_eq!((pool.stats().max, pool.is_shutdown()), (3, false));
}

#[test]
fn the_watchdog_reports_and_ends_a_layers_hung_request() {
    let layer =
        BulkheadLayer::new(4, |it| Some(it.extensions.get::<MatchedPath>()?.as_str().into()));
    let hang = axum::routing::get(std::future::pending::<()>);
    let app = axum::Router::new().route("/reports/{year}", hang).layer(layer.clone());
    let (sender, alerts) = mpsc::channel();
    let server =
        with_admin().alerts(move |alert: &Alert| Ok(sender.send(alert.body().to_owned())?));
    let server = server.register_layer("api", &layer, Policy::new(SOON).interrupt(true));
    let server = server.start().unwrap();

    let request = http::Request::get("/reports/2025?token=SECRET").body(String::new()).unwrap();
    let response = futures_lite::future::block_on(app.oneshot(request)).unwrap();
    assert_eq!(response.status(), 503);
    let alert = alerts.recv_timeout(Duration::from_secs(30)).unwrap();
    assert!(alert.contains("GET /reports/2025?token=***"), "{alert}");
    let page = get(server.admin_address().unwrap(), "/metrics").body;
    assert!(page.contains("pool_answers_total{pool=\"layer/api\",class=\"5xx\"} 1\n"), "{page}");

    let resize = |max| json!({ "pool": "layer/api", "min": 0, "max": max, "max_queue": 5 });
    assert_eq!(call(&server, "POST", "resize", &resize(0)).status, 422);
    assert_eq!(call(&server, "POST", "resize", &resize(9)).status, 200);
    assert_eq!(layer.stats().places, 9);
    assert_eq!(view(&server, "pools")["pools"][0]["max_queue"], 5);
}

#[test]
fn own_metrics_are_served_and_cannot_hold_up_the_servers() {
    let scrape = |metrics| {
        let server = with_admin().metrics(metrics).start().unwrap();
        let page = get(server.admin_address().unwrap(), "/metrics").body;
        assert!(page.contains("cofferdam_ready 1\n"), "{page}");
        page.lines().last().unwrap().to_owned()
    };
    let two = || Metrics::new().append(|| "carts 3".into()).append(|| "sales 4".into());
    eventually("a scrape is in time", || scrape(two()) == "sales 4");
    let hangs = || format!("{:?}", task::sleep(Duration::MAX));
    assert!(scrape(two().append(hangs)).starts_with("# The program's own metrics"));
    assert!(scrape(two().append(|| panic!("a bug"))).starts_with("# The program's own metrics"));
}

#[test]
fn a_name_can_be_registered_once() {
    let pool = Pool::builder("database").build().unwrap();
    let twice = Server::builder().register_pool(&pool, None).register_pool(&pool, None).start();
    assert_eq!(twice.unwrap_err().to_string(), "pool `database`: another one has the same name");
}
