//! What happens to the engine while it serves: reloads, and an upstream that dies and returns.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rustix::process::Signal;

use super::case::Reply;
use super::outcomes::Outcomes;
use super::raw;
use super::testbed::Testbed;
use super::transport::Transport;

const APPLIED: &str = ": reloaded";
const REFUSED: &str = "the reload was refused";

/// Goes through every kind at least once.
pub(super) fn run(
    testbed: &Testbed,
    outcomes: &Outcomes,
    mut rng: Rng,
    goes_on: impl Fn() -> bool,
) -> Result<()> {
    loop {
        let mut pause = || Duration::from_millis(rng.u64(50..500));
        for _ in 0..3 {
            testbed.site.write_revision(testbed.revision.fetch_add(1, Relaxed) + 1)?;
            outcomes.record("reload", "applied", Transport::Http1, reload(testbed, APPLIED));
            thread::sleep(pause());
        }
        testbed.site.write_invalid_descriptor()?;
        outcomes.record(
            "reload of a bad file",
            "refused",
            Transport::Http1,
            reload(testbed, REFUSED),
        );
        restart_upstream(testbed, outcomes, pause())?;
        if !goes_on() {
            return Ok(());
        }
    }
}

/// Either way, the last good revision must serve after it.
fn reload(testbed: &Testbed, expected: &str) -> Result<()> {
    testbed.engine.signal(Signal::HUP)?;
    let logged = testbed.engine.await_log(&[APPLIED, REFUSED])?;
    ensure!(logged == expected, "the log says {logged:?}");
    let stream = raw::ask(testbed.front(Transport::Http1), "/revision/which")?;
    let reply = Reply { status: raw::status(&stream)?, body: raw::rest(stream)? };
    reply.ensure_says(200, &format!("/e{}\"", testbed.revision.load(Relaxed)))
}

/// Kills the upstream under two requests, and starts it again after `downtime`.
pub(super) fn restart_upstream(
    testbed: &Testbed,
    outcomes: &Outcomes,
    downtime: Duration,
) -> Result<()> {
    let address = testbed.front(Transport::Http1);
    let waiting = raw::ask(address, "/proxied/sleep?ms=600000")?;
    let streaming = raw::open_stream(address, "/proxied/stream?n=1000000&ms=20");
    drop(testbed.upstream.write().unwrap().take());
    outcomes.record(
        "upstream dies first",
        "502",
        Transport::Http1,
        raw::ensure_status(&waiting, 502),
    );
    let aborted = streaming.and_then(raw::breaks_off);
    outcomes.record("upstream dies midway", "aborted", Transport::Http1, aborted);
    thread::sleep(downtime);
    let mut upstream = testbed.upstream.write().unwrap();
    *upstream = Some(testbed.start_upstream()?);
    Ok(())
}
