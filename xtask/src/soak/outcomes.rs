//! Counts every request under the one outcome that it was to have, or else as unexpected.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, ensure};

use super::transport::Transport;
use crate::bench::report::Table;
use crate::tools::progress;

/// After this many unexpected outcomes, more of the mix would tell nothing new.
const MAX_UNEXPECTED: u64 = 20;

#[derive(Clone, Copy, Default)]
struct Tally {
    expected: u64,
    unexpected: u64,
}

/// A case, and its expected outcome.
type Row = (&'static str, &'static str);

#[derive(Default)]
pub(super) struct Outcomes(Mutex<BTreeMap<Row, BTreeMap<Transport, Tally>>>);

impl Outcomes {
    /// An error says what happened in place of the `expected` outcome.
    pub(super) fn record(
        &self,
        case: &'static str,
        expected: &'static str,
        transport: Transport,
        outcome: Result<()>,
    ) {
        let mut rows = self.0.lock().unwrap();
        let tally = rows.entry((case, expected)).or_default().entry(transport).or_default();
        match outcome {
            Ok(()) => tally.expected += 1,
            Err(error) => {
                tally.unexpected += 1;
                progress(format!(
                    "{case} over {}: expected {expected}, but {error:#}",
                    transport.name()
                ));
            }
        }
    }

    pub(super) fn count(&self) -> u64 {
        let Tally { expected, unexpected } = self.total();
        expected + unexpected
    }

    pub(super) fn has_too_many_unexpected(&self) -> bool {
        self.total().unexpected >= MAX_UNEXPECTED
    }

    pub(super) fn print(&self, transports: &[Transport]) {
        let names: Vec<_> = transports.iter().map(|transport| transport.name()).collect();
        let mut table = Table::new([&["Case", "Expected"], &names[..], &["Other"]].concat());
        for (&(case, expected), tallies) in &*self.0.lock().unwrap() {
            let count = |transport| {
                tallies.get(&transport).map_or(String::new(), |it| it.expected.to_string())
            };
            let unexpected = tallies.values().map(|it| it.unexpected).sum::<u64>().to_string();
            let labels = [case, expected].map(str::to_owned).into_iter();
            table.row(labels.chain(transports.iter().copied().map(count)).chain([unexpected]));
        }
        table.print("Outcomes");
        let Tally { expected, unexpected } = self.total();
        println!("{expected} as expected, {unexpected} otherwise");
    }

    pub(super) fn verdict(&self) -> Result<()> {
        let unexpected = self.total().unexpected;
        ensure!(unexpected == 0, "{unexpected} outcomes were not the expected ones");
        Ok(())
    }

    fn total(&self) -> Tally {
        let rows = self.0.lock().unwrap();
        rows.values().flat_map(BTreeMap::values).fold(Tally::default(), |sum, it| Tally {
            expected: sum.expected + it.expected,
            unexpected: sum.unexpected + it.unexpected,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unexpected_outcome_fails_the_soak() {
        let outcomes = Outcomes::default();
        outcomes.record("hello", "200", Transport::Http1, Ok(()));
        assert!(outcomes.verdict().is_ok());
        outcomes.record("hello", "200", Transport::Ajp, Err(anyhow::anyhow!("it was 503")));
        assert!(outcomes.verdict().is_err());
    }
}
