//! Repository chores, run as `cargo xtask`.

mod bench;
mod loom;
mod tools;

use clap::Parser;

/// Repository chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Measure cofferdam against its peers, and print the results as Markdown
    Bench(bench::Options),
    /// Check the concurrency models with loom
    Loom,
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Bench(options) => bench::run(&options),
        Chore::Loom => loom::run(),
    }
}
