//! Markdown tables of figures, and of targets with their verdicts.

use std::fmt;

/// A number with at least three significant digits, and commas between thousands.
pub(super) fn figure(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => "n/a".to_owned(),
        0.0 => "0".to_owned(),
        ..1.0 => format!("{value:.3}"),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        ..999.5 => format!("{value:.0}"),
        _ => with_commas(value.round() as i64),
    }
}

fn with_commas(value: i64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), (value % 1000).abs()),
    }
}

/// A whole number with commas between thousands.
pub(super) fn count(value: u32) -> String {
    with_commas(value.into())
}

/// A ratio, such as `1.52×`.
pub(super) fn times(ratio: f64) -> String {
    if ratio.is_finite() { format!("{}×", figure(ratio)) } else { figure(ratio) }
}

/// A Markdown table whose columns also line up in a terminal.
pub(crate) struct Table(Vec<Vec<String>>);

impl Table {
    pub(crate) fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut table = Self(Vec::new());
        table.row(header);
        table
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        self.0.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// Prints nothing if `--only` left no row.
    pub(crate) fn print(&self, title: &str) {
        if self.0.len() > 1 {
            println!("### {title}\n\n{self}");
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column| {
            self.0
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| cell.chars().count())
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.0[0], &rule].into_iter().chain(&self.0[1..]) {
            for (cell, width) in row.iter().zip(&widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

/// The limit that a target sets.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

/// The targets of a suite, each with what was measured and a verdict.
pub(super) struct Targets(Table);

impl Targets {
    pub(super) fn new() -> Self {
        Self(Table::new(["Target", "Needs", "Measured", "Verdict"]))
    }

    /// Judges `measured`. The `unit` follows each number as it is: `"×"`, `"%"`, `" MB"`.
    pub(super) fn check(&mut self, what: &str, measured: f64, bound: Bound, unit: &str) {
        let (words, limit, met) = match bound {
            Bound::AtLeast(limit) => ("at least", limit, measured >= limit),
            Bound::AtMost(limit) => ("at most", limit, measured <= limit),
            Bound::Under(limit) => ("under", limit, measured < limit),
        };
        let verdict = if met { "met" } else { "**missed**" };
        let needs = format!("{words} {}{unit}", (limit * 1000.0).round() / 1000.0);
        let unit = if measured.is_finite() { unit } else { "" };
        self.0.row([what, &needs, &format!("{}{unit}", figure(measured)), verdict]);
    }

    /// Prints nothing if `--only` left no target to judge.
    pub(super) fn print(&self) {
        if self.0.0.len() > 1 {
            println!("{}", self.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_group_thousands() {
        let cases = [
            (0.0471, "0.047"),
            (1.5, "1.50"),
            (17.84, "17.8"),
            (999.6, "1,000"),
            (-1_002_003.0, "-1,002,003"),
            (f64::NAN, "n/a"),
        ];
        for (value, text) in cases {
            assert_eq!(figure(value), text);
        }
    }

    #[test]
    fn a_table_is_aligned_markdown() {
        let mut table = Table::new(["Peer", "µs"]);
        table.row(["Tomcat", "4"]);
        assert_eq!(table.to_string(), "| Peer   | µs |\n| ------ | -- |\n| Tomcat | 4  |\n");
    }

    #[test]
    fn a_verdict_follows_the_bound_and_no_figure_is_a_miss() {
        let cases = [
            (1.5, Bound::AtLeast(1.5), "met"),
            (1.49, Bound::AtLeast(1.5), "**missed**"),
            (0.5, Bound::AtMost(0.5), "met"),
            (0.51, Bound::AtMost(0.5), "**missed**"),
            (1.9, Bound::Under(2.0), "met"),
            (2.0, Bound::Under(2.0), "**missed**"),
            (f64::NAN, Bound::AtLeast(1.0), "**missed**"),
            (f64::NAN, Bound::AtMost(1.0), "**missed**"),
        ];
        for (measured, bound, verdict) in cases {
            let mut targets = Targets::new();
            targets.check("rate", measured, bound, "×");
            assert_eq!(targets.0.0[1][3], verdict, "{measured}");
        }
    }
}
