//! Closed-loop load from wrk.

use std::fmt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::bench::peers::Server;
use crate::bench::report::count;
use crate::bench::stats::Samples;
use crate::tools::{output, program, root};

/// Connections that each send their next request as soon as the last is answered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Load {
    pub(crate) path: &'static str,
    pub(crate) connections: u32,
    pub(crate) transport: Transport,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Transport {
    KeepAlive,
    /// The same, with the headers of a browser that is signed in.
    Browser,
    NewConnection,
    Tls,
    NewTlsConnection,
    Http2,
}

impl Load {
    pub(crate) const HELLO: Self =
        Self { path: "/demo/hello", connections: 64, transport: Transport::KeepAlive };
    pub(crate) const SLEEP: Self = Self { path: "/demo/sleep?ms=1", ..Self::HELLO };

    pub(crate) fn run(self, server: &Server, seconds: u64) -> Result<Run> {
        match self.transport {
            Transport::Http2 => super::h2load::run(self, server, seconds),
            _ => self.run_wrk(program("wrk", "wrk")?, &[], server, seconds),
        }
    }

    /// Lets `benches/scripts/SCRIPT` choose the paths, and passes it the `arguments`.
    pub(crate) fn run_script(
        self,
        server: &Server,
        seconds: u64,
        script: &str,
        arguments: &[String],
    ) -> Result<Run> {
        let mut wrk = program("wrk", "wrk")?;
        wrk.arg("--script").arg(root().join("benches/scripts").join(script));
        self.run_wrk(wrk, arguments, server, seconds)
    }

    fn run_wrk(
        self,
        mut wrk: Command,
        arguments: &[String],
        server: &Server,
        seconds: u64,
    ) -> Result<Run> {
        wrk.args(["--latency", "--threads=1", "--timeout=10s"]);
        wrk.args([format!("--connections={}", self.connections), format!("--duration={seconds}s")]);
        if matches!(self.transport, Transport::NewConnection | Transport::NewTlsConnection) {
            wrk.arg("--header=Connection: close");
        }
        if self.transport == Transport::Browser {
            wrk.args(super::BROWSER_HEADERS.lines().flat_map(|it| ["--header", it]));
        }
        let is_secure = matches!(self.transport, Transport::Tls | Transport::NewTlsConnection);
        let scheme = if is_secure { "https" } else { "http" };
        let cpu_before = server.cpu_seconds()?;
        let url = format!("{scheme}://{}{}", server.address, self.path);
        let text = output(wrk.arg(url).arg("--").args(arguments))?;
        let cpu_seconds = server.cpu_seconds()? - cpu_before;
        let run = parse(&text, cpu_seconds).with_context(|| format!("wrk printed:\n{text}"))?;
        Ok(Run { resident_bytes: server.resident_bytes()?, ..run })
    }

    /// The path within the demo application.
    pub(crate) fn route(self) -> &'static str {
        self.path.trim_start_matches("/demo")
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.connections == 1 { "" } else { "s" };
        write!(f, "`{}`, {} connection{plural}", self.route(), count(self.connections))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Run {
    /// Successful answers a second.
    pub(crate) rate: f64,
    pub(crate) p99_ms: f64,
    /// The server's CPU time for each successful answer.
    pub(crate) cpu_micros: f64,
    pub(crate) resident_bytes: f64,
    /// Error statuses and socket errors.
    pub(crate) errors: u32,
}

/// The rounds of one server under one load.
#[derive(Clone, Default)]
pub(crate) struct Runs {
    pub(crate) rate: Samples,
    pub(crate) p99_ms: Samples,
    pub(crate) cpu_micros: Samples,
    pub(crate) resident_mb: Samples,
    pub(crate) errors: u32,
}

impl FromIterator<Run> for Runs {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let mut all = Self::default();
        for run in runs {
            all.rate.push(run.rate);
            all.p99_ms.push(run.p99_ms);
            all.cpu_micros.push(run.cpu_micros);
            all.resident_mb.push(run.resident_bytes / 1e6);
            all.errors += run.errors;
        }
        all
    }
}

fn parse(text: &str, cpu_seconds: f64) -> Option<Run> {
    let after = |label| text.lines().find_map(|line| Some(line.trim().strip_prefix(label)?.trim()));
    let (answers, _) = text.lines().find_map(|line| line.trim().split_once(" requests in "))?;
    let answers: u32 = answers.parse().ok()?;
    // wrk leaves these two lines out when their counts are zero.
    let refused: u32 = after("Non-2xx or 3xx responses:").unwrap_or("0").parse().ok()?;
    let broken = after("Socket errors:").unwrap_or_default().split([' ', ',']);
    let broken: u32 = broken.filter_map(|word| word.parse::<u32>().ok()).sum();

    let successes = f64::from(answers - refused);
    let answers_a_second: f64 = after("Requests/sec:")?.parse().ok()?;
    Some(Run {
        rate: answers_a_second * successes / f64::from(answers.max(1)),
        p99_ms: if answers == 0 { f64::INFINITY } else { milliseconds(after("99%")?)? },
        cpu_micros: cpu_seconds * 1e6 / successes,
        resident_bytes: 0.0,
        errors: refused + broken,
    })
}

fn milliseconds(time: &str) -> Option<f64> {
    let units = [("us", 1e-3), ("ms", 1.0), ("s", 1e3)];
    units.iter().find_map(|(unit, ms)| Some(time.strip_suffix(unit)?.parse::<f64>().ok()? * ms))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(p99: &str, answers: u32, errors: &str) -> String {
        format!(
            "Running 2s test @ http://127.0.0.1:8080/demo/hello
  1 threads and 64 connections
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency     1.20ms  310.00us   9.10ms   99.00%
  Latency Distribution
     50%    1.10ms
     99%  {p99}
  {answers} requests in 2.00s, 1.10MB read
{errors}Requests/sec:   {}.00
Transfer/sec:    563.20KB",
            answers / 2
        )
    }

    #[test]
    fn a_clean_run_gives_rate_latency_and_cpu() {
        for (p99, p99_ms) in [("500.00us", 0.5), ("  2.50ms", 2.5), ("  1.50s ", 1500.0)] {
            let expected = Run { rate: 5000.0, p99_ms, cpu_micros: 50.0, ..Run::default() };
            assert_eq!(parse(&report(p99, 10_000, ""), 0.5), Some(expected));
        }
    }

    #[test]
    fn only_successful_answers_count() {
        let errors = "  Socket errors: connect 1, read 2, write 0, timeout 4\n  Non-2xx or 3xx responses: 8000\n";
        let run = parse(&report("1.00ms", 10_000, errors), 0.5).unwrap();
        assert_eq!((run.rate, run.cpu_micros, run.errors), (1000.0, 250.0, 8007));
    }

    #[test]
    fn no_answer_is_not_a_fast_answer() {
        let run = parse(&report("0.00us", 0, ""), 0.0).unwrap();
        assert_eq!((run.rate, run.p99_ms), (0.0, f64::INFINITY));
        assert_eq!(parse("unable to connect", 0.0), None);
    }
}
