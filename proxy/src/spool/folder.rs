//! A server's `spool-dir` and `spool-limit`, which its pools share.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use cofferdam_pool::admission::Shares;

use super::{file, saturate};

/// Fails unless a spool file can be made in `dir`.
pub(crate) fn check_folder(dir: &Path) -> io::Result<()> {
    file::create(dir).map(drop)
}

#[derive(Clone, Debug)]
pub(crate) struct SpoolFolder {
    pub(super) settings: Arc<ArcSwap<Settings>>,
    pub(super) bytes: Shares,
}

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) dir: PathBuf,
    limit: u64,
}

impl SpoolFolder {
    pub(crate) fn new(dir: PathBuf, limit: u64) -> Self {
        let settings = Arc::new(ArcSwap::from_pointee(Settings { dir, limit }));
        Self { settings, bytes: Shares::new(saturate(limit)) }
    }

    /// Blocks, and applies new settings. Files that are open stay where they are.
    pub(crate) fn configure(&self, dir: PathBuf, limit: u64) {
        self.settings.store(Arc::new(Settings { dir, limit }));
        self.fit_to_disk();
    }

    /// Blocks, and holds the limit to three quarters of what the disk would have free without the
    /// spool. The application and the logs may need the rest.
    pub(super) fn fit_to_disk(&self) {
        let settings = self.settings.load_full();
        // A file system with no size reports no blocks.
        let disk = rustix::fs::statvfs(&settings.dir).ok().filter(|disk| disk.f_blocks > 0);
        let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let room = free.saturating_add(self.bytes.used() as u64) / 4 * 3;
        self.bytes.set_limit(saturate(settings.limit.min(room)));
    }

    pub(super) fn configured_limit(&self) -> u64 {
        self.settings.load().limit
    }
}
