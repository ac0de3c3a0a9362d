//! `client.md`.
#![expect(dead_code, unused_variables)]

use std::time::Duration;

use cofferdam::client::{Body, Client, Outcome};
use cofferdam::http::Request;

use crate::Done;

type Receipt = serde_json::Value;

async fn a_call_completes_in_three_ways(request: Request<Body>, another: Request<Body>) -> Done {
    let client = Client::builder().max_connections_per_route(20).build()?;

    let response = client.get("http://127.0.0.1:8080/demo/hello").wait()?; // blocking
    let response = client.send(request).await?; // in any runtime
    let handle = client.send_with(another, |outcome| match outcome {
        // exactly one of three
        Outcome::Completed(response) => println!("{}", response.status()),
        Outcome::Failed(error) => println!("{error}"),
        Outcome::Cancelled => println!("cancelled"),
    });
    Ok(())
}

fn a_request_is_built(client: &Client, key: &str, order: u64) -> Done {
    let response = client
        .post("http://127.0.0.1:8080/orders")
        .query("notify", true)
        .header("idempotency-key", key)
        .json(&order)
        .timeout(Duration::from_secs(20))
        .send()
        .wait()?;
    let receipt: Receipt = response.into_body().json_blocking()?; // or `.json().await?`
    Ok(())
}
