//! Parses the flags that name a file or a folder. The paths become absolute.

use std::path::{self, PathBuf};
use std::{fs, io};

pub(super) fn folder(text: &str) -> io::Result<PathBuf> {
    if !fs::metadata(text)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    path::absolute(text)
}

pub(super) fn readable_file(text: &str) -> io::Result<PathBuf> {
    fs::read(text)?;
    path::absolute(text)
}
