//! Open-loop load: each request is sent at its own time, whatever became of the earlier ones.

use std::iter;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Fleet, Outcome};

/// A generator that is late catches up in steps, so that it goes on reading answers.
const MOST_AT_ONCE: usize = 32;
const LONGEST_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Arrival {
    /// From the start of the schedule.
    pub(crate) at: Duration,
    /// The address that it comes from, in 127.0.0.0/8.
    pub(crate) client: Ipv4Addr,
    pub(crate) method: &'static str,
    pub(crate) target: String,
    /// Whole header lines.
    pub(crate) fields: String,
    pub(crate) json: String,
}

impl Arrival {
    /// A `GET` with nothing else.
    pub(crate) fn new(at: Duration, target: String) -> Self {
        let (client, fields, json) = (Ipv4Addr::LOCALHOST, String::new(), String::new());
        Self { at, client, method: "GET", target, fields, json }
    }

    fn request(&self, host: SocketAddr) -> String {
        let Self { method, target, fields, json, .. } = self;
        let content = match *method {
            "GET" => String::new(),
            _ => format!("Content-Type: application/json\r\nContent-Length: {}\r\n", json.len()),
        };
        format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n{fields}{content}\r\n{json}")
    }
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
            let request = arrival.request(address).into();
            fleet.send_from(Some(arrival.client), request, start + arrival.at)?;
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
        let arrivals = ["/503", "/200"].map(|target| Arrival::new(Duration::ZERO, target.into()));
        let patience = Patience { each: Duration::from_secs(30), at_end: Duration::from_secs(30) };
        let late = Duration::from_millis(500);
        let answered = play(address, &arrivals, Instant::now() - late, patience).unwrap();
        assert_eq!(answered[0], None);
        assert!(answered[1].unwrap() >= late);
    }

    #[test]
    fn each_client_connects_from_its_own_address() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let clients = [Ipv4Addr::new(127, 1, 0, 1), Ipv4Addr::new(127, 2, 0, 1)];
        let arrivals =
            clients.map(|client| Arrival { client, ..Arrival::new(Duration::ZERO, "/".into()) });
        let patience = Patience { each: Duration::ZERO, at_end: Duration::ZERO };
        play(listener.local_addr().unwrap(), &arrivals, Instant::now(), patience).unwrap();
        assert_eq!([(); 2].map(|()| listener.accept().unwrap().1.ip()), clients);
    }
}
