//! What becomes of each element of JEUS 7 and 8.
//!
//! The reader consults [`table`] for every element that it does not read itself. A test checks
//! `docs/migrating.md` against it.

pub(crate) mod table;
#[cfg(test)]
mod tests;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// A module of `schema` reads it.
    Honoured,
    /// Nothing is lost without it. It is named in one note.
    Skipped,
    /// It is ignored, and a warning says what is lost.
    Warning { loss: &'static str, fix: &'static str },
    /// It protects something, or the server cannot work without it, so it is an error.
    Refused { reason: &'static str, fix: &'static str },
}

/// One element. A child that has no row shares its decision, unless that is `Honoured`.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) decision: Decision,
    /// Values that ask for nothing, such as JEUS's default. They get no warning or error.
    pub(crate) harmless: &'static [&'static str],
    /// The element inside it whose values a warning quotes.
    pub(crate) quoted: Option<&'static str>,
    children: &'static [Row],
    sections: &'static [&'static Section],
}

/// Rows that the manual lists under one heading. Several elements may hold the same section.
pub(crate) struct Section {
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual's test shows it"))]
    title: &'static str,
    rows: &'static [Row],
}

const fn row(name: &'static str, decision: Decision) -> Row {
    Row { name, decision, harmless: &[], quoted: None, children: &[], sections: &[] }
}

const fn honoured(name: &'static str) -> Row {
    row(name, Decision::Honoured)
}

const fn skipped(name: &'static str) -> Row {
    row(name, Decision::Skipped)
}

const fn warning(name: &'static str, (loss, fix): (&'static str, &'static str)) -> Row {
    row(name, Decision::Warning { loss, fix })
}

const fn refused(name: &'static str, (reason, fix): (&'static str, &'static str)) -> Row {
    row(name, Decision::Refused { reason, fix })
}

impl Row {
    const fn unless(self, harmless: &'static [&'static str]) -> Self {
        Self { harmless, ..self }
    }

    const fn quoting(self, name: &'static str) -> Self {
        Self { quoted: Some(name), ..self }
    }

    const fn with(self, children: &'static [Row]) -> Self {
        Self { children, ..self }
    }

    const fn holds(self, sections: &'static [&'static Section]) -> Self {
        Self { sections, ..self }
    }

    fn rows(&self) -> impl Iterator<Item = &'static Row> + use<> {
        self.children.iter().chain(self.sections.iter().flat_map(|section| section.rows))
    }

    pub(crate) fn child(&self, name: &str) -> Option<&'static Row> {
        self.rows().find(|row| row.name == name)
    }

    pub(crate) fn refused_children(&self) -> impl Iterator<Item = &'static str> {
        self.rows().filter(|row| matches!(row.decision, Decision::Refused { .. })).map(|it| it.name)
    }
}
