//! Runs the loom models.
//!
//! A crate's models are its `tests/loom.rs`, or else its unit tests with `loom` in their path.

use std::fs;

use anyhow::{Result, ensure};

use crate::tools::{cargo, progress, root, target_dir};

pub(crate) fn run() -> Result<()> {
    let mut manifests = Vec::new();
    for entry in fs::read_dir(root())? {
        let manifest = entry?.path().join("Cargo.toml");
        if manifest.is_file() && uses_loom(&fs::read_to_string(&manifest)?) {
            manifests.push(manifest);
        }
    }
    ensure!(!manifests.is_empty(), "no crate depends on loom");
    manifests.sort();
    for manifest in manifests {
        progress(format_args!("checking the models of {}", manifest.display()));
        let mut test = cargo();
        // Its own folder, because `--cfg loom` would make cargo rebuild everything in the usual one.
        test.env("RUSTFLAGS", "--cfg loom").env("CARGO_TARGET_DIR", target_dir().join("loom"));
        test.args(["test", "--release", "--manifest-path"]).arg(&manifest);
        if manifest.with_file_name("tests").join("loom.rs").is_file() {
            test.args(["--test", "loom"]);
        } else {
            test.args(["--lib", "loom"]);
        }
        ensure!(test.status()?.success(), "a model of {} failed", manifest.display());
    }
    Ok(())
}

fn uses_loom(manifest: &str) -> bool {
    manifest.lines().any(|line| line.split([' ', '.', '=']).next() == Some("loom"))
}
