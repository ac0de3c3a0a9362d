//! Times cofferdam's router. Arguments: service-group URIs, how many of them are requested.
//! Prints the milliseconds to build the table and the nanoseconds to route a request.

use std::env;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cofferdam_router::{CanonicalPath, Connection, Context, Router, Step, canonical_host};

const REQUESTS: usize = 10_000;

fn main() -> Result<()> {
    let [_, uris, requested] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: routing URIS REQUESTED");
    };
    let (uris, requested): (usize, usize) = (uris.parse()?, requested.parse()?);
    let context = Context::new("/demo", ()).group((0..uris).map(uri), ()).handler(["/"], ());
    let start = Instant::now();
    let router = Router::builder().context(context).build()?;
    let build = start.elapsed();

    // Stepping by a prime visits the URIs in no cache-friendly order.
    let path = |request| format!("/demo{}/item", uri(request * 7919 % requested));
    let paths: Vec<_> = (0..REQUESTS).map(path).collect();
    let (start, mut routed) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(300) {
        for path in &paths {
            let host = canonical_host(black_box("localhost:8080"))?;
            let canonical = CanonicalPath::parse(path)?;
            let route = black_box(router.route(Connection::new(&()), &host, &canonical));
            ensure!(
                route.is_some_and(|route| route.step() == Step::ServiceGroup),
                "{path} missed its group"
            );
        }
        routed += REQUESTS;
    }
    println!(
        "{} {}",
        build.as_secs_f64() * 1e3,
        start.elapsed().as_secs_f64() * 1e9 / routed as f64
    );
    Ok(())
}

/// All are of one length, so that only the size of the table varies.
fn uri(index: usize) -> String {
    format!("/area{:02}/service{:03}", index % 100, index / 100)
}
