//! The files of a package, in a folder that lasts until they are packed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::tools::output;

pub(super) struct Tree(TempDir);

impl Tree {
    pub(super) fn new(parent: &Path) -> Result<Self> {
        Ok(Self(TempDir::new_in(parent)?))
    }

    pub(super) fn folder(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = self.0.path().join(path);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Makes the folder of a file, and returns the file's full path.
    pub(super) fn file(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        path.as_ref().parent().map(|it| self.folder(it)).transpose()?;
        Ok(self.0.path().join(path))
    }

    pub(super) fn write(&self, path: impl AsRef<Path>, text: String) -> Result<PathBuf> {
        let file = self.file(path)?;
        fs::write(&file, text)?;
        Ok(file)
    }

    /// Gives every file the same mode whatever the umask, and returns the root.
    pub(super) fn finish(&self) -> Result<&Path> {
        output(Command::new("chmod").args(["--recursive", "u=rwX,go=rX"]).arg(self.0.path()))?;
        Ok(self.0.path())
    }
}
