//! Places, the queue and refusals, one request at a time.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, Response};
use axum::routing::{any, get};
use cofferdam_pool::admission::Refusal;
use cofferdam_pool::layer::BulkheadLayer;
use tokio::time::{Instant, sleep};
use tower::{Service, ServiceBuilder, ServiceExt};

use super::{bulkhead, fetch, hang, send, settle, text};

fn app(layer: &BulkheadLayer) -> Router {
    Router::new()
        .route("/hang", get(hang))
        .route("/hello", get(async || "Hello"))
        .route("/any", any(async || "any"))
        .route("/panic", get(async || -> () { panic!("a handler's bug") }))
        .layer(layer.clone())
}

#[tokio::test(start_paused = true)]
async fn all_routes_share_the_places_and_a_refusal_is_a_503() {
    let app = app(&bulkhead(1).queue(0));
    let _hung = send(&app, "GET", "/hang");
    settle().await;
    let refused = fetch(&app, "/hello").await;
    assert_eq!(refused.status(), 503);
    assert_eq!(refused.headers()["retry-after"], "1");
    assert_eq!(refused.headers()["content-length"], "17");
    assert_eq!(refused.extensions().get(), Some(&Refusal::Full));
    assert_eq!(text(refused).await, "the queue is full");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_request_frees_its_place_or_its_turn() {
    let layer = bulkhead(1);
    let app = app(&layer);
    let [running, queued, next] = ["/hang", "/hang", "/hello"].map(|it| send(&app, "GET", it));
    settle().await;
    assert_eq!((layer.stats().running, layer.stats().queued), (1, 2));
    queued.abort();
    settle().await;
    assert_eq!(layer.stats().queued, 1);
    running.abort();
    assert_eq!(text(next.await.unwrap()).await, "Hello");
    assert_eq!((layer.stats().running, layer.stats().queued), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_on_time_with_no_other_traffic() {
    let app = app(&bulkhead(1).max_wait(Duration::from_millis(2100)));
    let _hung = send(&app, "GET", "/hang");
    settle().await;
    let start = Instant::now();
    let refused = fetch(&app, "/hello").await;
    assert_eq!(refused.extensions().get(), Some(&Refusal::WaitedTooLong));
    assert_eq!(start.elapsed(), Duration::from_millis(2100));
}

#[tokio::test(start_paused = true)]
async fn an_exempt_request_needs_no_place() {
    let app = app(&bulkhead(1).queue(0).exempt(|head| head.uri.path() == "/hello"));
    let _hung = send(&app, "GET", "/hang");
    settle().await;
    assert_eq!(fetch(&app, "/hello").await.status(), 200);
    assert_eq!(fetch(&app, "/any").await.status(), 503);
}

#[tokio::test(start_paused = true)]
async fn a_panic_frees_the_place_and_is_counted() {
    let layer = bulkhead(1).queue(0);
    let (app, monitor) = (app(&layer), layer.monitor());
    assert!(send(&app, "GET", "/panic").await.unwrap_err().is_panic());
    assert_eq!(fetch(&app, "/hello").await.status(), 200);
    let totals = monitor.totals();
    assert_eq!((totals.losses.panicked, totals.answers), (1, [0, 1, 0, 0, 1]));
}

#[tokio::test(start_paused = true)]
async fn made_up_paths_and_methods_leave_no_routes_behind() {
    let layer = BulkheadLayer::new(4, |head| Some(head.uri.path().into()));
    let app = app(&layer);
    for number in 0..100 {
        assert_eq!(fetch(&app, &format!("/junk/{number}")).await.status(), 404);
        assert_eq!(send(&app, &format!("M{number}"), "/any").await.unwrap().status(), 200);
    }
    let names = Vec::from_iter(layer.monitor().routes().into_iter().map(|(name, _)| name));
    assert_eq!(names, ["OTHER /any".into()]);
}

#[tokio::test(start_paused = true)]
async fn routes_and_their_names_are_bounded() {
    let layer = BulkheadLayer::new(4, |head| Some(head.uri.path().into()));
    let app = Router::new().fallback(async || "found").layer(layer.clone());
    let padding = "x".repeat(300);
    for number in 0..30_000 {
        assert_eq!(fetch(&app, &format!("/{number}/{padding}")).await.status(), 200);
    }
    let routes = layer.monitor().routes();
    assert!((20_000..=28_672).contains(&routes.len()), "{}", routes.len());
    assert!(routes.iter().all(|(name, _)| name.len() == "GET ".len() + 200));
}

/// tower's `ConcurrencyLimit` panics if it is called without having been found ready.
#[tokio::test(start_paused = true)]
async fn the_inner_service_is_called_only_when_ready_and_waiters_reserve_nothing_in_it() {
    let slow = async |_: Request<Body>| {
        sleep(Duration::from_millis(100)).await;
        Ok::<_, Infallible>(Response::new(Body::empty()))
    };
    let layer = BulkheadLayer::new(8, |head| Some(head.uri.path().into()));
    let mut service = ServiceBuilder::new().layer(layer).concurrency_limit(1).service_fn(slow);
    let mut calls = Vec::new();
    for _ in 0..12 {
        calls.push(tokio::spawn(service.ready().await.unwrap().call(Request::default())));
    }
    let start = Instant::now();
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap().status(), 200);
    }
    assert_eq!(start.elapsed(), Duration::from_millis(1200));
}
