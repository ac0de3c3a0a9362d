//! Open-loop load: requests arrive on a schedule, whether or not the earlier ones were answered.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Fleet, Load, Outcome};
use crate::bench::peers::Peer::{Cofferdam, Jetty, Tomcat};
use crate::bench::peers::{Domain, Server, WORKERS};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::{Table, Targets};
use crate::bench::stats::Samples;

/// Two connections a worker keep every worker busy, which gives the peak rate.
const SATURATING: Load =
    Load { path: "/demo/sleep?ms=10", connections: 2 * WORKERS, ..Load::HELLO };
/// Requests a second that the workers could serve if a request cost only its 10 ms.
const CAPACITY: f64 = WORKERS as f64 * 100.0;
const OVERLOAD: f64 = 5.0;
/// A server that queues without bound uses these up, and the schedule then skips arrivals.
const MOST_CONNECTIONS: usize = 4000;

/// Rates are requests a second.
struct Round {
    peak: f64,
    sent: f64,
    succeeded: f64,
    p99_ms: f64,
}

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let domain = Domain { max_queue: 4 * WORKERS, ..Domain::default() };
    let servers = lab.servers(&[Cofferdam, Tomcat, Jetty], &domain)?;
    let results = interleave("overload", lab.options.rounds.min(3), &servers, |server| {
        round(server, lab.options.seconds)
    })?;

    let mut table = Table::new([
        "Server",
        "Peak rate",
        "Sent a second",
        "Succeeded a second",
        "Of peak, %",
        "p99 of successes, ms",
    ]);
    let mut targets = Targets::new();
    for (server, rounds) in servers.iter().zip(results) {
        let peak = Samples::of(&rounds, |round| round.peak);
        let sent = Samples::of(&rounds, |round| round.sent);
        let succeeded = Samples::of(&rounds, |round| round.succeeded);
        let share = Samples::of(&rounds, |round| 100.0 * round.succeeded / round.peak);
        let p99_ms = Samples::of(&rounds, |round| round.p99_ms);
        if server.peer == Cofferdam {
            targets.check(
                "Share of the peak rate that succeeds",
                share.median(),
                AtLeast(90.0),
                "%",
            );
            let delivered = 100.0 * sent.median() / (OVERLOAD * CAPACITY);
            targets.check("Share of the schedule that was sent", delivered, AtLeast(95.0), "%");
        }
        let figures = [peak, sent, succeeded, share, p99_ms].map(|samples| samples.to_string());
        table.row([server.peer.to_string()].into_iter().chain(figures));
    }
    table
        .print(&format!("A 10 ms handler under open-loop load at {OVERLOAD}× its pool's capacity"));
    println!(
        "cofferdam queues {} requests and refuses the rest. An arrival is not sent while {MOST_CONNECTIONS} requests are waiting.\n",
        domain.max_queue
    );
    targets.print();
    Ok(())
}

fn round(server: &Server, seconds: u64) -> Result<Round> {
    let peak = SATURATING.run(server, seconds)?.rate;
    let mut fleet = Fleet::new(server.address, SATURATING.path)?;
    // Fill the queue and open the connections before anything is counted.
    offer(&mut fleet, 1.0)?;
    let seconds = seconds as f64;
    let (sent, latencies_ms) = offer(&mut fleet, seconds)?;
    // Let the server finish, so that its backlog does not run into the next server's turn.
    let deadline = Instant::now() + Duration::from_secs(10);
    while fleet.in_flight() > 0 && Instant::now() < deadline {
        fleet.receive(Duration::from_millis(10), drop)?;
    }
    let succeeded = latencies_ms.len() as f64 / seconds;
    let p99_ms = Samples::from_iter(latencies_ms).quantile(0.99);
    Ok(Round { peak, sent: f64::from(sent) / seconds, succeeded, p99_ms })
}

/// Keeps the schedule for `seconds`. Returns the requests sent, and the latency of each success.
fn offer(fleet: &mut Fleet, seconds: f64) -> Result<(u32, Vec<f64>)> {
    let (start, mut arrived, mut sent, mut latencies_ms) = (Instant::now(), 0, 0, Vec::new());
    while start.elapsed().as_secs_f64() < seconds {
        // A late generator catches up in small steps, so that it goes on reading answers.
        let due = ((start.elapsed().as_secs_f64() * OVERLOAD * CAPACITY) as u32).min(arrived + 256);
        for _ in arrived..due {
            if fleet.in_flight() < MOST_CONNECTIONS {
                fleet.send()?;
                sent += 1;
            }
        }
        arrived = due;
        fleet.receive(Duration::from_millis(1), |outcome| {
            if let Outcome::Succeeded { after, .. } = outcome {
                latencies_ms.push(after.as_secs_f64() * 1e3);
            }
        })?;
    }
    Ok((sent, latencies_ms))
}
