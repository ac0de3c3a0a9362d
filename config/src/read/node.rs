//! An element that is being read.

use std::io;

use super::{Purpose, Reader, Value, environment};
use crate::Secret;
use crate::diagnostic::{Location, shorten};
use crate::jeus::Row;
use crate::xml::Element;

const JEUS_ATTRIBUTES: [&str; 2] = ["version", "schemaLocation"];

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) reader: &'a Reader<'a>,
    pub(super) element: &'a Element,
    /// Its parent's row in the table of JEUS's elements.
    pub(super) parent_row: Option<&'static Row>,
}

impl<'a> Node<'a> {
    pub(crate) fn name(self) -> &'a str {
        &self.element.name
    }

    pub(crate) fn location(self) -> &'a Location {
        &self.element.location
    }

    pub(super) fn row(self) -> Option<&'static Row> {
        self.parent_row?.child(self.name())
    }

    pub(crate) fn error(self, cause: impl AsRef<str>, fix: impl AsRef<str>) {
        self.reader.error(self.location().diagnostic(cause, fix));
    }

    pub(crate) fn warn(self, cause: impl AsRef<str>, fix: impl AsRef<str>) {
        self.reader.warn(self.location().diagnostic(cause, fix));
    }

    pub(crate) fn note(self, cause: impl AsRef<str>, fix: impl AsRef<str>) {
        self.reader.note(self.location().diagnostic(cause, fix));
    }

    /// Reports something that a server needs and that a fragment may leave out.
    pub(crate) fn report_missing(self, cause: impl AsRef<str>, fix: impl AsRef<str>) {
        match self.reader.purpose.get() {
            Purpose::CheckFragment => self.warn(cause, format!("in a server, {}", fix.as_ref())),
            Purpose::Serve | Purpose::Check => self.error(cause, fix),
        }
    }

    /// Reports a path that is not there. A check may be of files for another machine, so it warns.
    pub(crate) fn report_missing_path(self, what: &str, error: &io::Error) {
        let cause = format!("{what} is missing on this machine: {error}");
        let fix = "create it or correct the path; a relative one starts at the folder of this file";
        match self.reader.purpose.get() {
            Purpose::Serve => self.error(cause, fix),
            Purpose::Check | Purpose::CheckFragment => self.warn(cause, fix),
        }
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Node<'a>> {
        self.children_in(self.row())
    }

    pub(super) fn children_in(self, row: Option<&'static Row>) -> impl Iterator<Item = Node<'a>> {
        self.element.children.iter().map(move |element| Node { element, parent_row: row, ..self })
    }

    /// The children of a name that may repeat.
    pub(crate) fn all(self, name: &'static str) -> impl Iterator<Item = Node<'a>> {
        self.children().filter(move |child| child.name() == name)
    }

    pub(crate) fn has(self, name: &'static str) -> bool {
        self.all(name).next().is_some()
    }

    /// The child of a name that may appear once.
    pub(crate) fn child(self, name: &'static str) -> Option<Node<'a>> {
        let mut found = self.all(name);
        let first = found.next()?;
        for repeat in found {
            let cause = format!("<{}> has <{name}> more than once", self.name());
            repeat.error(cause, format!("keep this one or that of line {}", first.location().line));
        }
        Some(first)
    }

    /// The value of an optional child.
    pub(crate) fn get(self, name: &'static str) -> Option<Value<'a>> {
        self.child(name)?.value()
    }

    /// The value of a child that a server needs.
    pub(crate) fn require(self, name: &'static str, example: &str) -> Option<Value<'a>> {
        self.expect(name, example);
        self.get(name)
    }

    /// The items of a child that may both repeat and hold a comma-separated list.
    pub(crate) fn list(self, name: &'static str) -> Vec<Value<'a>> {
        self.all(name).filter_map(Node::value).flat_map(|value| value.items()).collect()
    }

    /// Reports a child that a server needs, unless it is there, or is reported as misspelt.
    pub(crate) fn expect(self, name: &'static str, example: &str) {
        if !self.has(name) && !self.has_misspelt(name) {
            let fix = format!("add one, such as <{name}>{example}</{name}>");
            self.report_missing(format!("<{}> has no <{name}>", self.name()), fix);
        }
    }

    /// The value of an optional child that JEUS may write empty.
    pub(crate) fn get_if_filled(self, name: &'static str) -> Option<Value<'a>> {
        self.child(name).filter(|child| !child.is_blank())?.value()
    }

    pub(crate) fn flag(self, name: &'static str) -> Option<bool> {
        self.get(name)?.flag()
    }

    pub(crate) fn is_blank(self) -> bool {
        self.element.children.is_empty() && self.element.text.trim().is_empty()
    }

    /// The text as written, with no check and no variable filled in.
    pub(crate) fn raw_text(self) -> &'a str {
        self.element.text.trim()
    }

    pub(crate) fn value(self) -> Option<Value<'a>> {
        let text = self.text()?;
        Some(Value::new(self, text.trim(), self.raw_text()))
    }

    pub(crate) fn attribute(self, name: &str) -> Option<Value<'a>> {
        let (_, raw) = self.element.attributes.iter().find(|(key, _)| key == name)?;
        Some(Value::new(self, self.expand(raw)?.trim(), raw))
    }

    /// Refuses attributes other than `known`. Call it before the element's text or children are
    /// read, or else it may have only JEUS's own.
    pub(crate) fn only_attributes(self, known: &[&str]) {
        if self.element.attributes_checked.replace(true) {
            return;
        }
        let keys = self.element.attributes.iter().map(|(key, _)| key.as_str());
        for key in keys.filter(|key| !known.contains(key) && !JEUS_ATTRIBUTES.contains(key)) {
            let fix = match known {
                [] => "write settings as child elements".to_owned(),
                _ => format!("use `{}`", known.join("` or `")),
            };
            self.error(format!("<{}> has no attribute `{}`", self.name(), shorten(key)), fix);
        }
    }

    /// A value that is never quoted. What comes from the environment is not even trimmed.
    pub(crate) fn secret(self) -> Option<Secret> {
        self.text().map(Secret)
    }

    fn text(self) -> Option<String> {
        let name = self.name();
        self.only_attributes(&[]);
        if !self.element.children.is_empty() {
            self.error(format!("<{name}> holds elements"), "give it text only");
            return None;
        }
        let text = self.expand(self.raw_text())?;
        if text.trim().is_empty() {
            self.error(format!("<{name}> is empty"), "give it a value, or remove it");
            return None;
        }
        Some(text)
    }

    fn expand(self, raw: &str) -> Option<String> {
        let name = self.name();
        if raw.contains(char::REPLACEMENT_CHARACTER) {
            self.error(
                format!("<{name}> holds bytes that are not valid in the file's encoding"),
                "save the file as UTF-8, or name its encoding in the first line, as in \
                 <?xml version=\"1.0\" encoding=\"EUC-KR\"?>",
            );
            return None;
        }
        environment::expand(self, raw)
    }
}
