//! reqwest in a closed loop. Arguments: URL, requests in flight, seconds.
//! Prints successes, failures and seconds.

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use reqwest::{Client, Url};
use tokio::task::JoinSet;

#[tokio::main]
async fn main() -> Result<()> {
    let [_, url, in_flight, seconds] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: reqwest-peer URL IN_FLIGHT SECONDS");
    };
    let (client, url) = (Client::builder().no_proxy().build()?, Url::parse(url)?);
    let start = Instant::now();
    let end = start + Duration::from_secs(seconds.parse()?);
    let loops: JoinSet<_> =
        (0..in_flight.parse::<u32>()?).map(|_| repeat(client.clone(), url.clone(), end)).collect();
    let (successes, failures) =
        loops.join_all().await.iter().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    println!("{successes} {failures} {}", start.elapsed().as_secs_f64());
    Ok(())
}

async fn repeat(client: Client, url: Url, end: Instant) -> (u64, u64) {
    let (mut successes, mut failures) = (0, 0);
    while Instant::now() < end {
        match fetch(&client, url.clone()).await {
            Ok(()) => successes += 1,
            Err(_) => failures += 1,
        }
    }
    (successes, failures)
}

async fn fetch(client: &Client, url: Url) -> reqwest::Result<()> {
    client.get(url).send().await?.error_for_status()?.bytes().await.map(drop)
}
