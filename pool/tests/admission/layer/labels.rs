//! Requests hang for one object or one client, on routes that others go on using.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Request};
use axum::routing::get;
use cofferdam_pool::layer::BulkheadLayer;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use super::{bulkhead, hang};

const STEP: Duration = Duration::from_millis(20);

type Builder = axum::http::request::Builder;

/// The culprits hang after 10 s. Returns what is fenced, once every bystander has been served.
async fn fenced(
    layer: BulkheadLayer,
    bystander: impl Fn(u32) -> Builder,
    culprit: impl Fn(u32) -> Builder,
) -> Vec<String> {
    let handler = get(async |headers: HeaderMap| match headers.contains_key("x-hang") {
        true => hang().await,
        false => sleep(STEP / 2).await,
    });
    let routes = Router::new().route("/orders/{id}", handler.clone()).route("/users/{id}", handler);
    let app = routes.layer(layer.clone());
    let call = |request: Builder| app.clone().oneshot(request.body(Body::empty()).unwrap());
    for number in 0..1000 {
        let header = if number < 350 { "x-well" } else { "x-hang" };
        tokio::spawn(call(culprit(number).header(header, "")));
        sleep(STEP).await;
        let answer = timeout(50 * STEP, call(bystander(number))).await;
        assert_eq!(answer.unwrap().unwrap().status(), 200, "bystander {number}");
    }
    let blamed = layer.monitor().blamed().into_iter();
    blamed.filter(|(_, blame)| blame.fenced).map(|(words, _)| words.to_string()).collect()
}

#[tokio::test(start_paused = true)]
async fn one_object_is_fenced_and_the_rest_of_its_route_is_served() {
    let order = |id| Request::get(format!("/orders/{id}"));
    assert_eq!(fenced(bulkhead(8), |id| order(100 + id), |_| order(7)).await, ["GET /orders/7"]);
}

#[tokio::test(start_paused = true)]
async fn one_address_is_fenced_on_every_route() {
    let page = |address: &str, number: u32| {
        let route = ["orders", "users"][number as usize % 2];
        Request::get(format!("/{route}/{number}")).header("x-peer", address)
    };
    let layer =
        bulkhead(8).client_address(|head| head.headers["x-peer"].to_str().ok()?.parse().ok());
    let fenced = fenced(layer, |it| page("192.0.2.1", it), |it| page("10.0.0.7", 5000 + it)).await;
    assert_eq!(fenced, ["client 10.0.0.7"]);
}
