//! The time a task takes on each Rust pool, named `BODY/WORKERS/PRODUCERS/PEER`.

use std::cell::LazyCell;

use cofferdam_benches::{Body, Peer, Visitor, time_tasks, visit_peers};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};

const SHAPES: [(Body, usize, u64); 8] = [
    (Body::Capturing, 2, 1),
    (Body::Capturing, 2, 4),
    (Body::Capturing, 64, 1),
    (Body::Capturing, 64, 4),
    (Body::Joined, 2, 1),
    (Body::Joined, 64, 4),
    (Body::Large, 2, 1),
    (Body::Sleeping, 64, 1),
];

/// Criterion sizes its samples from a warm-up that starts at one iteration. With one task an
/// iteration, that would mostly time the start of the producers.
const TASKS_PER_ITERATION: u64 = 256;

struct Shape<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    body: Body,
    workers: usize,
    producers: u64,
}

impl Visitor for Shape<'_> {
    fn visit<P: Peer>(&mut self) {
        let Self { body, workers, producers, .. } = *self;
        let pool = LazyCell::new(|| P::start(workers));
        self.group.bench_function(P::NAME, |bencher| {
            bencher.iter_custom(|n| time_tasks(&*pool, body, producers, n * TASKS_PER_ITERATION));
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (body, workers, producers) in SHAPES {
        let mut group = criterion.benchmark_group(format!("{body:?}/{workers}/{producers}"));
        group.sampling_mode(SamplingMode::Flat);
        group.throughput(Throughput::Elements(TASKS_PER_ITERATION));
        visit_peers(&mut Shape { group, body, workers, producers });
    }
}
