//! Finds a server's state folder.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs};

use cofferdam::ServerBuilder;
pub(crate) use cofferdam_telemetry::StateFolder;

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
        match self {
            Self::Chosen(folder) => StateFolder::new(folder.clone()),
            Self::Shared(root) => StateFolder::of_listener(root, address),
        }
    }

    pub(crate) fn give_to(&self, builder: ServerBuilder) -> ServerBuilder {
        match self {
            Self::Chosen(folder) => builder.state_dir(folder),
            Self::Shared(root) => builder.state_dir_in(root),
        }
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
