//! What one route keeps of its rate while another is stuck.

use anyhow::Result;

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Crowd, Load, Manner, Run, STUCK_REQUESTS};
use crate::bench::peers::Peer::{Cofferdam, Jetty, Tomcat};
use crate::bench::peers::{Domain, Server};
use crate::bench::report::Bound::{AtLeast, AtMost};
use crate::bench::report::{Table, Targets, count};
use crate::bench::stats::Samples;

struct Round {
    quiet: Run,
    stuck: Run,
    held: usize,
}

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let servers = lab.servers(&[Cofferdam, Jetty, Tomcat], &Domain::with_bulkhead())?;
    let results = interleave("bulkhead", lab.options.rounds, &servers, |server| {
        round(server, lab.options.seconds)
    })?;

    let mut table = Table::new([
        "Server",
        "Quiet rate",
        "Rate while stuck",
        "Kept, %",
        "Errors",
        "Stuck requests read and held",
    ]);
    let mut targets = Targets::new();
    for (server, rounds) in servers.iter().zip(results) {
        let quiet = Samples::of(&rounds, |round| round.quiet.rate);
        let stuck = Samples::of(&rounds, |round| round.stuck.rate);
        let kept = Samples::of(&rounds, |round| 100.0 * round.stuck.rate / round.quiet.rate);
        let errors: u32 = rounds.iter().map(|round| round.stuck.errors).sum();
        let held = rounds.iter().map(|round| round.held).min().unwrap_or_default();
        table.row([
            server.peer.to_string(),
            quiet.to_string(),
            stuck.to_string(),
            kept.to_string(),
            count(errors),
            held.to_string(),
        ]);
        if server.peer == Cofferdam {
            targets.check(
                "Share of its quiet rate that `/hello` keeps",
                kept.median(),
                AtLeast(90.0),
                "%",
            );
            targets.check("Errors on `/hello`", errors.into(), AtMost(0.0), "");
            targets.check(
                "Stuck requests held throughout",
                held as f64,
                AtLeast(STUCK_REQUESTS as f64),
                "",
            );
        }
    }
    table.print(&format!("`/hello` while {STUCK_REQUESTS} requests are stuck on another route"));
    targets.print();
    Ok(())
}

fn round(server: &Server, seconds: u64) -> Result<Round> {
    let quiet = Load::HELLO.run(server, seconds)?;
    let crowd = Crowd::gather(server, &server.stuck_path(), Manner::Wait)?;
    let stuck = Load::HELLO.run(server, seconds)?;
    let held = crowd.leave()?;
    server.release()?;
    Ok(Round { quiet, stuck, held })
}
