//! Decides what becomes of an element that we do not read.

use super::Node;
use super::spelling::{misspelt, nearest, one_letter_off};
use crate::diagnostic::shorten;
use crate::jeus::Row;
use crate::schema::places;

/// What becomes of a child that is not JEUS's, and looks like no setting of ours.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unknown {
    /// An error: we know all that this element can hold.
    Refuse,
    /// A warning: it may be from a later version of JEUS.
    Warn,
    /// It is a setting for Java.
    Skip,
}

/// A name with one of these words asks for a protection, wherever it stands.
#[rustfmt::skip]
const PROTECTIVE_WORDS: &[&str] = &[
    "acl", "allowed", "allowlist", "auth", "blacklist", "blocked", "denied", "deny", "https", "ssl",
    "starttls", "tls", "whitelist",
];
/// So does one with these, where there are no settings for Java.
#[rustfmt::skip]
const NETWORK_WORDS: &[&str] = &[
    "access", "address", "allow", "bind", "cert", "certificate", "cipher", "crl", "host", "interface",
    "ip", "key", "keystore", "limit", "password", "port", "secure", "truststore",
];

impl<'a> Node<'a> {
    /// Deals with every child that is not in `known`.
    pub(crate) fn check_children(self, known: &[&'static str], unknown: Unknown) {
        self.check_children_in(self.row(), known, unknown);
    }

    /// Like [`Self::check_children`], with the decisions of `row` wherever the element stands.
    pub(crate) fn check_children_as(
        self,
        row: &'static Row,
        known: &[&'static str],
        unknown: Unknown,
    ) {
        self.check_children_in(Some(row), known, unknown);
    }

    fn check_children_in(
        self,
        row: Option<&'static Row>,
        known: &[&'static str],
        unknown: Unknown,
    ) {
        for child in self.children_in(row).filter(|child| !known.contains(&child.name())) {
            if !child.apply_decision() {
                let refused = row.into_iter().flat_map(Row::refused_children);
                self.report_unknown(child, known, refused, unknown);
            }
        }
        self.only_attributes(&[]);
        // Manuals print `...` for what they leave out.
        let is_text = |c: char| !c.is_whitespace() && !matches!(c, '.' | '…');
        if unknown != Unknown::Skip && self.raw_text().contains(is_text) {
            let cause = format!("<{}> holds text outside its settings", self.name());
            self.error(cause, "remove the text, or put it in a comment");
        }
    }

    /// Whether a child has been reported as a misspelling of `name`.
    pub(crate) fn has_misspelt(self, name: &str) -> bool {
        self.children().any(|child| child.element.meant.get() == Some(name))
    }

    fn report_unknown(
        self,
        child: Node<'_>,
        known: &[&'static str],
        refused: impl Iterator<Item = &'static str>,
        unknown: Unknown,
    ) {
        let cause = format!("<{}> has no setting <{}>", self.name(), shorten(child.name()));
        let name = if matches!(child.name(), "tls" | "secure") { "ssl" } else { child.name() };
        let meant = misspelt(name, known.iter().copied().chain(refused));
        if let Some(first) = meant.first() {
            child.element.meant.set(Some(first));
            return child.error(cause, format!("change it to <{}>", meant.join("> or <")));
        }
        if let Some(fix) = move_elsewhere(name, places::distinct_names()) {
            return child.error(cause, fix);
        }
        let nearest = nearest(name, known.iter().copied()).unwrap_or_default();
        let fix = format!("remove it, or change it to the nearest name, <{nearest}>");
        let is_protective = has_word(name, PROTECTIVE_WORDS)
            || unknown == Unknown::Warn && has_word(name, NETWORK_WORDS);
        match unknown {
            Unknown::Refuse => child.error(cause, fix),
            _ if is_protective => child.error(format!("{cause}, so it would protect nothing"), fix),
            Unknown::Warn => {
                child.warn(format!("{cause}, so it is ignored"), "remove it: it does nothing");
                child.refuse_protections_inside();
            }
            Unknown::Skip => {
                child.skip();
                child.refuse_protections_inside();
            }
        }
    }

    /// Looks through an element that is not read, for protections that would be lost with it.
    pub(super) fn refuse_protections_inside(self) {
        for child in self.children() {
            match move_elsewhere(child.name(), places::NEVER_FOR_JAVA.iter().copied()) {
                Some(fix) => {
                    let (name, parent) = (shorten(child.name()), shorten(self.name()));
                    child.error(format!("<{name}> is inside <{parent}>, which is not read"), fix);
                }
                None => child.refuse_protections_inside(),
            }
        }
    }
}

/// The fix for a name that is one of `ours`, or one letter from it.
fn move_elsewhere(name: &str, ours: impl Iterator<Item = &'static str>) -> Option<String> {
    let meant = one_letter_off(name, ours)?;
    let change =
        if meant == name { String::new() } else { format!("change it to <{meant}>, and ") };
    Some(format!("{change}move it into {}", places::of(meant)))
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(['-', '_']).any(|word| words.iter().any(|it| it.eq_ignore_ascii_case(word)))
}
