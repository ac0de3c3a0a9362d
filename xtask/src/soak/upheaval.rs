//! What happens to the engine while it serves: reloads, and an upstream that dies and returns.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rustix::process::Signal;

use super::case::Reply;
use super::ledger::Ledger;
use super::raw;
use super::rig::Rig;
use super::wire::Wire;

const APPLIED: &str = ": reloaded";
const REFUSED: &str = "the reload was refused";

/// Goes through every kind at least once.
pub(super) fn run(
    rig: &Rig,
    ledger: &Ledger,
    mut rng: Rng,
    goes_on: impl Fn() -> bool,
) -> Result<()> {
    loop {
        let mut pause = || Duration::from_millis(rng.u64(50..500));
        for _ in 0..3 {
            rig.site.write_edition(rig.edition.fetch_add(1, Relaxed) + 1)?;
            ledger.record("reload", "applied", Wire::Http1, reload(rig, APPLIED));
            thread::sleep(pause());
        }
        rig.site.spoil()?;
        ledger.record("reload of a bad file", "refused", Wire::Http1, reload(rig, REFUSED));
        bounce_upstream(rig, ledger, pause())?;
        if !goes_on() {
            return Ok(());
        }
    }
}

/// Either way, the last good edition must serve after it.
fn reload(rig: &Rig, expected: &str) -> Result<()> {
    rig.engine.signal(Signal::HUP)?;
    let logged = rig.engine.await_log(&[APPLIED, REFUSED])?;
    ensure!(logged == expected, "the log says {logged:?}");
    let stream = raw::ask(rig.front(Wire::Http1), "/edition/which")?;
    let reply = Reply { status: raw::status(&stream)?, body: raw::rest(stream)? };
    reply.ensure_says(200, &format!("/e{}\"", rig.edition.load(Relaxed)))
}

/// Kills the upstream under two requests, and starts it again after `downtime`.
pub(super) fn bounce_upstream(rig: &Rig, ledger: &Ledger, downtime: Duration) -> Result<()> {
    let address = rig.front(Wire::Http1);
    let waiting = raw::ask(address, "/proxied/sleep?ms=600000")?;
    let streaming = raw::open_stream(address, "/proxied/stream?n=1000000&ms=20");
    drop(rig.upstream.write().unwrap().take());
    ledger.record("upstream dies first", "502", Wire::Http1, raw::ensure_status(&waiting, 502));
    let aborted = streaming.and_then(raw::breaks_off);
    ledger.record("upstream dies midway", "aborted", Wire::Http1, aborted);
    thread::sleep(downtime);
    let mut upstream = rig.upstream.write().unwrap();
    *upstream = Some(rig.start_upstream()?);
    Ok(())
}
