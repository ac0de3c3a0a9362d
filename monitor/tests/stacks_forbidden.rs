//! A process that may not read itself. It is the only test in its program, as that cannot be undone.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cofferdam_monitor::Stack;
use rustix::process::{DumpableBehavior, Uid, geteuid, set_dumpable_behavior};

#[test]
fn where_the_system_forbids_a_trace_the_report_says_so() {
    if geteuid().is_root() {
        rustix::thread::set_thread_uid(Uid::from_raw(65534)).unwrap();
    }
    set_dumpable_behavior(DumpableBehavior::NotDumpable).unwrap();
    let report = Stack::capture(&[std::process::id()])[0].to_string();
    assert!(report.contains("no stack trace: the system forbids it"), "{report}");
}
