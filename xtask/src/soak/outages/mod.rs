//! The `outages` part: one `cofferdam proxy` goes through outage after outage, within one pool.
//!
//! Bystanders ask the `Application` for pages throughout. Each `Outage` adds its culprits, and is
//! then cured.

mod application;
mod outage;

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use tempfile::TempDir;

use self::application::{Application, THREADS};
use self::outage::{Outage, Request};
use super::footprint::Footprint;
use super::outcomes::Outcomes;
use super::process::{Port, Process};
use super::transport::Transport;
use super::{raw, wait_until};
use crate::tools::progress;

const BYSTANDERS: u32 = 6;
const THINKING_TIME: Duration = Duration::from_millis(20);
const CALM: Duration = Duration::from_secs(2);
const TROUBLE: Duration = Duration::from_secs(5);

struct Site {
    application: Application,
    address: SocketAddr,
    outcomes: Outcomes,
}

/// An even seed gives the proxy the number of threads, and an odd one does not.
pub(super) fn run(binary: &Path, length: Duration, seed: u64) -> Result<()> {
    let (folder, port) = (TempDir::with_prefix("cofferdam-soak-")?, Port::claim()?);
    let site = Site {
        application: Application::start()?,
        address: port.address,
        outcomes: Outcomes::default(),
    };
    let mut command = Command::new(binary);
    command.args(["proxy", &site.application.address.to_string(), "--trusted-proxies=127.0.0.1"]);
    command.arg(format!("--listen={}", port.address)).env("MALLOC_ARENA_MAX", "1");
    command.args(seed.is_multiple_of(2).then(|| format!("--workers={THREADS}")));
    command.arg("--state-dir").arg(folder.path().join("state"));
    let proxy = Process::start(&mut command, folder.path().join("proxy.log"), &port)?;

    let outcome = site.soak(&proxy, length, Rng::with_seed(seed));
    site.outcomes.print(&[Transport::Http1]);
    let verdict = outcome.and(site.outcomes.verdict());
    if verdict.is_err() {
        progress(format!("the log of --seed {seed} is in {}", folder.keep().display()));
    }
    verdict
}

impl Site {
    fn soak(&self, proxy: &Process, length: Duration, mut rng: Rng) -> Result<()> {
        progress("warming up");
        self.play_for(length / 4, &mut rng);
        let warm = Footprint::at_rest(proxy)?;
        progress("soaking");
        self.play_for(length - length / 4, &mut rng);
        warm.ensure_back_within(proxy)?;
        proxy.terminate()
    }

    /// Plays at least one outage, and each kind once before any comes again.
    fn play_for(&self, length: Duration, rng: &mut Rng) {
        let (end, mut all) = (Instant::now() + length, Outage::ALL);
        rng.shuffle(&mut all);
        for outage in all.into_iter().cycle() {
            self.play(outage, rng);
            if Instant::now() >= end || self.outcomes.has_too_many_unexpected() {
                return;
            }
        }
    }

    fn play(&self, outage: Outage, rng: &mut Rng) {
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            for client in 0..BYSTANDERS {
                let mut rng = rng.fork();
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        let began = Instant::now();
                        let outcome =
                            self.ask(&Request::ordinary(client, &mut rng)).and_then(|()| {
                                let took = began.elapsed();
                                ensure!(
                                    took < TROUBLE / 2 || outage == Outage::Pause,
                                    "it took {took:?}"
                                );
                                Ok(())
                            });
                        self.outcomes.record(
                            outage.name(),
                            "bystander: 200",
                            Transport::Http1,
                            outcome,
                        );
                        thread::sleep(THINKING_TIME);
                    }
                });
            }
            let calm = self.ask_while_well(outage, rng);
            let outcome = calm.and_then(|()| self.make_trouble(outage, rng)).and_then(|()| {
                wait_until("the culprit is served again", || {
                    Ok(self.ask(&outage.request(rng)).is_ok())
                })
            });
            self.outcomes.record(outage.name(), "culprit: cured", Transport::Http1, outcome);
            is_over.store(true, Relaxed);
        });
    }

    fn ask_while_well(&self, outage: Outage, rng: &mut Rng) -> Result<()> {
        let end = Instant::now() + CALM;
        while Instant::now() < end {
            self.ask(&outage.request(rng))?;
        }
        Ok(())
    }

    /// Half of the culprits leave at once, and the others with the cure.
    fn make_trouble(&self, outage: Outage, rng: &mut Rng) -> Result<()> {
        let _sickness = self.application.sicken(outage == Outage::Pause);
        let (end, mut waiting) = (Instant::now() + TROUBLE, Vec::new());
        while Instant::now() < end {
            waiting.push(raw::send(self.address, outage.request(rng).to_string())?);
            thread::sleep(outage.interval());
            waiting.pop_if(|_| rng.bool());
        }
        Ok(())
    }

    fn ask(&self, request: &Request) -> Result<()> {
        raw::ensure_status(&raw::send(self.address, request.to_string())?, 200)
    }
}
