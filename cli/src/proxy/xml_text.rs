//! Puts the values of flags into XML.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, ensure};

/// Any number of indented lines, to follow the end of a line in a template.
pub(super) struct Lines {
    indent: usize,
    pub(super) text: String,
}

impl Lines {
    pub(super) fn new(indent: usize) -> Self {
        Self { indent, text: String::new() }
    }

    pub(super) fn add(&mut self, line: impl Display) {
        self.text += &format!("\n{}{line}", " ".repeat(self.indent));
    }
}

/// Keeps `text` from being read as markup, or as a variable of the environment.
pub(super) fn escape(text: &str) -> anyhow::Result<String> {
    ensure!(!text.contains(char::is_control), "{text:?} has a control character");
    Ok(text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace("${", "$${"))
}

pub(super) fn escape_path(path: &Path) -> anyhow::Result<String> {
    escape(path.to_str().with_context(|| format!("the path {path:?} is not UTF-8"))?)
}
