//! What the proxy does for a Tomcat with one stuck URI.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Crowd, Load, Manner, Run, Runs, STUCK_REQUESTS};
use crate::bench::peers::Peer::{Cofferdam, Tomcat};
use crate::bench::peers::{Domain, STUCK_WORKERS, Server};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::{Table, Targets, count};
use crate::bench::stats::Samples;

const RESPONSE_TIMEOUT_MS: u64 = 500;
const PATIENCE: Duration = Duration::from_secs(1);
const PHASES: [&str; 4] =
    ["Quiet", "Stuck", "After ten response timeouts", "Clients give up after 1 s and retry"];

struct Incident {
    /// One for each of the `PHASES`.
    runs: [Run; 4],
    /// The fewest stuck requests that the server held at the end of a crowd's stay.
    held: usize,
}

pub(crate) fn run(lab: &Lab) -> Result<()> {
    if lab.chosen(&[Cofferdam, Tomcat]).is_empty() {
        return Ok(());
    }
    let tomcat = lab.server(Tomcat)?;
    let domain =
        Domain { proxy: Some((tomcat.address, RESPONSE_TIMEOUT_MS)), ..Domain::with_bulkhead() };
    let fronts = lab.servers(&[Cofferdam, Tomcat], &domain)?;
    let results = interleave("a stuck Tomcat", lab.options.rounds, &fronts, |front| {
        incident(front, &tomcat, lab.options.seconds)
    })?;

    let mut table =
        Table::new(["Clients talk to", "Phase", "Requests a second", "Kept, %", "Errors"]);
    let mut targets = Targets::new();
    for (front, rounds) in fronts.iter().zip(results) {
        for (phase, name) in PHASES.into_iter().enumerate() {
            let runs: Runs = rounds.iter().map(|round| round.runs[phase]).collect();
            let kept =
                Samples::of(&rounds, |round| 100.0 * round.runs[phase].rate / round.runs[0].rate);
            table.row([
                front.peer.name(),
                name,
                &runs.rate.to_string(),
                &kept.to_string(),
                &count(runs.errors),
            ]);
            if front.peer == Cofferdam && phase > 0 {
                targets.check(
                    &format!("{name}: share of the quiet rate"),
                    kept.median(),
                    AtLeast(90.0),
                    "%",
                );
            }
        }
        if front.peer == Cofferdam {
            let held = Samples::of(&rounds, |round| round.held as f64).quantile(0.0);
            // Those that have just timed out are between two tries.
            let least = STUCK_REQUESTS as f64 - f64::from(STUCK_WORKERS);
            targets.check("Stuck requests held", held, AtLeast(least), "");
        }
    }
    table.print(&format!(
        "Tomcat's `/hello` while {STUCK_REQUESTS} requests are stuck on another URI"
    ));
    targets.print();
    Ok(())
}

fn incident(front: &Server, tomcat: &Server, seconds: u64) -> Result<Incident> {
    let (path, hello) = (tomcat.stuck_path(), || Load::HELLO.run(front, seconds));
    let quiet = hello()?;

    let crowd = Crowd::gather(front, &path, Manner::Retry)?;
    let stuck = hello()?;
    thread::sleep(Duration::from_millis((10 * RESPONSE_TIMEOUT_MS).saturating_sub(seconds * 1000)));
    let timed_out = hello()?;
    let held = crowd.leave()?;

    let crowd = Crowd::gather(front, &path, Manner::GiveUpAfter(PATIENCE))?;
    thread::sleep(PATIENCE);
    let retried = hello()?;
    let held = crowd.leave()?.min(held);

    tomcat.release()?;
    Ok(Incident { runs: [quiet, stuck, timed_out, retried], held })
}
