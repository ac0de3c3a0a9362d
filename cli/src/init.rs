//! `cofferdam init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::demo;

/// The mode that leaves it to the umask.
pub(crate) const READABLE: u32 = 0o666;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write into. No file in it is overwritten
    dir: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    write_files(&args.dir, &demo::FILES, READABLE)?;
    Ok(ExitCode::SUCCESS)
}

/// Writes a server's files into `dir`, unless any of them exists. The first is its `domain.xml`.
pub(crate) fn write_files(
    dir: &Path,
    files: &[(&str, impl AsRef<[u8]>)],
    mode: u32,
) -> anyhow::Result<()> {
    for (name, _) in files {
        let path = dir.join(name);
        ensure!(!path.exists(), "{} already exists; choose another folder", path.display());
    }
    for (name, content) in files {
        let path = dir.join(name);
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        folder
            .and_then(|()| File::options().write(true).create_new(true).mode(mode).open(&path))
            .and_then(|mut file| file.write_all(content.as_ref()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(io::stdout(), "wrote {}", path.display())?;
    }
    let domain = dir.join(files[0].0);
    Ok(writeln!(io::stdout(), "\nRun it with: cofferdam serve {}", domain.display())?)
}
