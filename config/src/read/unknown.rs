//! Decides what becomes of an element that we do not read.

use super::Node;
use super::spelling::{is_misspelling, nearest};
use crate::diagnostic::shorten;
use crate::jeus::Row;

/// What becomes of the children that neither we nor the table of JEUS's elements know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unknown {
    /// Mistakes: we know all that this element can hold.
    Refuse,
    /// Likely mistakes, which do nothing.
    Warn,
    /// Settings for Java, unless they look like ours.
    Skip,
}

/// If one of these is misplaced or misspelt, the server would run without its protection.
const SECURITY_SETTINGS: [&str; 7] = [
    "ssl",
    "certificate-file",
    "key-file",
    "keystore-file",
    "blocked-url-patterns",
    "secret",
    "security",
];

/// Settings of ours that are easily put one level off, and where they belong.
const PARENTS: [(&str, &str); 36] = [
    ("ssl", "a <listener>, a <virtual-host> or a connector"),
    ("certificate-file", "the <ssl> of a <listener>"),
    ("key-file", "the <ssl> of a <listener>"),
    ("keystore-file", "the <ssl> of a <listener>"),
    ("blocked-url-patterns", "<web-engine>"),
    ("secret", "an <ajp13-listener> or a connector"),
    ("thread-pool", "a web connection, a <virtual-host> or <jeus-web-dd>"),
    ("thread-state-notify", "a pool"),
    ("max-queue", "a pool"),
    ("max-per-client", "a pool"),
    ("auto-fence", "a pool"),
    ("fence-by", "a pool"),
    ("spool-dir", "<web-engine>"),
    ("spool-limit", "<web-engine>"),
    ("max-thread-active-time", "<thread-state-notify>"),
    ("interrupt-thread", "<thread-state-notify>"),
    ("service-group", "the <thread-pool> of jeus-web-dd.xml"),
    ("http-listener", "<web-connections>"),
    ("ajp13-listener", "<web-connections>"),
    ("tcp-listener", "<web-connections>"),
    ("webtob-connector", "<web-connections>"),
    ("tmax-connector", "<web-connections>"),
    ("web-connections", "<web-engine>"),
    ("virtual-host", "<web-engine> or <target-server>"),
    ("max-post-size", "a web connection or a <handler>"),
    ("max-connections", "a web connection"),
    ("smtp-handler", "the <handler> of <system-logging>"),
    ("proxy", "a <handler>"),
    ("deny-download", "<jeus-web-dd>"),
    ("server-access-control", "a web connection that listens"),
    ("allowed-server", "a web connection that listens"),
    ("compression", "a web connection"),
    ("response-header", "<web-engine>"),
    ("default-error-page", "<web-engine>"),
    ("default-host-fallback", "<web-engine> or a <virtual-host>"),
    ("access-log", "<web-engine> or a <virtual-host>"),
];

/// Real elements of JEUS that are spelt nearly like ours.
const SIMILAR_JEUS_NAMES: [&str; 2] = ["ejb-engine", "read-timeout"];

/// Other words for `<ssl>`.
const SSL_SYNONYMS: [&str; 2] = ["tls", "secure"];

impl Node<'_> {
    /// Deals with every child that is not in `known`.
    pub(crate) fn check_children(self, known: &[&str], unknown: Unknown) {
        self.check_children_in(self.row(), known, unknown);
    }

    /// Like [`Self::check_children`], with the decisions of `row` wherever the element stands.
    pub(crate) fn check_children_as(self, row: &'static Row, known: &[&str], unknown: Unknown) {
        self.check_children_in(Some(row), known, unknown);
    }

    fn check_children_in(self, row: Option<&'static Row>, known: &[&str], unknown: Unknown) {
        for child in self.children_in(row).filter(|child| !known.contains(&child.name())) {
            if !child.apply_decision() {
                self.report_unknown(child, known, unknown);
            }
        }
        if unknown == Unknown::Refuse {
            self.only_attributes(&[]);
            if !self.raw_text().is_empty() {
                let cause = format!("<{}> holds text outside its settings", self.name());
                self.error(cause, "remove the text, or put it in a comment");
            }
        }
    }

    /// Whether a child looks like a misspelling of `name`.
    pub(crate) fn has_misspelt(self, name: &str) -> bool {
        self.children().any(|child| child.name() != name && is_misspelling(child.name(), name))
    }

    fn report_unknown(self, child: Node<'_>, known: &[&str], unknown: Unknown) {
        let name = child.name();
        let cause = format!("<{}> has no setting <{}>", self.name(), shorten(name));
        let name = if SSL_SYNONYMS.contains(&name) { "ssl" } else { name };
        let alike = known.iter().copied().filter(|known| is_misspelling(name, known));
        let meant = nearest(name, alike).filter(|_| !SIMILAR_JEUS_NAMES.contains(&name));
        let parent = PARENTS.iter().find(|(ours, _)| ours.eq_ignore_ascii_case(name));
        let (subject, fix) = match (meant, parent) {
            (Some(meant), _) => (meant, format!("change it to <{meant}>")),
            (None, Some((ours, parent))) => (*ours, format!("move it into {parent}")),
            (None, None) if unknown == Unknown::Skip => return child.skip(),
            (None, None) if unknown == Unknown::Warn => (name, "remove it: it does nothing".into()),
            (None, None) => {
                let nearest = nearest(name, known.iter().copied()).unwrap_or_default();
                (name, format!("remove it, or change it to the nearest name, <{nearest}>"))
            }
        };
        if unknown == Unknown::Refuse || SECURITY_SETTINGS.contains(&subject) {
            child.error(cause, fix);
        } else {
            child.warn(format!("{cause}, so it is ignored"), fix);
        }
    }
}
