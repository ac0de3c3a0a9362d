//! What the suites of one run share: warm servers, finished measurements and the peers' versions.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;

use super::Options;
use super::load::{Load, Runs};
use super::peers::{Domain, Launcher, Peer, Server, debian_version};
use super::report::Table;
use crate::tools::{progress, raise_open_file_limit};

/// A short warm-up of a JVM flatters everything else.
pub(super) const JVM_WARM_UP: Duration = Duration::from_secs(20);
const LONGEST_WARM_UP: Duration = Duration::from_secs(60);

pub(super) struct Lab<'a> {
    pub(super) options: &'a Options,
    pub(super) launcher: Launcher<'a>,
    warm: RefCell<HashMap<Peer, Rc<Server>>>,
    measured: RefCell<HashMap<(Peer, Load), Runs>>,
}

/// What each peer did under one load.
pub(super) type Results = BTreeMap<Peer, Runs>;

impl<'a> Lab<'a> {
    pub(super) fn new(options: &'a Options) -> Result<Self> {
        raise_open_file_limit()?;
        let launcher = Launcher::new(options);
        Ok(Self { options, launcher, warm: RefCell::default(), measured: RefCell::default() })
    }

    /// Those of `peers` that `--only` leaves in.
    pub(super) fn chosen(&self, peers: &[Peer]) -> Vec<Peer> {
        peers.iter().copied().filter(|peer| self.options.wants(peer.name())).collect()
    }

    /// The peer's usual server, started and warmed once for all suites.
    pub(super) fn server(&self, peer: Peer) -> Result<Rc<Server>> {
        if !self.warm.borrow().contains_key(&peer) {
            let server = self.warmed(self.launcher.start(peer)?)?;
            self.warm.borrow_mut().insert(peer, server);
        }
        Ok(self.warm.borrow()[&peer].clone())
    }

    /// A warm server for each chosen peer, with cofferdam configured as `domain`.
    pub(super) fn servers(&self, peers: &[Peer], domain: &Domain) -> Result<Vec<Rc<Server>>> {
        let server = |peer| match peer {
            Peer::Cofferdam => self.warmed(self.launcher.cofferdam(domain)?),
            _ => self.server(peer),
        };
        self.chosen(peers).into_iter().map(server).collect()
    }

    /// Checks the server's answer, then loads it until its rate stops rising.
    pub(super) fn warmed(&self, server: Server) -> Result<Rc<Server>> {
        server.first_answer()?;
        if self.options.quick {
            return Ok(Rc::new(server));
        }
        let jvm = matches!(server.peer, Peer::Tomcat | Peer::Jetty);
        let (start, mut rates) = (Instant::now(), Vec::new());
        progress(format_args!("warming {}", server.peer));
        while (jvm && start.elapsed() < JVM_WARM_UP) || !is_steady(&rates) {
            if start.elapsed() > LONGEST_WARM_UP {
                progress(format_args!("warning: the rate of {} is still rising", server.peer));
                break;
            }
            if jvm {
                // Compile the handler's other branch too, or its first use would undo the warm-up.
                Load::SLEEP.run(&server, 1)?;
            }
            rates.push(Load::HELLO.run(&server, if jvm { 2 } else { 1 })?.rate);
        }
        Ok(Rc::new(server))
    }

    /// Measures the chosen peers' usual servers, unless an earlier suite has.
    pub(super) fn measure(&self, peers: &[Peer], load: Load, rounds: u32) -> Result<Results> {
        let peers = self.chosen(peers);
        let new = peers.iter().filter(|&&peer| !self.measured.borrow().contains_key(&(peer, load)));
        let servers = new.map(|&peer| self.server(peer)).collect::<Result<Vec<_>>>()?;
        let results = self.compare(&servers, load, rounds)?;
        let mut measured = self.measured.borrow_mut();
        measured.extend(results.into_iter().map(|(peer, runs)| ((peer, load), runs)));
        Ok(peers.into_iter().map(|peer| (peer, measured[&(peer, load)].clone())).collect())
    }

    /// Measures `servers` in turn under one load.
    pub(super) fn compare(
        &self,
        servers: &[Rc<Server>],
        load: Load,
        rounds: u32,
    ) -> Result<Results> {
        let run = |server: &Rc<Server>| load.run(server, self.options.seconds);
        let runs = interleave(&load.to_string(), rounds, servers, run)?;
        Ok(servers
            .iter()
            .zip(runs)
            .map(|(server, runs)| (server.peer, Runs::from_iter(runs)))
            .collect())
    }

    pub(super) fn print_setup(&self) -> Result<()> {
        let mut table = Table::new(["Program", "Version", "Settings"]);
        let described = self.launcher.described();
        if described.is_empty() {
            return Ok(());
        }
        described.into_iter().for_each(|row| table.row(row));
        if let Ok(version) = debian_version("wrk") {
            table.row(["wrk", &version, "one thread, on the same machine"]);
        }
        table.print("Setup");
        let processors = fs::read_to_string("/proc/cpuinfo")?;
        let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
        let (cores, model) =
            (thread::available_parallelism()?, model.unwrap_or(std::env::consts::ARCH));
        let Options { seconds, quick, .. } = self.options;
        println!(
            "{cores} cores of {model}. Figures are medians of interleaved runs of {seconds} s, ± half their range. Only successful answers count."
        );
        if *quick {
            println!("\n**`--quick` warms and optimises nothing, so these figures mean nothing.**");
        }
        Ok(())
    }
}

/// Runs every subject once a round, so that a change in the machine's speed falls on all alike.
/// Each round starts one subject further on. Returns each subject's results.
pub(super) fn interleave<S, T>(
    what: &str,
    rounds: u32,
    subjects: &[S],
    mut run: impl FnMut(&S) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    let mut results: Vec<_> = subjects.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds as usize {
        for turn in 0..subjects.len() {
            if turn == 0 {
                progress(format_args!("{what}: round {} of {rounds}", round + 1));
            }
            let index = (round + turn) % subjects.len();
            results[index].push(run(&subjects[index])?);
        }
    }
    Ok(results)
}

/// Whether the latest rate is no more than 5% above the best before it.
fn is_steady(rates: &[f64]) -> bool {
    rates
        .split_last()
        .is_some_and(|(latest, earlier)| earlier.iter().any(|rate| *latest <= rate * 1.05))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_steady_once_it_stops_rising() {
        assert!(!is_steady(&[100.0]));
        assert!(!is_steady(&[100.0, 200.0, 220.0]));
        assert!(is_steady(&[100.0, 200.0, 205.0]));
    }

    #[test]
    fn each_round_starts_with_the_next_subject() {
        let mut order = String::new();
        let results = interleave("test", 2, &['a', 'b', 'c'], |&subject| {
            order.push(subject);
            Ok(order.len())
        });
        assert_eq!(order, "abcbca");
        assert_eq!(results.unwrap(), [[1, 6], [2, 4], [3, 5]]);
    }
}
