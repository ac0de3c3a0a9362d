//! `cargo xtask dist`: an archive and a Debian package for this machine.

mod debian;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tree::Tree;

use crate::optimize;
use crate::tools::{output, program, root, target_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Package this binary, in place of an optimized build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

pub(crate) fn run(options: Options) -> Result<()> {
    let binary = match options.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => optimize::build()?,
    };
    let out = target_dir().join("dist");
    fs::create_dir_all(&out)?;
    println!("{}", archive(&binary, &out)?.display());
    println!("{}", debian::package(&binary, &out)?.display());
    Ok(())
}

/// Its one folder has the layout of `/usr/local`.
fn archive(binary: &Path, out: &Path) -> Result<PathBuf> {
    let name = format!("cofferdam-{VERSION}-{}-{}", std::env::consts::ARCH, std::env::consts::OS);
    let tree = Tree::new(out)?;
    add_program(&tree, binary, &name, "site-functions")?;
    for (source, path) in [
        ("deploy/systemd/cofferdam.service", "lib/systemd/system/cofferdam.service"),
        ("deploy/systemd/cofferdam.socket", "lib/systemd/system/cofferdam.socket"),
        ("deploy/systemd/cofferdam.sysusers", "lib/sysusers.d/cofferdam.conf"),
        ("deploy/systemd/cofferdam.default", "etc/default/cofferdam"),
        ("deploy/logrotate/cofferdam", "etc/logrotate.d/cofferdam"),
        ("CHANGELOG.md", "share/doc/cofferdam/CHANGELOG.md"),
        ("LICENSE-APACHE", "share/doc/cofferdam/LICENSE-APACHE"),
        ("LICENSE-MIT", "share/doc/cofferdam/LICENSE-MIT"),
    ] {
        tree.write(format!("{name}/{path}"), source_text(source)?)?;
    }
    let file = out.join(format!("{name}.tar.gz"));
    let mut tar = program("tar", "tar")?;
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--sort=name", "--file"]).arg(&file);
    output(tar.arg("--directory").arg(tree.finish()?).arg(&name))?;
    Ok(file)
}

/// Adds the binary, its completions and its manuals below `prefix`.
fn add_program(tree: &Tree, binary: &Path, prefix: &str, zsh_folder: &str) -> Result<()> {
    // The symbols stay, for the watchdog's stack traces.
    let installed = tree.file(format!("{prefix}/bin/cofferdam"))?;
    output(
        program("strip", "binutils")?.arg("--strip-debug").arg(binary).arg("-o").arg(installed),
    )?;
    for (shell, path) in [
        ("bash", "bash-completion/completions/cofferdam"),
        ("fish", "fish/vendor_completions.d/cofferdam.fish"),
        ("zsh", &format!("zsh/{zsh_folder}/_cofferdam")),
    ] {
        let script = output(Command::new(binary).args(["completions", shell]))?;
        tree.write(format!("{prefix}/share/{path}"), script)?;
    }
    let pages = tree.folder(format!("{prefix}/share/man/man1"))?;
    output(Command::new(binary).arg("man").arg(&pages))?;
    gzip(&pages)?;
    let documents = tree.folder(format!("{prefix}/share/doc/cofferdam"))?;
    let sources = ["README.md", "docs"].map(|it| root().join(it));
    output(Command::new("cp").arg("--recursive").args(sources).arg(documents)).map(drop)
}

/// Compresses a file, or all in a folder, as Debian's policy asks.
fn gzip(path: &Path) -> Result<()> {
    output(program("gzip", "gzip")?.args(["-9", "--no-name", "--recursive"]).arg(path)).map(drop)
}

fn source_text(path: &str) -> Result<String> {
    Ok(fs::read_to_string(root().join(path))?)
}
