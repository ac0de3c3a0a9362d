//! The files that the server reads or writes for itself, which no folder serves.

use std::collections::{BTreeSet, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwapOption;

/// How long a look at the disk is trusted, for a file that has not changed since.
const LIFETIME: Duration = Duration::from_secs(1);
/// Where the log goes, which may be a file.
const OUTPUTS: [&str; 2] = ["/dev/stdout", "/dev/stderr"];

#[derive(Default)]
pub(crate) struct OwnFiles {
    paths: BTreeSet<PathBuf>,
    resolved: ArcSwapOption<Resolved>,
}

/// What the paths led to at one time. Keys are renewed and logs are rotated while a server runs.
struct Resolved {
    at: SystemTime,
    /// Each file's device and inode, which a hard link shares.
    inodes: HashSet<(u64, u64)>,
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl OwnFiles {
    pub(crate) fn new(paths: impl Iterator<Item = PathBuf>) -> Self {
        let paths = paths.chain(OUTPUTS.map(PathBuf::from)).chain(std::env::current_exe().ok());
        Self { paths: paths.collect(), resolved: ArcSwapOption::empty() }
    }

    /// Whether the file `found` in the served folder `root` is one of them. Both are canonical.
    pub(crate) fn contains(&self, root: &Path, found: &Path, metadata: &Metadata) -> bool {
        // File times may be rounded down to a second.
        let changed = UNIX_EPOCH + Duration::from_secs(metadata.ctime().max(0).cast_unsigned() + 1);
        let is_current =
            |it: &Resolved| changed < it.at && it.at.elapsed().is_ok_and(|age| age < LIFETIME);
        let own = self.resolved.load_full().filter(|it| is_current(it)).unwrap_or_else(|| {
            let resolved = std::sync::Arc::new(self.resolve());
            self.resolved.store(Some(resolved.clone()));
            resolved
        });
        // A folder that holds the whole site, as `/tmp` may, is not only the server's.
        let holds_it = |folder: &PathBuf| found.starts_with(folder) && !root.starts_with(folder);
        own.inodes.contains(&(metadata.dev(), metadata.ino()))
            || own.folders.iter().any(holds_it)
            || own.files.iter().any(|file| is_numbered_copy(found, file))
    }

    fn resolve(&self) -> Resolved {
        let at = SystemTime::now();
        let mut own = Resolved { at, inodes: HashSet::new(), files: vec![], folders: vec![] };
        for path in &self.paths {
            match path.metadata() {
                Ok(metadata) if metadata.is_dir() => own.folders.extend(path.canonicalize()),
                Ok(metadata) => {
                    own.inodes.insert((metadata.dev(), metadata.ino()));
                    own.files.extend(path.canonicalize());
                }
                // A log has no file between its rotation and the signal to reopen it.
                Err(_) => {
                    let folder =
                        path.parent().and_then(|it| Path::new(".").join(it).canonicalize().ok());
                    own.files.extend(folder.zip(path.file_name()).map(|(it, name)| it.join(name)));
                }
            }
        }
        own
    }
}

/// Whether it is named as a rotation names its copies: `hits.1` or `hits-20260101.gz` for `hits`.
fn is_numbered_copy(found: &Path, own: &Path) -> bool {
    let [found, own] = [found, own].map(|path| path.as_os_str().as_encoded_bytes());
    let Some(rest @ [b'.' | b'-' | b'_', b'0'..=b'9', ..]) = found.strip_prefix(own) else {
        return false;
    };
    let mut suffixes = rest.split(|byte| matches!(byte, b'.' | b'-' | b'_'));
    suffixes.all(|suffix| str::from_utf8(suffix).is_ok_and(super::sensitive::is_wrapper))
}
