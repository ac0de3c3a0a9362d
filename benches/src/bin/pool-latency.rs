//! What criterion cannot report: percentiles of latency, and the CPU of an idle pool.
//!
//! `pool-latency MILLISECONDS [PEER...]` prints lines of `MEASURE/WORKERS/PEER MICROSECONDS`.

use std::error::Error;
use std::time::Duration;
use std::{env, thread};

use cofferdam_benches::{Body, Peer, Visitor, round_trips, time_tasks, visit_peers};
use rustix::time::{ClockId, clock_gettime};

struct Latency {
    span: Duration,
    only: Vec<String>,
}

impl Visitor for Latency {
    fn visit<P: Peer>(&mut self) {
        if !self.only.is_empty() && !self.only.iter().any(|name| name == P::NAME) {
            return;
        }
        for workers in [2, 64] {
            let pool = P::start(workers);
            round_trips(&pool, self.span / 4);
            let times = round_trips(&pool, self.span);
            for percent in [50, 99] {
                let micros = times[times.len() * percent / 100].as_secs_f64() * 1e6;
                println!("p{percent}/{workers}/{} {micros}", P::NAME);
            }
        }
    }
}

/// The CPU time of every thread but this one.
fn others_cpu() -> f64 {
    let micros = |clock| {
        let time = clock_gettime(clock);
        time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
    };
    // The first reading is slow, and the second would count its cost as another thread's.
    micros(ClockId::ThreadCPUTime);
    micros(ClockId::ProcessCPUTime) - micros(ClockId::ThreadCPUTime)
}

fn print_idle_cpu() {
    let pool = cofferdam_pool::Pool::start(64);
    time_tasks(&pool, Body::Sleeping, 1, 640);
    thread::sleep(Duration::from_millis(100));
    let before = others_cpu();
    thread::sleep(Duration::from_secs(1));
    println!("idle/64/cofferdam {}", (others_cpu() - before).max(0.0));
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let millis = args.next().and_then(|millis| millis.parse().ok());
    let span = Duration::from_millis(millis.ok_or("usage: pool-latency MILLISECONDS [PEER...]")?);
    print_idle_cpu();
    visit_peers(&mut Latency { span, only: args.collect() });
    Ok(())
}
