//! Where files come from: the disk, or memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAX_FILE_MIB: usize = 8;
pub(crate) const MAX_FILE_SIZE: usize = MAX_FILE_MIB << 20;

#[derive(Clone, Default)]
pub(crate) enum Files {
    #[default]
    Disk,
    Memory(BTreeMap<PathBuf, Vec<u8>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
}

impl Files {
    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = match self {
            Self::Disk => Box::new(File::open(path)?),
            Self::Memory(files) => Box::new(&files.get(path).ok_or(io::ErrorKind::NotFound)?[..]),
        };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE_SIZE {
            let cause = format!("it is larger than the limit of {MAX_FILE_MIB} MiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(bytes)
    }

    pub(crate) fn kind(&self, path: &Path) -> io::Result<Kind> {
        match self {
            Self::Disk if fs::metadata(path)?.is_dir() => Ok(Kind::Folder),
            Self::Disk => Ok(Kind::File),
            // Paths sort by component, so what a folder holds comes straight after it.
            Self::Memory(files) => match files.range(path.to_owned()..).next() {
                Some((found, _)) if found == path => Ok(Kind::File),
                Some((found, _)) if found.starts_with(path) => Ok(Kind::Folder),
                _ => Err(io::ErrorKind::NotFound.into()),
            },
        }
    }

    /// What a folder holds. One that cannot be listed holds nothing.
    pub(crate) fn list(&self, folder: &Path) -> Vec<PathBuf> {
        match self {
            Self::Disk => {
                fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect()
            }
            Self::Memory(files) => {
                let names =
                    files.keys().filter_map(|it| it.strip_prefix(folder).ok()?.iter().next());
                names.map(|name| folder.join(name)).collect()
            }
        }
    }

    /// The form of a path that goes in the model: one that survives a change of directory.
    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        match self {
            Self::Disk => std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            Self::Memory(_) => path.to_owned(),
        }
    }
}
