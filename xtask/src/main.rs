//! Repository chores, run as `cargo xtask`.

mod bench;
mod dist;
mod loom;
mod optimize;
mod soak;
mod tools;

use clap::Parser;

/// Repository chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Measure cofferdam against its peers, and print the results as Markdown
    Bench(bench::Options),
    /// Build an archive and a .deb for this machine, in target/dist
    Dist(dist::Options),
    /// Check the concurrency models with loom
    Loom,
    /// Build the release binary with a profile of its own use, and print its path
    Optimize,
    /// Run a seeded mix of requests and faults, and account for every request
    Soak(soak::Options),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Bench(options) => bench::run(&options),
        Chore::Dist(options) => dist::run(options),
        Chore::Loom => loom::run(),
        Chore::Optimize => optimize::build().map(|binary| println!("{}", binary.display())),
        Chore::Soak(options) => soak::run(options),
    }
}
