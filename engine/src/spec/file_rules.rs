//! Which files of a folder are served, where the default will not do.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileRules {
    pub denied: FileSet,
    /// Served although they look like keys, databases, source or backups. `denied` wins.
    pub allowed: FileSet,
}

/// Letter case does not count, because it does not on every file system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileSet {
    /// Files and directories, each as it is written and in the form of [`fold`].
    paths: Vec<(PathBuf, String)>,
    /// Each with a leading dot and a final slash.
    extensions: Vec<String>,
}

impl FileSet {
    /// Adds a file, or a directory with all that is below it.
    pub fn add_path(&mut self, text: &str) {
        let mut path = PathBuf::new();
        for segment in text.split(['/', '\\']) {
            match segment {
                "" | "." => {}
                ".." => _ = path.pop(),
                name => path.push(name),
            }
        }
        let folded = fold(&path);
        self.paths.push((path, folded));
    }

    pub fn add_extension(&mut self, extension: &str) {
        self.extensions.push(format!(".{}/", extension.trim_start_matches('.').to_lowercase()));
    }

    /// Whether `relative`, a path inside the folder, is in the set by its name.
    pub fn contains(&self, relative: &Path) -> bool {
        if self.paths.is_empty() && self.extensions.is_empty() {
            return false;
        }
        let path = fold(relative);
        self.paths.iter().any(|(_, listed)| path.starts_with(listed))
            || self.extensions.iter().any(|extension| path.ends_with(extension))
    }

    /// Whether a path of the set leads to `found` through a link. Both arguments are canonical.
    ///
    /// It reads the disk each time, because a release is often switched by moving a link.
    pub(crate) fn leads_to(&self, root: &Path, found: &Path) -> bool {
        let mut targets =
            self.paths.iter().filter_map(|(path, _)| root.join(path).canonicalize().ok());
        targets.any(|target| target.starts_with(root) && found.starts_with(target))
    }
}

/// In lower case, with a slash after each segment.
fn fold(path: &Path) -> String {
    path.iter().map(|name| name.to_string_lossy().to_lowercase() + "/").collect()
}
