//! Open-loop load: each request is sent at its own time, whatever became of the earlier ones.

use std::iter;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Fleet, Outcome};

/// A generator that is late catches up in steps, so that it goes on reading answers.
const MOST_AT_ONCE: usize = 32;
const LONGEST_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Arrival {
    /// From the start of the schedule.
    pub(crate) at: Duration,
    pub(crate) method: &'static str,
    pub(crate) target: String,
}

/// For each arrival that succeeded, the time from when it was due until its answer was whole.
pub(crate) type Answered = Vec<Option<Duration>>;

/// How long the clients of a schedule wait.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// For each answer, before they close the connection.
    pub(crate) each: Duration,
    /// For all that is still unanswered after the last arrival.
    pub(crate) at_end: Duration,
}

/// Sends the `arrivals`, which are in order.
pub(crate) fn play(
    address: SocketAddr,
    arrivals: &[Arrival],
    start: Instant,
    patience: Patience,
) -> Result<Answered> {
    let (mut fleet, mut answered) = (Fleet::new(address, "/")?, vec![None; arrivals.len()]);
    let end = start + arrivals.last().map_or(Duration::ZERO, |last| last.at) + patience.at_end;
    let (mut waiting, mut swept) = (arrivals.iter().peekable(), start);
    while waiting.peek().is_some() || (fleet.in_flight() > 0 && Instant::now() < end) {
        let due = iter::from_fn(|| waiting.next_if(|next| start + next.at <= Instant::now()));
        for arrival in due.take(MOST_AT_ONCE) {
            fleet.send_as(arrival.method, &arrival.target, start + arrival.at)?;
        }
        let next = waiting.peek().map_or(end, |next| start + next.at);
        let timeout = next.saturating_duration_since(Instant::now()).min(LONGEST_POLL);
        fleet.receive(timeout, |outcome| {
            if let Outcome::Succeeded { number, after } = outcome {
                answered[number] = Some(after);
            }
        })?;
        if swept.elapsed() > LONGEST_POLL {
            fleet.give_up(patience.each);
            swept = Instant::now();
        }
    }
    Ok(answered)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    #[test]
    fn latency_counts_from_when_a_request_was_due_and_a_refusal_has_none() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for mut stream in listener.incoming().take(2).flatten() {
                let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
                let status = &line["GET /".len()..][..3];
                let fields = "Content-Length: 0\r\nConnection: close";
                stream
                    .write_all(format!("HTTP/1.1 {status} X\r\n{fields}\r\n\r\n").as_bytes())
                    .unwrap();
            }
        });
        let arrivals = ["/503", "/200"].map(|target| Arrival {
            at: Duration::ZERO,
            method: "GET",
            target: target.into(),
        });
        let patience = Patience { each: Duration::from_secs(30), at_end: Duration::from_secs(30) };
        let late = Duration::from_millis(500);
        let answered = play(address, &arrivals, Instant::now() - late, patience).unwrap();
        assert_eq!(answered[0], None);
        assert!(answered[1].unwrap() >= late);
    }
}
