//! The files of a folder that are never served.

use std::path::Path;

/// Letter case does not count, because it does not on every file system.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DeniedFiles {
    /// Each in the form of [`normalize`].
    files: Vec<String>,
    directories: Vec<String>,
    /// Each with a leading dot and a final slash.
    extensions: Vec<String>,
}

impl DeniedFiles {
    pub(crate) fn add_file(&mut self, path: &str) {
        self.files.push(normalize(path));
    }

    pub(crate) fn add_directory(&mut self, path: &str) {
        self.directories.push(normalize(path));
    }

    pub(crate) fn add_extension(&mut self, extension: &str) {
        self.extensions.push(format!(".{}/", extension.trim_start_matches('.').to_lowercase()));
    }

    /// Whether `relative`, a path inside the folder, is denied.
    pub(crate) fn contains(&self, relative: &Path) -> bool {
        if self.files.is_empty() && self.directories.is_empty() && self.extensions.is_empty() {
            return false;
        }
        let path = normalize(&relative.to_string_lossy());
        self.files.contains(&path)
            || self.directories.iter().any(|directory| path.starts_with(directory))
            || self.extensions.iter().any(|extension| path.ends_with(extension))
    }
}

/// In lower case, with no empty or dot segment, and with a slash after each segment.
fn normalize(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            name => segments.push(name.to_lowercase() + "/"),
        }
    }
    segments.concat()
}
