//! The state of one run.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::Node;
use crate::diagnostic::{Diagnostic, Location, shorten, sort_and_dedup};
use crate::files::Files;
use crate::jeus::table;
use crate::validator::Validator;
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
pub(crate) struct LocatedPool {
    pub(crate) pool: Pool,
    pub(crate) location: Location,
}

/// An upstream with `workers`, and where it was written.
#[derive(Clone)]
pub(crate) struct LocatedProxy {
    pub(crate) url: String,
    pub(crate) workers: usize,
    pub(crate) location: Location,
}

pub(crate) struct Reader<'a> {
    pub(crate) loader: &'a Loader,
    pub(crate) purpose: Cell<Purpose>,
    pub(crate) validator: Option<Validator<'a>>,
    /// Where each part of the current server is written, by kind and name.
    parts: RefCell<HashMap<(String, String), Location>>,
    report: RefCell<Report>,
    /// The first element that was skipped, and the names of them all.
    skipped: RefCell<Option<(Location, BTreeSet<String>)>>,
    pools: RefCell<Vec<LocatedPool>>,
    proxies: RefCell<Vec<LocatedProxy>>,
    /// The XML files, and the files that they name.
    pub(crate) used_files: RefCell<Vec<PathBuf>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(loader: &'a Loader, purpose: Purpose) -> Self {
        Self {
            loader,
            purpose: Cell::new(purpose),
            validator: None,
            parts: RefCell::default(),
            report: RefCell::default(),
            skipped: RefCell::default(),
            pools: RefCell::default(),
            proxies: RefCell::default(),
            used_files: RefCell::default(),
        }
    }

    pub(crate) fn files(&self) -> &Files {
        &self.loader.files
    }

    pub(crate) fn node(&'a self, element: &'a Element) -> Node<'a> {
        Node { reader: self, element, parent_row: Some(&table::FILE) }
    }

    /// Reads a file that must exist.
    pub(crate) fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.files().read(path).map_err(|error| self.unreadable(path, &error)).ok()
    }

    pub(crate) fn parse(&self, path: &Path, bytes: &[u8]) -> Option<Element> {
        self.used_files.borrow_mut().push(self.files().absolute(path));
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
        self.error(
            Location::whole(path).diagnostic(format!("the file cannot be read: {error}"), fix),
        );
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
        let (_, names) = skipped.get_or_insert_with(|| (element.location.clone(), BTreeSet::new()));
        names.insert(shorten(&element.name));
    }

    pub(crate) fn has_errors(&self) -> bool {
        !self.report.borrow().errors.is_empty()
    }

    pub(crate) fn record_part(&self, kind: &str, name: &str, location: &Location) {
        self.parts.borrow_mut().insert((kind.to_owned(), name.to_owned()), location.clone());
    }

    /// Returns the parts that were found since the last call.
    pub(crate) fn take_parts(&self) -> HashMap<(String, String), Location> {
        self.parts.take()
    }

    pub(crate) fn record_pool(&self, site: LocatedPool) {
        self.record_part("pool", &site.pool.id, &site.location);
        self.pools.borrow_mut().push(site);
    }

    /// Returns the pools that were found since the last call.
    pub(crate) fn take_pools(&self) -> Vec<LocatedPool> {
        self.pools.take()
    }

    pub(crate) fn record_proxy(&self, site: LocatedProxy) {
        self.proxies.borrow_mut().push(site);
    }

    /// Returns the upstreams with `workers` that were found since the last call.
    pub(crate) fn take_proxies(&self) -> Vec<LocatedProxy> {
        self.proxies.take()
    }

    pub(crate) fn list_pool(&self, summary: PoolSummary) {
        self.report.borrow_mut().pools.push(summary);
    }

    pub(crate) fn finish(self, first_file: &Path) -> Report {
        if let Some((location, names)) = self.skipped.take() {
            let names = names.iter().map(|name| format!("<{name}>")).collect::<Vec<_>>().join(", ");
            let cause = format!("settings for Java and JEUS are skipped: {names}");
            self.note(location.diagnostic(cause, "they can stay in the files"));
        }
        let report = self.report.into_inner();
        Report {
            ok: report.errors.is_empty(),
            errors: sort_and_dedup(report.errors, first_file),
            warnings: sort_and_dedup(report.warnings, first_file),
            notes: sort_and_dedup(report.notes, first_file),
            pools: report.pools,
        }
    }
}
