//! The text of an element, and the types that it can stand for.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Node, choose_from};
use crate::diagnostic::{is_invisible, shorten};
use crate::files::Kind;

/// A year: more than any timeout needs, and safe to add to an `Instant`.
const MAX_MILLIS: i64 = 365 * 24 * 60 * 60 * 1000;
const MAX_NAME_CHARS: usize = 200;

/// Text that is trimmed and has its variables filled in.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    pub(crate) node: Node<'a>,
    pub(crate) text: String,
    /// What a message quotes: the text as written, because the environment may hold secrets.
    pub(crate) shown: String,
}

impl<'a> Value<'a> {
    pub(super) fn new(node: Node<'a>, text: &str, written: &str) -> Self {
        Self { node, text: text.to_owned(), shown: shorten(written) }
    }

    /// Reports the value as wrong. `problem` continues the sentence "which ...".
    pub(crate) fn refuse<T>(&self, problem: &str, fix: impl AsRef<str>) -> Option<T> {
        let cause = format!("<{}> has `{}`, which {problem}", self.node.name(), self.shown);
        self.node.error(cause, fix);
        None
    }

    /// Splits at commas. A stray comma is harmless, but a list of nothing else is a mistake.
    pub(crate) fn items(&self) -> Vec<Self> {
        let is_literal = self.text == self.node.raw_text();
        let items = self.text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let items: Vec<Self> = items
            .map(|item| Self::new(self.node, item, if is_literal { item } else { &self.shown }))
            .collect();
        if items.is_empty() {
            self.refuse::<()>("lists nothing", "give it a value, or remove it");
        }
        items
    }

    pub(crate) fn integer<T: TryFrom<i64>>(&self, range: RangeInclusive<i64>) -> Option<T> {
        self.number_in_range(range, "a whole number")
    }

    pub(crate) fn bytes<T: TryFrom<i64>>(&self, range: RangeInclusive<i64>) -> Option<T> {
        self.number_in_range(range, "a number of bytes")
    }

    pub(crate) fn millis(&self, least: i64) -> Option<Duration> {
        self.whole_millis(least).map(Duration::from_millis)
    }

    pub(crate) fn whole_millis(&self, least: i64) -> Option<u64> {
        self.number_in_range(least..=MAX_MILLIS, "a number of milliseconds")
    }

    /// A limit on a body, where -1 is none.
    pub(crate) fn body_limit(&self) -> Option<u64> {
        self.bytes(-1..=i64::MAX).map(|bytes: i64| u64::try_from(bytes).unwrap_or(u64::MAX))
    }

    /// Whether this is zero or less, which is how JEUS switches a setting off.
    pub(crate) fn is_off(&self) -> bool {
        self.text.parse().is_ok_and(|number: i64| number <= 0)
    }

    /// For a limit that cannot be switched off. Warns and returns `None` if the file tries to.
    pub(crate) fn warn_if_off(self) -> Option<Self> {
        if !self.is_off() {
            return Some(self);
        }
        let cause =
            format!("<{}> cannot be switched off, so its default applies", self.node.name());
        self.node.warn(cause, "give it a value above 0, or remove it");
        None
    }

    fn number_in_range<T: TryFrom<i64>>(
        &self,
        range: RangeInclusive<i64>,
        what: &str,
    ) -> Option<T> {
        let bounds = match (range.start(), range.end()) {
            (least, &i64::MAX) => format!("of {least} or more"),
            (least, most) => format!("from {least} to {most}"),
        };
        let digits = self.text.strip_prefix(['-', '+']).unwrap_or(&self.text);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let fix = format!("write {what} {bounds}, in digits only");
            return self.refuse("is not a whole number", fix);
        }
        let number = self.text.parse().ok().filter(|number| range.contains(number));
        number
            .and_then(|number| T::try_from(number).ok())
            .or_else(|| self.refuse("is out of range", format!("write {what} {bounds}")))
    }

    /// XML Schema's booleans, in any letter case.
    pub(crate) fn flag(&self) -> Option<bool> {
        match self.text.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => self.refuse("is not a boolean", "write `true` or `false`"),
        }
    }

    pub(crate) fn keyword<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&self.text)) {
            Some(&(_, choice)) => Some(choice),
            None => {
                let words = choices.iter().map(|&(word, _)| word);
                self.refuse("is not one of its choices", choose_from(&self.text, words))
            }
        }
    }

    pub(crate) fn name(&self) -> Option<String> {
        if is_name(&self.text) {
            return Some(self.text.clone());
        }
        let fix = format!("use at most {MAX_NAME_CHARS} visible characters, and no `/`");
        self.refuse("cannot be a name", fix)
    }

    /// The path, starting at the file that names it.
    pub(crate) fn path(&self) -> PathBuf {
        let base = self.node.location().file.parent().unwrap_or(Path::new(""));
        base.join(&self.text).components().collect()
    }

    pub(crate) fn existing_file(&self) -> Option<PathBuf> {
        let files = self.node.reader.files();
        let path = files.absolute(&self.path());
        match files.kind(&path) {
            Ok(Kind::File) => {
                self.node.reader.used_files.borrow_mut().push(path.clone());
                Some(path)
            }
            Ok(Kind::Folder) => self.refuse("is a folder", "name the file in it"),
            Err(error) => self.refuse(
                &format!("cannot be opened: {error}"),
                "correct the path; a relative one starts at the folder of this file",
            ),
        }
    }
}

/// Whether text can be part of a pool's id, a log line and a header.
pub(crate) fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.chars().count())
        && !text.contains(|c| c == '/' || is_invisible(c))
}
