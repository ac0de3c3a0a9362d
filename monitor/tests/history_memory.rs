//! The journal's memory. It is the only test in its program, so that the process's size is its own.
#![cfg(target_os = "linux")]

use std::fs;
use std::time::Duration;

use cofferdam_monitor::journal::{Journal, Reading};

fn resident_kilobytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn over_an_hour_of_a_thousand_pools_takes_under_50_megabytes() {
    let pools: Vec<_> = (0..1000).map(|index| format!("context/app/group-{index}")).collect();
    let reading = Reading { places: 8, answered: 50, refused: 1, ..Reading::default() };
    let before = resident_kilobytes();
    let mut journal = Journal::default();
    // Each reading adds a point at both resolutions, so both fill.
    for now in (0..4000).step_by(10).map(Duration::from_secs) {
        for pool in &pools {
            journal.record(now, pool, &reading);
        }
        journal.finish_round(now);
    }
    let taken = resident_kilobytes() - before;
    println!("the journal takes {taken} kB");
    let history = journal.history(&pools[999]).unwrap();
    assert_eq!((history.last_hour().len(), history.last_minutes().len()), (361, 120));
    assert!(taken < 50_000, "{taken} kB");
}
