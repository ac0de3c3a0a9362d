//! Errors, warnings and notes, each with its file and line.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::ser::{Serialize, SerializeStruct, Serializer};

/// An error, warning or note. It displays on one line, as `file:line: cause; fix`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file, by the path that led to it.
    pub file: PathBuf,
    /// The line, counted from 1. It is 0 if there are no lines, as in a file that cannot be read.
    pub line: usize,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.file.to_string_lossy()))?;
        if self.line > 0 {
            write!(f, ":{}", self.line)?;
        }
        write!(f, ": {}; {}", self.cause, self.fix)
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Diagnostic", 5)?;
        fields.serialize_field("file", &self.file.to_string_lossy())?;
        fields.serialize_field("line", &self.line)?;
        fields.serialize_field("message", &format!("{}; {}", self.cause, self.fix))?;
        fields.serialize_field("cause", &self.cause)?;
        fields.serialize_field("fix", &self.fix)?;
        fields.end()
    }
}

/// Why a load failed. It displays its errors, one a line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Every mistake. There is at least one.
    pub errors: Vec<Diagnostic>,
    /// The warnings, which may explain an error: a missing element is often a misspelt one.
    pub warnings: Vec<Diagnostic>,
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.errors.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// A line of a file.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) file: Rc<Path>,
    pub(crate) line: usize,
}

impl Location {
    pub(crate) fn whole(file: &Path) -> Self {
        Self { file: file.into(), line: 0 }
    }

    pub(crate) fn diagnostic(&self, cause: impl AsRef<str>, fix: impl AsRef<str>) -> Diagnostic {
        Diagnostic {
            file: self.file.to_path_buf(),
            line: self.line,
            cause: one_line(cause.as_ref()),
            fix: one_line(fix.as_ref()),
        }
    }
}

/// Sorts by file and line, and drops the repeats that a folder deployed twice gives.
pub(crate) fn sort_and_dedup(
    mut diagnostics: Vec<Diagnostic>,
    first_file: &Path,
) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
    diagnostics.sort_by_cached_key(|it| (it.file != first_file, it.file.clone(), it.line));
    diagnostics
}

/// Cuts a user's text to a length that a message can hold.
pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Characters that an editor does not show, and that come along when text is pasted. The two
/// joiners are not among them, because Persian words and emoji are spelt with those.
pub(crate) fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Spells out line breaks and other invisible characters, so that a value cannot forge a log line.
fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}
