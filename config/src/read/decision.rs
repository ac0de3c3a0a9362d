//! Carries out the table's decision for an element of JEUS that is not read.

use super::{Node, summarize};
use crate::diagnostic::shorten;
use crate::jeus::{Decision, Row};

impl<'a> Node<'a> {
    /// Skips it, warns of it or refuses it. Returns false if the table leaves it to the caller.
    pub(crate) fn apply_decision(self) -> bool {
        let Some(row) = self.row() else { return false };
        let name = self.name();
        match row.decision {
            Decision::Honoured => return false,
            Decision::Skipped => {
                self.skip();
                for child in self.children() {
                    child.apply_decision();
                }
                // A template is a whole server that is not run.
                if name != "server-templates" {
                    self.refuse_protections_inside();
                }
            }
            Decision::Warning { .. } if self.is_blank() || self.has_only(row.harmless) => {
                self.skip()
            }
            // The protection is switched off. An empty `<secure/>` still asks for it.
            Decision::Refused { .. } if self.has_only(row.harmless) => {}
            Decision::Warning { loss, fix } => {
                self.warn(format!("<{name}>{} is ignored: {loss}", self.quotation(row)), fix);
            }
            Decision::Refused { reason, fix } => {
                self.error(format!("<{name}> cannot be honoured: {reason}"), fix);
            }
        }
        true
    }

    /// Names it in the note about the settings that do nothing here.
    pub(crate) fn skip(self) {
        self.reader.skip(self.element);
    }

    fn has_only(self, values: &[&str]) -> bool {
        match self.children().next() {
            Some(_) => self.children().all(|child| child.has_only(values)),
            None => values.iter().any(|value| value.eq_ignore_ascii_case(self.raw_text())),
        }
    }

    fn quotation(self, row: &Row) -> String {
        let mut values = Vec::new();
        if let Some(name) = row.quoted {
            self.collect_values(name, &mut values);
        }
        if values.is_empty() {
            return String::new();
        }
        format!(" of {}", summarize(values.iter().map(|it| format!("`{}`", shorten(it)))))
    }

    fn collect_values(self, name: &str, values: &mut Vec<&'a str>) {
        for child in self.children() {
            values.extend((child.name() == name).then(|| child.raw_text()));
            child.collect_values(name, values);
        }
    }
}
