//! One route hangs on a database connection and is flooded, while two others go on.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use cofferdam_pool::layer::BulkheadLayer;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{bulkhead, fetch, send};

const CONNECTIONS: usize = 8;
const SECOND: Duration = Duration::from_secs(1);
const STEP: Duration = Duration::from_millis(20);

/// Reports hang from the 5th second to the 35th. A query keeps its connection even if its request
/// is dropped, as on a real database.
fn app() -> Router {
    let (database, start) = (Arc::new(Semaphore::new(CONNECTIONS)), Instant::now());
    let query = move |hangs: bool| {
        let database = Arc::clone(&database);
        get(async move || {
            let connection = database.acquire_owned().await.unwrap();
            let query = tokio::spawn(async move {
                if hangs && start.elapsed() > 5 * SECOND {
                    sleep_until(start + 35 * SECOND).await;
                }
                sleep(Duration::from_millis(10)).await;
                drop(connection);
            });
            query.await.unwrap();
        })
    };
    Router::new()
        .route("/orders/{id}", query(false))
        .route("/users/{id}", query(false))
        .route("/reports/{id}", query(true))
}

/// Returns the share of the other routes' requests that succeed within a second, over 30 seconds.
async fn others_served(app: &Router, report_timeout: Duration) -> f64 {
    let mut others = JoinSet::new();
    for number in 0..1500 {
        let report = send(app, "GET", &format!("/reports/{number}"));
        tokio::spawn(async move {
            sleep(report_timeout).await;
            report.abort();
        });
        for route in ["orders", "users"] {
            others.spawn(timeout(SECOND, send(app, "GET", &format!("/{route}/{number}"))));
        }
        sleep(STEP).await;
    }
    let answers = others.join_all().await.into_iter().flatten().flatten();
    answers.filter(|answer| answer.status() == 200).count() as f64 / 3000.0
}

fn fenced(layer: &BulkheadLayer) -> Vec<String> {
    let routes = layer.monitor().routes().into_iter();
    routes.filter(|(_, stats)| stats.fenced).map(|(name, _)| name.to_string()).collect()
}

#[tokio::test(start_paused = true)]
async fn without_the_layer_the_hang_takes_every_connection() {
    assert!(others_served(&app(), 60 * SECOND).await < 0.2);
}

#[tokio::test(start_paused = true)]
async fn the_hung_route_is_fenced_and_comes_back_with_no_thread_to_tick() {
    let layer = bulkhead(CONNECTIONS);
    let app = app().layer(layer.clone());
    assert_eq!(others_served(&app, 60 * SECOND).await, 1.0);
    assert_eq!(fenced(&layer), ["GET /reports/{id}"]);

    sleep(6 * SECOND).await;
    for _ in 0..4 {
        assert_eq!(fetch(&app, "/reports/1").await.status(), 200);
        sleep(SECOND).await;
    }
    assert_eq!(layer.stats().fenced, 0);
}

#[tokio::test(start_paused = true)]
async fn clients_that_give_up_do_not_let_the_route_take_more_connections() {
    for patience in [SECOND / 10, SECOND / 3, SECOND, 3 * SECOND] {
        let app = app().layer(bulkhead(CONNECTIONS));
        assert_eq!(others_served(&app, patience).await, 1.0, "clients wait {patience:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn nor_do_they_if_the_route_hangs_before_it_has_ever_answered() {
    for patience in [SECOND / 10, SECOND, 3 * SECOND] {
        let app = app().layer(bulkhead(CONNECTIONS));
        sleep(6 * SECOND).await;
        assert_eq!(others_served(&app, patience).await, 1.0, "clients wait {patience:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_leaves_a_healthy_route_does_not_delay_the_next() {
    let app = app().layer(bulkhead(CONNECTIONS));
    fetch(&app, "/orders/1").await;
    for _ in 0..20 {
        let leaving = send(&app, "GET", "/orders/1");
        sleep(Duration::from_millis(5)).await;
        leaving.abort();
        sleep(10 * SECOND).await;
        let leaving = send(&app, "GET", "/orders/1");
        sleep(Duration::from_millis(5)).await;
        leaving.abort();
        assert!(timeout(STEP, fetch(&app, "/orders/1")).await.is_ok());
    }
}
