//! Checks a file, and prints its pools and everything that was found in it.
//!
//! ```text
//! cargo run -p cofferdam-config --example check -- example/domain.xml
//! ```

use std::process::ExitCode;

use cofferdam_config::Loader;

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: check FILE");
        return ExitCode::from(2);
    };
    let loader = Loader::new();
    let report = loader.check(&path, None);
    report.errors.iter().for_each(|error| eprintln!("error: {error}"));
    report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    report.notes.iter().for_each(|note| eprintln!("note: {note}"));
    report.pools.iter().for_each(|pool| println!("{pool:?}"));
    // Only a domain with one server has a model to show.
    if let Ok(loaded) = loader.load(&path, None) {
        println!("{:#?}", loaded.model);
    }
    if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
