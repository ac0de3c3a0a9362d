//! How many requests a second one pool's admission can take in and let go, by number of threads.
//!
//! It is the one lock that selectors share, so no server can answer more from one pool.

use std::thread;
use std::time::{Duration, Instant};

use cofferdam_pool::admission::{Admission, Ending, Entry, LabelKind, Labels, Settings};

const RUN: Duration = Duration::from_secs(1);
/// A selector reads the clock once for about this many requests.
const BATCH: u64 = 16;

/// Requests of a thousand clients on fifty routes.
fn labels(number: u64) -> Labels {
    let (route, client) = (number % 50, number % 1000);
    Labels::new(route)
        .with(LabelKind::Client, client)
        .with(LabelKind::Url, number)
        .with(LabelKind::Prefix, route / 10)
        .with(LabelKind::Agent, client % 20)
        .with(LabelKind::Host, 1)
        .with(LabelKind::Network, client / 50)
}

/// Returns how many requests it has served.
fn serve(admission: &Admission, first: u64, end: Instant) -> u64 {
    let mut number = first;
    while let now = Instant::now()
        && now < end
    {
        for _ in 0..BATCH {
            if let Ok(Entry::Admitted(place)) = admission.enter(labels(number), now) {
                place.finish(Ending::Answered, now);
                number += 1;
            }
        }
    }
    number - first
}

fn main() {
    println!("| Threads | Without fences | With fences |\n|--:|--:|--:|");
    for threads in [1, 2, 4, 8] {
        let [plain, fenced] = [false, true].map(|has_fences| {
            let admission = &Admission::new(Settings::new(256).auto_fence(has_fences));
            let end = Instant::now() + RUN;
            thread::scope(|scope| {
                let start = |index: u64| scope.spawn(move || serve(admission, index << 40, end));
                let running: Vec<_> = (0..threads).map(start).collect();
                running.into_iter().map(|it| it.join().expect("it does not panic")).sum::<u64>()
            })
        });
        println!("| {threads} | {plain} | {fenced} |");
    }
}
