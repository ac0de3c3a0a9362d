//! The files of a state folder: private, replaced in one step, and marked with their format.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// It rises when an older version would misread the files. A key that is added needs only a default.
const FORMAT: u32 = 1;
const LARGEST_FILE: usize = 32 << 20;
const UNFINISHED: &str = ".unfinished-";

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    content: T,
}

/// The folder in which a server keeps what outlives it, or what only its user may read.
///
/// It is made, with mode 0700, when the first file is written. Its methods wait for the disk.
pub struct StateFolder {
    path: PathBuf,
}

impl StateFolder {
    /// Touches nothing yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// Returns the folder in `root` of the server that listens on `address`.
    pub fn of_listener(root: &Path, address: SocketAddr) -> Self {
        Self::new(root.join(format!("{}-{}", address.ip(), address.port())))
    }

    /// Returns where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the path of one of its files.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Returns what [`save`](Self::save) stored under `name`.
    ///
    /// A file that cannot be used is logged, and kept as `NAME.bad` so that no save replaces it.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let file = format!("{name}.json");
        let error = match self.read(&file).and_then(|text| parse(&text)) {
            Ok(content) => return Some(content),
            Err(error) => error,
        };
        if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
            let file = self.file(&file);
            tracing::warn!(?file, %error, "cannot read a file of the state folder; starting without it");
            _ = fs::rename(&file, file.with_extension("bad"));
        }
        None
    }

    /// Stores `content` as `NAME.json`, and returns whether that worked.
    pub fn save<T: Serialize>(&self, name: &str, content: &T) -> bool {
        let text = serde_json::to_string(&Stored { format: FORMAT, content });
        self.report(
            text.map_err(Into::into).and_then(|it| self.replace(&format!("{name}.json"), &it)),
        )
    }

    /// Returns the text of a file.
    pub fn read(&self, name: &str) -> io::Result<String> {
        let mut text = String::new();
        File::open(self.file(name))?.take(LARGEST_FILE as u64).read_to_string(&mut text)?;
        Ok(text)
    }

    /// Replaces a file in one step, with mode 0600, and returns whether that worked.
    pub fn write(&self, name: &str, content: &str) -> bool {
        self.report(self.replace(name, content))
    }

    /// Removes what a process left when it was killed in the middle of a write.
    pub(super) fn remove_unfinished(&self) {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
                _ = fs::remove_file(entry.path());
            }
        }
    }

    /// A server runs without its state, so only the first failure is logged.
    fn report(&self, result: io::Result<()>) -> bool {
        static UNWRITABLE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let Err(error) = result else { return true };
        if UNWRITABLE.lock().insert(self.path.clone()) {
            let folder = &self.path;
            tracing::warn!(?folder, %error, "cannot write the state folder; choose another with --state-dir");
        }
        false
    }

    fn replace(&self, name: &str, content: &str) -> io::Result<()> {
        if content.len() > LARGEST_FILE {
            return Err(io::Error::other(format!("{name} would exceed {LARGEST_FILE} bytes")));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.path)?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_data()?;
        Ok(file.persist(self.file(name)).map(drop)?)
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> io::Result<T> {
    let Stored { format, .. } = serde_json::from_str::<Stored<serde::de::IgnoredAny>>(text)?;
    if format > FORMAT {
        return Err(io::Error::other(format!("a later version wrote it, in format {format}")));
    }
    Ok(serde_json::from_str::<Stored<T>>(text)?.content)
}
