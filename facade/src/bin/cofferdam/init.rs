//! `cofferdam init`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::demo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write into. No file in it is overwritten
    dir: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let files = demo::FILES.map(|(name, content)| (args.dir.join(name), content));
    for (path, _) in &files {
        ensure!(!path.exists(), "{} already exists; choose another folder", path.display());
    }
    for (path, content) in &files {
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        folder
            .and_then(|()| fs::write(path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(io::stdout(), "wrote {}", path.display())?;
    }
    writeln!(io::stdout(), "\nRun it with: cofferdam serve {}", files[0].0.display())?;
    Ok(ExitCode::SUCCESS)
}
