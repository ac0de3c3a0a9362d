//! What the admin listener is worth in an incident: how soon it answers, and what its advice restores.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Crowd, Load, Manner, STUCK_REQUESTS};
use crate::bench::peers::{DESCRIPTOR, Domain, Server};
use crate::bench::report::Bound::{AtLeast, Under};
use crate::bench::report::{Table, Targets, figure};
use crate::bench::stats::Samples;

const CALLS: usize = 200;
/// Past the watchdog's limit, so that its replacements are stuck too.
const UNTIL_BLOCKED: Duration = Duration::from_secs(11);
const SLOW: &str = "/demo/slow?ms=500";
/// Long enough for the slow requests of a crowd that has left to end.
const UNTIL_DRAINED: Duration = Duration::from_secs(1);

pub(crate) fn run(lab: &Lab) -> Result<()> {
    if !lab.options.wants("cofferdam") {
        return Ok(());
    }
    let mut targets = Targets::new();
    answer_times(lab, &mut targets)?;
    advice(lab, &mut targets)?;
    targets.print();
    Ok(())
}

fn answer_times(lab: &Lab, targets: &mut Targets) -> Result<()> {
    let server = lab.launcher.cofferdam(&Domain::with_bulkhead())?;
    let _in_each_pool = [
        Crowd::gather(&server, &server.stuck_path(), Manner::Wait)?,
        Crowd::gather(&server, "/demo/sleep?ms=600000", Manner::Wait)?,
    ];
    thread::sleep(UNTIL_BLOCKED);
    let (mut table, mut slowest) = (Table::new(["Route", "Median ms", "Slowest ms"]), 0.0);
    for path in ["/healthz", "/readyz", "/metrics", "/api/threads"] {
        let time = |_| {
            let began = Instant::now();
            server.ask_admin("GET", path).map(|_| began.elapsed().as_secs_f64() * 1e3)
        };
        let times = (0..CALLS).map(time).collect::<Result<Vec<_>>>()?;
        let longest = times.iter().copied().fold(0.0, f64::max);
        let median = Samples::from_iter(times).median();
        table.row([format!("`{path}`"), figure(median), figure(longest)]);
        slowest = longest.max(slowest);
    }
    table.print(&format!("{CALLS} admin calls, with every pool stuck"));
    targets.check("The slowest admin answer", slowest, Under(100.0), " ms");
    Ok(())
}

fn advice(lab: &Lab, targets: &mut Targets) -> Result<()> {
    let server = lab.warmed(lab.launcher.cofferdam(&Domain::default())?)?;
    let rate = || Ok(Load::HELLO.run(&server, lab.options.seconds)?.rate);
    let slow = Crowd::gather(&server, SLOW, Manner::Retry)?;
    let crowded = (0..lab.options.rounds).map(|_| rate()).collect::<Result<Samples>>()?;
    let prefix = take_advice(&server)?;
    slow.leave()?;
    let rounds = interleave("advice", lab.options.rounds, &[false, true], |&with_crowd| {
        thread::sleep(UNTIL_DRAINED);
        let slow = with_crowd.then(|| Crowd::gather(&server, SLOW, Manner::Retry)).transpose()?;
        let rate = rate();
        slow.map(Crowd::leave).transpose()?;
        rate
    })?;
    let [quiet, restored] = [0, 1].map(|subject| Samples::of(&rounds[subject], |rate| *rate));

    let mut table = Table::new(["Quiet", "Crowded", "The advice names", "With its service group"]);
    table.row([
        quiet.to_string(),
        crowded.to_string(),
        format!("`{prefix}`"),
        restored.to_string(),
    ]);
    table.print(&format!(
        "`/hello` rate while {STUCK_REQUESTS} clients repeat `{SLOW}` in its pool"
    ));
    let share = 100.0 * restored.median() / quiet.median();
    targets.check("Share of its quiet rate that the advice restores", share, AtLeast(90.0), "%");
    Ok(())
}

/// Pastes the advised service group into the descriptor, reloads, and returns the prefix.
fn take_advice(server: &Server) -> Result<String> {
    let advice: Value = serde_json::from_str(&server.ask_admin("GET", "/api/advice")?)?;
    let named = |key| {
        let text = advice["advice"][0]["crowding"][key].as_str();
        text.with_context(|| format!("the advice names no prefix: {advice}"))
    };
    let (file, group) = (server.folder().join(DESCRIPTOR), named("service_group")?);
    let pasted = format!("<thread-pool>{group}</thread-pool><handler>");
    fs::write(&file, fs::read_to_string(&file)?.replace("<handler>", &pasted))?;
    server.ask_admin("POST", "/api/reload")?;
    Ok(named("prefix")?.into())
}
