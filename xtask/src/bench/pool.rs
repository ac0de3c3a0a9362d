//! The pool against other thread pools.
//!
//! The Rust pools run in the `benches` package and Java's in `PoolPeer.java`. Each round measures
//! all of them, one after another.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Options;
use super::java::Java;
use super::peers::{Peer, pool_benchmark};
use super::report::{Bound, Table, Targets, figure, times};
use super::stats::Samples;
use crate::tools::{cargo, output, progress, root, target_dir};

const OURS: &str = "cofferdam";
/// `ThreadPoolExecutor` with each of Java's bounded queues.
const EXECUTORS: [&str; 2] = ["executor-array", "executor-linked"];
const RIVALS: [&str; 3] = ["threadpool", "rusty_pool", "tokio"];
/// Work-stealing pools, which are shown but are not meant for tasks that block.
const FORK_JOIN: &str = "forkjoin";
const RAYON: &str = "rayon";

/// Each is `BODY/WORKERS/PRODUCERS`, as in `benches/benches/pool.rs`.
const CAPTURING: [&str; 4] = ["Capturing/2/1", "Capturing/2/4", "Capturing/64/1", "Capturing/64/4"];
pub(super) const JOINED: [&str; 2] = ["Joined/2/1", "Joined/64/4"];
const LARGE: &str = "Large/2/1";
const SLEEPING: &str = "Sleeping/64/1";
const TASKS_PER_ITERATION: f64 = 256.0;
const LATENCIES: [&str; 4] = ["p50/2", "p99/2", "p50/64", "p99/64"];

pub(super) fn run(options: &Options) -> Result<()> {
    let known = Vec::from_iter(peers());
    for name in &options.only {
        let is_known = known.iter().any(|peer| peer.eq_ignore_ascii_case(name));
        ensure!(is_known, "there is no pool `{name}`; choose from {}", known.join(", "));
    }
    // There are eighty measurements a round. Each gets a twentieth of `--seconds`, so that a run
    // with the default options takes under two minutes.
    let millis = if options.quick { 20 } else { options.seconds * 50 };
    let wanted = |peer: &&str| options.wants(peer);
    let java = EXECUTORS.into_iter().chain([FORK_JOIN]).filter(wanted);
    let mut jvms = java.map(|peer| Jvm::start(peer, millis)).collect::<Result<Vec<_>>>()?;
    let rust = Vec::from_iter([OURS].into_iter().chain(RIVALS).chain([RAYON]).filter(wanted));

    let mut results = Results::default();
    for round in 1..=options.rounds {
        progress(format_args!("pool: round {round} of {}", options.rounds));
        if !rust.is_empty() {
            measure_rust(&rust, millis, options, &mut results)?;
        }
        jvms.iter_mut().try_for_each(|jvm| jvm.measure(millis, &mut results))?;
    }
    results.print_tables();
    results.print_targets();
    print_setup(!jvms.is_empty(), options.rounds, millis)
}

fn peers() -> impl Iterator<Item = &'static str> {
    [OURS].into_iter().chain(blocking_peers()).chain([FORK_JOIN, RAYON])
}

fn blocking_peers() -> impl Iterator<Item = &'static str> {
    EXECUTORS.into_iter().chain(RIVALS)
}

fn rates() -> impl Iterator<Item = &'static str> {
    CAPTURING.into_iter().chain(JOINED).chain([LARGE, SLEEPING])
}

fn measure_rust(
    peers: &[&str],
    millis: u64,
    options: &Options,
    results: &mut Results,
) -> Result<()> {
    let program = pool_benchmark(options, Peer::Cofferdam)?;
    let (filter, expected) = (format!("/({})$", peers.join("|")), rates().count() * peers.len());
    for (name, rate) in measure_rates(&program, &filter, expected, millis)? {
        results.add(&name, rate);
    }

    let package = ["--quiet", "--package", "cofferdam-benches", "--profile", options.profile()];
    let mut latency = cargo();
    latency.arg("run").args(package).args(["--bin", "pool-latency", &millis.to_string()]);
    for line in output(latency.args(peers))?.lines() {
        let (name, micros) = line.split_once(' ').context("pool-latency printed no figure")?;
        results.add(name, micros.parse()?);
    }
    Ok(())
}

/// The names and the tasks a second of the `expected` benchmarks that match `filter`.
pub(super) fn measure_rates(
    program: &Path,
    filter: &str,
    expected: usize,
    millis: u64,
) -> Result<Vec<(String, f64)>> {
    let seconds = millis as f64 / 1000.0;
    let mut criterion = Command::new(program);
    criterion.env("CRITERION_HOME", target_dir().join("criterion"));
    criterion.args(["--bench", "--discard-baseline", filter]);
    criterion.args(["--output-format=bencher", "--sample-size=10", "--nresamples=1001"]);
    criterion.arg(format!("--warm-up-time={}", seconds / 4.0));
    criterion.arg(format!("--measurement-time={seconds}"));
    let report = output(&mut criterion)?;
    let measured = report.lines().filter_map(parse_criterion);
    let measured = Vec::from_iter(measured.map(|(name, rate)| (name.to_owned(), rate)));
    ensure!(measured.len() == expected, "criterion printed:\n{report}");
    Ok(measured)
}

/// The name and the tasks a second in a line of criterion's `bencher` format.
fn parse_criterion(line: &str) -> Option<(&str, f64)> {
    let (name, rest) = line.strip_prefix("test ")?.split_once(" ... bench:")?;
    let nanos: f64 = rest.split_whitespace().next()?.replace(',', "").parse().ok()?;
    Some((name, TASKS_PER_ITERATION * 1e9 / nanos))
}

/// A warm JVM with one kind of pool.
struct Jvm {
    peer: &'static str,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Jvm {
    fn start(peer: &'static str, millis: u64) -> Result<Self> {
        progress(format_args!("pool: warming {peer}"));
        let mut java = Java::compile("PoolPeer", &[])?.command()?;
        let mut process = java.arg(peer).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().context("java has no output")?);
        let mut jvm = Self { peer, process, answers };
        (0..2).try_for_each(|_| jvm.measure(millis, &mut Results::default()))?;
        Ok(jvm)
    }

    fn measure(&mut self, millis: u64, results: &mut Results) -> Result<()> {
        for shape in rates() {
            let [rate] = self.ask(&format!("{} {millis}", shape.replace('/', " ")))?;
            results.add(&format!("{shape}/{}", self.peer), rate);
        }
        for workers in [2, 64] {
            let [p50, p99] = self.ask(&format!("RoundTrip {workers} 1 {millis}"))?;
            results.add(&format!("p50/{workers}/{}", self.peer), p50);
            results.add(&format!("p99/{workers}/{}", self.peer), p99);
        }
        Ok(())
    }

    fn ask<const N: usize>(&mut self, request: &str) -> Result<[f64; N]> {
        writeln!(self.process.stdin.as_ref().context("java has no input")?, "{request}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let figures = answer.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
        figures.try_into().ok().with_context(|| format!("{} did not answer {request}", self.peer))
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        // Either fails only if the process has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Samples by `MEASURE/PEER`.
#[derive(Default)]
struct Results(BTreeMap<String, Samples>);

impl Results {
    fn add(&mut self, name: &str, sample: f64) {
        self.0.entry(name.to_owned()).or_default().push(sample);
    }

    fn get(&self, measure: &str, peer: &str) -> Option<&Samples> {
        self.0.get(&format!("{measure}/{peer}"))
    }

    /// Our median over the `best` of those of `peers`, if both sides were measured.
    fn ratio(&self, measure: &str, peers: &[&str], best: fn(f64, f64) -> f64) -> Option<f64> {
        let medians = peers.iter().filter_map(|peer| self.get(measure, peer)).map(Samples::median);
        Some(self.get(measure, OURS)?.median() / medians.reduce(best)?)
    }

    fn print_tables(&self) {
        self.table(&CAPTURING, true).print("Tasks that capture 24 bytes, completed a second");
        self.table(&JOINED, true).print("Tasks submitted and joined a second, 256 at a time");
        self.table(&[LARGE, SLEEPING], true).print("Other tasks completed a second");
        self.table(&LATENCIES, false).print("Microseconds from submit to result");
    }

    fn table(&self, measures: &[&str], with_ratio: bool) -> Table {
        let titles = measures.iter().map(|measure| describe(measure));
        let mut table = Table::new(["Pool".to_owned()].into_iter().chain(titles));
        for peer in peers() {
            let cell = |measure: &&str| {
                let samples = self.get(measure, peer)?;
                let ratio = self.ratio(measure, &[peer], f64::max);
                Some(match ratio.filter(|_| with_ratio && peer != OURS) {
                    Some(ratio) => format!("{samples} (ours {})", times(ratio)),
                    None => samples.to_string(),
                })
            };
            if let Some(cells) = measures.iter().map(cell).collect::<Option<Vec<_>>>() {
                table.row([peer.to_owned()].into_iter().chain(cells));
            }
        }
        table
    }

    fn print_targets(&self) {
        let mut targets = Targets::new();
        let mut check = |measure, against, ratio: Option<f64>, bound| {
            if let Some(ratio) = ratio {
                targets.check(&format!("{}: {against}", describe(measure)), ratio, bound, "×");
            }
        };
        for shape in CAPTURING.into_iter().chain(JOINED) {
            let [java, rust] = [&EXECUTORS[..], &RIVALS].map(|p| self.ratio(shape, p, f64::max));
            check(shape, "rate against ThreadPoolExecutor", java, Bound::AtLeast(1.5));
            check(shape, "rate against the best Rust pool", rust, Bound::AtLeast(1.5));
        }
        let java = self.ratio(LARGE, &EXECUTORS, f64::max);
        check(LARGE, "rate against ThreadPoolExecutor", java, Bound::AtLeast(1.0));
        let all = Vec::from_iter(peers().skip(1));
        for measure in LATENCIES {
            let ratio = self.ratio(measure, &all, f64::min);
            check(measure, "latency against the best peer", ratio, Bound::AtMost(1.2));
        }
        let time = self.ratio(SLEEPING, &all, f64::max).map(f64::recip);
        check(SLEEPING, "time against the best peer", time, Bound::AtMost(1.2));
        if let Some(idle) = self.get("idle/64", OURS) {
            // Less than one wake-up costs; the two clocks behind the figure are read apart.
            targets.check("CPU of 64 idle workers in 1 s", idle.median(), Bound::Under(5.0), " µs");
        }
        targets.print();
    }
}

pub(super) fn describe(measure: &str) -> String {
    match measure.split('/').collect::<Vec<_>>()[..] {
        ["Capturing", workers, producers] => format!("execute, {}", threads(workers, producers)),
        ["Joined", workers, producers] => format!("submit, {}", threads(workers, producers)),
        ["Large", workers, _] => format!("128 bytes captured, {workers} workers"),
        ["Sleeping", workers, _] => format!("1 ms sleeps, {workers} workers"),
        [percentile, workers] => format!("{percentile}, {workers} workers"),
        _ => measure.to_owned(),
    }
}

fn threads(workers: &str, producers: &str) -> String {
    let plural = if producers == "1" { "" } else { "s" };
    format!("{workers} workers, {producers} producer{plural}")
}

fn print_setup(used_java: bool, rounds: u32, millis: u64) -> Result<()> {
    let lock = fs::read_to_string(root().join("Cargo.lock"))?;
    let version = |name: &str| {
        let (_, rest) = lock.split_once(&format!("name = \"{name}\"\nversion = \""))?;
        Some(format!("{name} {}", rest.split_once('"')?.0))
    };
    let mut versions = Vec::from_iter(RIVALS.into_iter().chain([RAYON]).filter_map(version));
    versions.extend(used_java.then(Java::version).transpose()?);
    let cores = std::thread::available_parallelism()?;
    println!("{cores} cores; {}.", versions.join(", "));
    println!(
        "Default settings; cofferdam and the executors have a queue of {}. Figures are medians of \
         {rounds} interleaved runs of {millis} ms, ± half their range.",
        figure(65_536.0)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_criterion_gives_tasks_a_second() {
        let line = "test Joined/2/1/tokio ... bench:     128,000 ns/iter (+/- 14,887)";
        assert_eq!(parse_criterion(line), Some(("Joined/2/1/tokio", 2e6)));
        assert_eq!(parse_criterion(""), None);
    }

    #[test]
    fn a_ratio_is_against_the_best_peer_that_was_measured() {
        let mut results = Results::default();
        for (name, sample) in [("m/cofferdam", 12.0), ("m/tokio", 2.0), ("m/threadpool", 6.0)] {
            results.add(name, sample);
        }
        assert_eq!(results.ratio("m", &RIVALS, f64::max), Some(2.0));
        assert_eq!(results.ratio("m", &RIVALS, f64::min), Some(6.0));
        assert_eq!(results.ratio("m", &EXECUTORS, f64::max), None);
    }
}
