//! Closed-loop HTTP/2 load from h2load.

use anyhow::{Context, Result};

use super::{Load, Run};
use crate::bench::peers::Server;
use crate::tools::{output, program};

const STREAMS_A_CONNECTION: u32 = 8;

/// Keeps `load.connections` streams open, over TLS.
pub(super) fn run(load: Load, server: &Server, seconds: u64) -> Result<Run> {
    let mut h2load = program("h2load", "nghttp2-client")?;
    h2load.args([
        format!("--clients={}", load.connections.div_ceil(STREAMS_A_CONNECTION)),
        format!("--max-concurrent-streams={STREAMS_A_CONNECTION}"),
        format!("--duration={seconds}"),
        format!("https://{}{}", server.address, load.path),
    ]);
    let cpu_before = server.cpu_seconds()?;
    let text = output(&mut h2load)?;
    let cpu_seconds = server.cpu_seconds()? - cpu_before;
    parse(&text, seconds, cpu_seconds).with_context(|| format!("h2load printed:\n{text}"))
}

fn parse(text: &str, seconds: u64, cpu_seconds: f64) -> Option<Run> {
    text.contains("Application protocol: h2").then_some(())?;
    let counts = text.lines().find_map(|line| line.strip_prefix("requests: "))?;
    let count = |label| counts.split(", ").find_map(|it| it.strip_suffix(label)?.parse().ok());
    let (successes, errors): (u32, u32) = (count(" succeeded")?, count(" failed")?);
    Some(Run {
        rate: f64::from(successes) / seconds as f64,
        p99_ms: f64::NAN,
        cpu_micros: cpu_seconds * 1e6 / f64::from(successes),
        resident_bytes: 0.0,
        errors,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_successes_over_http2_count() {
        let counts =
            "requests: 900 total, 964 started, 900 done, 800 succeeded, 100 failed, 0 errored";
        let run = parse(&format!("Application protocol: h2\n{counts}"), 2, 0.4).unwrap();
        assert_eq!((run.rate, run.cpu_micros, run.errors), (400.0, 500.0, 100));
        assert_eq!(parse(&format!("Application protocol: http/1.1\n{counts}"), 2, 0.4), None);
    }
}
