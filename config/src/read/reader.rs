//! The state of one run.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use super::Node;
use crate::diagnostic::{Diagnostic, Place, shorten, tidy};
use crate::files::Files;
use crate::jeus::table;
use crate::judge::Judge;
use crate::xml::{self, Element};
use crate::{Loader, Pool, PoolSummary, Report};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Serve,
    Check,
    /// Checking part of a file, where what is left out is only a warning.
    CheckFragment,
}

/// A pool and where it was written.
#[derive(Clone)]
pub(crate) struct PoolSite {
    pub(crate) pool: Pool,
    pub(crate) place: Place,
}

/// An upstream with `workers`, and where it was written.
#[derive(Clone)]
pub(crate) struct ProxySite {
    pub(crate) url: String,
    pub(crate) workers: usize,
    pub(crate) place: Place,
}

pub(crate) struct Reader<'a> {
    pub(crate) loader: &'a Loader,
    pub(crate) purpose: Cell<Purpose>,
    pub(crate) judge: Option<Judge<'a>>,
    /// Where each part of the current server is written, by kind and name.
    parts: RefCell<HashMap<(String, String), Place>>,
    report: RefCell<Report>,
    /// The first element that was skipped, and the names of them all.
    skipped: RefCell<Option<(Place, BTreeSet<String>)>>,
    pools: RefCell<Vec<PoolSite>>,
    proxies: RefCell<Vec<ProxySite>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(loader: &'a Loader, purpose: Purpose) -> Self {
        Self {
            loader,
            purpose: Cell::new(purpose),
            judge: None,
            parts: RefCell::default(),
            report: RefCell::default(),
            skipped: RefCell::default(),
            pools: RefCell::default(),
            proxies: RefCell::default(),
        }
    }

    pub(crate) fn files(&self) -> &Files {
        &self.loader.files
    }

    pub(crate) fn node(&'a self, element: &'a Element) -> Node<'a> {
        Node { reader: self, element, parent_row: Some(&table::FILE), is_lenient: false }
    }

    /// Returns the root element of a file that must exist.
    pub(crate) fn parse(&self, path: &Path) -> Option<Element> {
        let bytes = self.files().read(path).map_err(|error| self.unreadable(path, &error)).ok()?;
        self.parse_bytes(path, &bytes)
    }

    pub(crate) fn parse_bytes(&self, path: &Path, bytes: &[u8]) -> Option<Element> {
        xml::parse(path, bytes).map_err(|error| self.error(error)).ok()
    }

    /// A file that is absent is no mistake, but one that cannot be read is.
    pub(crate) fn read_if_present(&self, path: &Path) -> Option<Vec<u8>> {
        match self.files().read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            result => result.map_err(|error| self.unreadable(path, &error)).ok(),
        }
    }

    fn unreadable(&self, path: &Path, error: &io::Error) {
        let fix = match error.kind() {
            io::ErrorKind::IsADirectory => "name the XML file in it",
            io::ErrorKind::FileTooLarge => "see that it is the right file",
            _ => "check its path and permissions",
        };
        self.error(Place::whole(path).say(format!("the file cannot be read: {error}"), fix));
    }

    pub(crate) fn error(&self, diagnostic: Diagnostic) {
        self.report.borrow_mut().errors.push(diagnostic);
    }

    pub(crate) fn warn(&self, diagnostic: Diagnostic) {
        self.report.borrow_mut().warnings.push(diagnostic);
    }

    pub(crate) fn note(&self, diagnostic: Diagnostic) {
        self.report.borrow_mut().notes.push(diagnostic);
    }

    pub(crate) fn skip(&self, element: &Element) {
        let mut skipped = self.skipped.borrow_mut();
        let (_, names) = skipped.get_or_insert_with(|| (element.place.clone(), BTreeSet::new()));
        names.insert(shorten(&element.name));
    }

    pub(crate) fn has_errors(&self) -> bool {
        !self.report.borrow().errors.is_empty()
    }

    pub(crate) fn found_part(&self, kind: &str, name: &str, place: &Place) {
        self.parts.borrow_mut().insert((kind.to_owned(), name.to_owned()), place.clone());
    }

    /// Returns the parts that were found since the last call.
    pub(crate) fn take_parts(&self) -> HashMap<(String, String), Place> {
        self.parts.take()
    }

    pub(crate) fn found_pool(&self, site: PoolSite) {
        self.found_part("pool", &site.pool.id, &site.place);
        self.pools.borrow_mut().push(site);
    }

    /// Returns the pools that were found since the last call.
    pub(crate) fn take_pools(&self) -> Vec<PoolSite> {
        self.pools.take()
    }

    pub(crate) fn found_proxy(&self, site: ProxySite) {
        self.proxies.borrow_mut().push(site);
    }

    /// Returns the upstreams with `workers` that were found since the last call.
    pub(crate) fn take_proxies(&self) -> Vec<ProxySite> {
        self.proxies.take()
    }

    pub(crate) fn list_pool(&self, summary: PoolSummary) {
        self.report.borrow_mut().pools.push(summary);
    }

    pub(crate) fn finish(self, first_file: &Path) -> Report {
        if let Some((place, names)) = self.skipped.take() {
            let names = names.iter().map(|name| format!("<{name}>")).collect::<Vec<_>>().join(", ");
            let cause = format!("settings for Java and JEUS are skipped: {names}");
            self.note(place.say(cause, "they can stay in the files"));
        }
        let report = self.report.into_inner();
        Report {
            ok: report.errors.is_empty(),
            errors: tidy(report.errors, first_file),
            warnings: tidy(report.warnings, first_file),
            notes: tidy(report.notes, first_file),
            pools: report.pools,
        }
    }
}
