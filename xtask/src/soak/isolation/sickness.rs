//! The ways in which a pool can be sick, and what its clients do in each.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use fastrand::Rng;

use super::{MOST_SICK_POOLS, WIRES};
use crate::soak::wire::Wire;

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
    pub(super) wire: Wire,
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
    /// Random pools, with the `chosen` sicknesses and wires if there are any.
    pub(super) fn draw(rng: &mut Rng, chosen: &[(Sickness, Wire)]) -> Vec<Self> {
        let drawn = rng.usize(1..=MOST_SICK_POOLS);
        let count = if chosen.is_empty() { drawn } else { chosen.len() };
        let draw_one = |index| {
            let drawn = (pick(rng, Sickness::value_variants()), pick(rng, &WIRES));
            let (sickness, wire) = chosen.get(index).copied().unwrap_or(drawn);
            Self {
                name: format!("sick{index}"),
                sickness,
                wire,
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
        write!(f, "{}/{}", sickness.get_name(), self.wire.name())
    }
}

pub(super) fn parse(text: &str) -> Result<(Sickness, Wire)> {
    let (sickness, wire) = text.split_once('/').context("write it as SICKNESS/WIRE")?;
    let sickness = Sickness::from_str(sickness, true).map_err(|_| {
        let known = Sickness::value_variants().iter().filter_map(Sickness::to_possible_value);
        let names: Vec<_> = known.map(|value| value.get_name().to_owned()).collect();
        anyhow!("the sicknesses are {}", names.join(", "))
    })?;
    let wire = WIRES.into_iter().find(|known| known.name() == wire);
    let wire =
        wire.with_context(|| format!("the wires are {}", WIRES.map(Wire::name).join(", ")))?;
    Ok((sickness, wire))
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
            assert_eq!(parse(&pool.to_string()).unwrap(), (pool.sickness, pool.wire));
        }
    }
}
