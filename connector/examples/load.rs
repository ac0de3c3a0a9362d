//! Keeps a number of `GET`s in flight, and prints `successes failures seconds`.
//!
//! `cargo run --release -p cofferdam-connector --features client --example load URL IN_FLIGHT SECONDS`

use std::error::Error;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use cofferdam_connector::client::{Client, Outcome};
use cofferdam_connector::{Body, reactor};
use http::{Request, Uri};

/// Calls, each of which starts the next from its callback.
struct Chain {
    client: Client,
    url: Uri,
    end: Instant,
    successes: u64,
    failures: u64,
    done: Sender<(u64, u64)>,
}

impl Chain {
    fn advance(mut self) {
        if reactor::now() >= self.end {
            return self.done.send((self.successes, self.failures)).expect("main waits for this");
        }
        let mut request = Request::new(Body::empty());
        *request.uri_mut() = self.url.clone();
        self.client.clone().send_with(request, move |outcome| {
            match outcome {
                Outcome::Completed(response) if response.status().is_success() => {
                    self.successes += 1
                }
                _ => self.failures += 1,
            }
            self.advance();
        });
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, in_flight, seconds] = &arguments[..] else {
        return Err("usage: load URL IN_FLIGHT SECONDS".into());
    };
    let (url, in_flight): (Uri, usize) = (url.parse()?, in_flight.parse()?);
    let pool = Client::builder().max_connections(in_flight).max_connections_per_route(in_flight);
    let client = pool.whole_bodies(true).build()?;

    let began = Instant::now();
    let end = began + Duration::try_from_secs_f64(seconds.parse()?)?;
    let (done, counts) = mpsc::channel();
    for done in std::iter::repeat_n(done, in_flight) {
        let (client, url) = (client.clone(), url.clone());
        Chain { client, url, end, successes: 0, failures: 0, done }.advance();
    }
    let (successes, failures) = counts.iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    println!("{successes} {failures} {:.3}", began.elapsed().as_secs_f64());
    Ok(())
}
