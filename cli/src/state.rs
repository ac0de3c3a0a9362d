//! The folder in which a server keeps what outlives it, or what only its user may read.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Once;

use tempfile::NamedTempFile;

/// The `StateDirectory` of the systemd unit in `deploy`.
const OF_THE_UNIT: &str = "/var/lib/cofferdam";

/// Where state folders are.
pub(crate) enum StateRoot {
    /// The one folder that the operator or systemd chose.
    Chosen(PathBuf),
    /// The user's folder, with one in it for each listening address.
    Shared(PathBuf),
}

impl StateRoot {
    /// Returns `None` for a user who has no home.
    pub(crate) fn new(flag: Option<PathBuf>) -> Option<Self> {
        let variable = |name| env::split_paths(&env::var_os(name)?).find(|it| it.is_absolute());
        if let Some(folder) = flag.or_else(|| variable("STATE_DIRECTORY")) {
            return Some(Self::Chosen(folder));
        }
        let home =
            variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
        Some(Self::Shared(home?.join("cofferdam")))
    }

    pub(crate) fn path(&self) -> &PathBuf {
        let (Self::Chosen(path) | Self::Shared(path)) = self;
        path
    }

    /// Returns the folder of the server that listens on `address`.
    pub(crate) fn folder(&self, address: SocketAddr) -> StateFolder {
        StateFolder::new(match self {
            Self::Chosen(folder) => folder.clone(),
            Self::Shared(root) => root.join(format!("{}-{}", address.ip(), address.port())),
        })
    }

    /// Returns each folder that a server on this machine may have, if no flag chose another.
    pub(crate) fn usual_folders() -> impl Iterator<Item = StateFolder> {
        let folders = match Self::new(None) {
            Some(Self::Chosen(folder)) => vec![folder],
            Some(Self::Shared(root)) => {
                fs::read_dir(root).into_iter().flatten().flatten().map(|it| it.path()).collect()
            }
            None => Vec::new(),
        };
        folders.into_iter().chain([OF_THE_UNIT.into()]).map(StateFolder::new)
    }
}

/// One server's folder. It is made, with mode 0700, when the first file is written.
pub(crate) struct StateFolder {
    path: PathBuf,
    failure: Once,
}

impl StateFolder {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, failure: Once::new() }
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub(crate) fn read(&self, name: &str) -> io::Result<String> {
        fs::read_to_string(self.file(name))
    }

    /// Replaces a file in one step, with mode 0600, and returns whether that worked.
    ///
    /// A server runs without its state, so only the first failure is logged.
    pub(crate) fn write(&self, name: &str, content: &str) -> bool {
        let Err(error) = self.replace(name, content) else { return true };
        self.failure.call_once(|| {
            let folder = &self.path;
            tracing::warn!(?folder, %error, "cannot write the state folder; choose another with --state-dir");
        });
        false
    }

    fn replace(&self, name: &str, content: &str) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        let mut file = NamedTempFile::new_in(&self.path)?;
        file.write_all(content.as_bytes())?;
        Ok(file.persist(self.file(name)).map(drop)?)
    }
}
