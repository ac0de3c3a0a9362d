//! Counts every request under the one outcome that it was to have, or else as a surprise.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, ensure};

use super::wire::Wire;
use crate::bench::report::Table;
use crate::tools::progress;

/// After this many surprises, more of the mix would tell nothing new.
const ENOUGH: u64 = 20;

#[derive(Clone, Copy, Default)]
struct Tally {
    expected: u64,
    surprises: u64,
}

/// A case, and its expected outcome.
type Row = (&'static str, &'static str);

#[derive(Default)]
pub(super) struct Ledger(Mutex<BTreeMap<Row, BTreeMap<Wire, Tally>>>);

impl Ledger {
    /// An error says what happened in place of the `expected` outcome.
    pub(super) fn record(
        &self,
        case: &'static str,
        expected: &'static str,
        wire: Wire,
        outcome: Result<()>,
    ) {
        let mut rows = self.0.lock().unwrap();
        let tally = rows.entry((case, expected)).or_default().entry(wire).or_default();
        match outcome {
            Ok(()) => tally.expected += 1,
            Err(error) => {
                tally.surprises += 1;
                progress(format!(
                    "{case} over {}: expected {expected}, but {error:#}",
                    wire.name()
                ));
            }
        }
    }

    pub(super) fn count(&self) -> u64 {
        let Tally { expected, surprises } = self.total();
        expected + surprises
    }

    pub(super) fn has_seen_enough(&self) -> bool {
        self.total().surprises >= ENOUGH
    }

    pub(super) fn print(&self, wires: &[Wire]) {
        let names: Vec<_> = wires.iter().map(|wire| wire.name()).collect();
        let mut table = Table::new([&["Case", "Expected"], &names[..], &["Other"]].concat());
        for (&(case, expected), tallies) in &*self.0.lock().unwrap() {
            let count =
                |wire| tallies.get(&wire).map_or(String::new(), |it| it.expected.to_string());
            let surprises = tallies.values().map(|it| it.surprises).sum::<u64>().to_string();
            let labels = [case, expected].map(str::to_owned).into_iter();
            table.row(labels.chain(wires.iter().copied().map(count)).chain([surprises]));
        }
        table.print("Outcomes");
        let Tally { expected, surprises } = self.total();
        println!("{expected} as expected, {surprises} otherwise");
    }

    pub(super) fn verdict(&self) -> Result<()> {
        let surprises = self.total().surprises;
        ensure!(surprises == 0, "{surprises} outcomes were not the expected ones");
        Ok(())
    }

    fn total(&self) -> Tally {
        let rows = self.0.lock().unwrap();
        rows.values().flat_map(BTreeMap::values).fold(Tally::default(), |sum, it| Tally {
            expected: sum.expected + it.expected,
            surprises: sum.surprises + it.surprises,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_surprise_fails_the_soak() {
        let ledger = Ledger::default();
        ledger.record("hello", "200", Wire::Http1, Ok(()));
        assert!(ledger.verdict().is_ok());
        ledger.record("hello", "200", Wire::Ajp, Err(anyhow::anyhow!("it was 503")));
        assert!(ledger.verdict().is_err());
    }
}
