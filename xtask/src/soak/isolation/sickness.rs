//! The ways in which a pool can be sick, and what its clients do in each.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use fastrand::Rng;

use super::{MOST_SICK_POOLS, TRANSPORTS};
use crate::soak::transport::Transport;

const KIB: usize = 1024;
/// The length of an upload that never ends within a round.
const ENDLESS: usize = 64 * KIB * KIB;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Sickness {
    HungBeforeHead,
    HungAfterHead,
    StuckHandler,
    SlowUploaders,
    VanishingUploaders,
    SlowProxyReaders,
    SlowFileReaders,
    Suspended,
    Flood,
}

/// A service group, whose name is also its `uri`.
#[derive(Clone)]
pub(super) struct SickPool {
    pub(super) name: String,
    pub(super) sickness: Sickness,
    pub(super) transport: Transport,
    pub(super) max: u32,
    /// As in the file, where -1 is unbounded.
    pub(super) max_queue: i32,
    pub(super) response_timeout_ms: u32,
    /// How many requests its clients try to keep open.
    pub(super) requests: usize,
}

/// What one client does.
pub(super) struct Script {
    pub(super) target: String,
    /// The length that it announces for its body.
    pub(super) length: usize,
    /// How much of the body it sends at once. The rest follows slowly.
    pub(super) at_once: usize,
    pub(super) reads_slowly: bool,
    /// When it closes its connection, if ever.
    pub(super) leaves_after: Option<Duration>,
}

impl SickPool {
    /// Random pools, with the `chosen` sicknesses and transports if there are any.
    pub(super) fn draw(rng: &mut Rng, chosen: &[(Sickness, Transport)]) -> Vec<Self> {
        let drawn = rng.usize(1..=MOST_SICK_POOLS);
        let count = if chosen.is_empty() { drawn } else { chosen.len() };
        let draw_one = |index| {
            let drawn = (pick(rng, Sickness::value_variants()), pick(rng, &TRANSPORTS));
            let (sickness, transport) = chosen.get(index).copied().unwrap_or(drawn);
            Self {
                name: format!("sick{index}"),
                sickness,
                transport,
                max: rng.u32(2..=6),
                max_queue: pick(rng, &[-1, -1, 8, 100_000]),
                response_timeout_ms: pick(rng, &[300, 600_000]),
                requests: rng.usize(300..=550),
            }
        };
        (0..count).map(draw_one).collect()
    }

    pub(super) fn script(&self, rng: &mut Rng) -> Script {
        use Sickness::*;
        let path = match self.sickness {
            HungBeforeHead | VanishingUploaders => "proxied/hang",
            HungAfterHead => "proxied/hang-after-head",
            StuckHandler => "demo/stuck?ms=600000",
            SlowUploaders => pick(rng, &["proxied/echo", "demo/echo"]),
            SlowProxyReaders => "proxied/large",
            SlowFileReaders => "large.bin",
            Suspended => "demo/later?ms=600000",
            Flood => pick(rng, &["proxied/sleep", "demo/sleep?ms=100"]),
        };
        // The engine buffers the first 64 KiB of a body, so these sizes lie on both sides of that.
        let (length, at_once) = match self.sickness {
            SlowUploaders | VanishingUploaders => (ENDLESS, pick(rng, &[1, 60 * KIB, 80 * KIB])),
            HungBeforeHead | StuckHandler | Flood => (pick(rng, &[0, KIB, 60 * KIB]), 60 * KIB),
            _ => (0, 0),
        };
        let leaves = matches!(self.sickness, VanishingUploaders | Flood) || rng.u8(..5) == 0;
        Script {
            target: format!("/shop/{}/{path}", self.name),
            length,
            at_once,
            reads_slowly: matches!(self.sickness, SlowProxyReaders | SlowFileReaders),
            leaves_after: leaves.then(|| Duration::from_millis(rng.u64(50..1500))),
        }
    }
}

/// The form that `--sick` takes.
impl fmt::Display for SickPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sickness = self.sickness.to_possible_value().expect("no sickness is hidden");
        write!(f, "{}/{}", sickness.get_name(), self.transport.name())
    }
}

pub(super) fn parse(text: &str) -> Result<(Sickness, Transport)> {
    let (sickness, transport) = text.split_once('/').context("write it as SICKNESS/TRANSPORT")?;
    let sickness = Sickness::from_str(sickness, true).map_err(|_| {
        let known = Sickness::value_variants().iter().filter_map(Sickness::to_possible_value);
        let names: Vec<_> = known.map(|value| value.get_name().to_owned()).collect();
        anyhow!("the sicknesses are {}", names.join(", "))
    })?;
    let transport = TRANSPORTS.into_iter().find(|known| known.name() == transport);
    let transport = transport.with_context(|| {
        format!("the transports are {}", TRANSPORTS.map(Transport::name).join(", "))
    })?;
    Ok((sickness, transport))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_round_prints_can_be_given_to_sick() {
        for pool in (0..20).flat_map(|seed| SickPool::draw(&mut Rng::with_seed(seed), &[])) {
            assert_eq!(parse(&pool.to_string()).unwrap(), (pool.sickness, pool.transport));
        }
    }
}
