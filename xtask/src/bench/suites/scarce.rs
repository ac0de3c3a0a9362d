//! `/hello` while a neighbour wants every core, as on a crowded host.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use anyhow::Result;

use super::http;
use crate::bench::lab::Lab;
use crate::bench::load::Load;
use crate::bench::peers::Peer::{Baseline, Cofferdam, Jetty, Tomcat};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::Targets;

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let peers = lab.chosen(&[Cofferdam, Baseline, Tomcat, Jetty]);
    let servers = peers.into_iter().map(|peer| lab.server(peer)).collect::<Result<Vec<_>>>()?;
    let mut targets = Targets::new();
    for connections in [1, 8, 64] {
        let load = Load { connections, ..Load::HELLO };
        let results = beside_busy_threads(|| lab.compare(&servers, load, lab.options.rounds))?;
        http::print(&format!("{load}, beside a busy thread on each core"), &results);
        if let Some(ratio) = http::rate_ratio(&results, &[Tomcat, Jetty]) {
            let what = format!("{load}: rate, against the better of Tomcat and Jetty");
            targets.check(&what, ratio, AtLeast(1.0), "×");
        }
    }
    targets.print();
    Ok(())
}

fn beside_busy_threads<T>(measure: impl FnOnce() -> Result<T>) -> Result<T> {
    let (cores, done) = (thread::available_parallelism()?, AtomicBool::new(false));
    thread::scope(|scope| {
        // The threads end when the measurement does, even if it panics.
        let _stop = Stop(&done);
        for _ in 0..cores.get() {
            scope.spawn(|| while !std::hint::black_box(&done).load(Relaxed) {});
        }
        measure()
    })
}

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
