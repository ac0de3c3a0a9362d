//! The access logs of `domain.xml`: the engine's and the virtual hosts'. A reload can change them.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arc_swap::ArcSwap;
use cofferdam_engine::ServerError;
use cofferdam_engine::spec::{AccessLogSpec, Problems};
use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::{AccessLog, Line, OpenLog};

type Logs = Vec<(AccessLogSpec, Arc<OpenLog>)>;

pub(crate) struct ConfiguredLogs {
    logs: ArcSwap<Logs>,
    has_any: AtomicBool,
    /// Whether the program has a log of its own, which takes the place of the engine's.
    is_overridden: bool,
}

impl ConfiguredLogs {
    pub(crate) fn new(is_overridden: bool) -> Self {
        Self { logs: ArcSwap::default(), has_any: false.into(), is_overridden }
    }

    fn wanted<'a>(&self, specs: &'a [AccessLogSpec]) -> impl Iterator<Item = &'a AccessLogSpec> {
        specs.iter().filter(|it| it.host_names.is_some() || !self.is_overridden)
    }

    /// Finds the logs that could not be written, and creates none.
    pub(crate) fn dry_run(&self, specs: &[AccessLogSpec], problems: &mut Problems) {
        let open = self.logs.load();
        for spec in self.wanted(specs).filter(|it| open.iter().all(|(_, log)| log.path != it.path))
        {
            problems.check("access log", &spec.path.to_string_lossy(), check_writable(&spec.path));
        }
    }

    /// Opens the logs that are not open yet. Dropping the result closes them.
    pub(crate) fn prepare(&self, specs: &[AccessLogSpec]) -> Result<Logs, ServerError> {
        let (old, mut new) = (self.logs.load_full(), Logs::new());
        for spec in self.wanted(specs) {
            let mut known = old.iter().chain(&new);
            let same = known.find(|(it, _)| it.path == spec.path && it.json == spec.json);
            let log = same.map_or_else(|| open(spec), |(_, log)| Ok(Arc::clone(log)))?;
            new.push((spec.clone(), log));
        }
        Ok(new)
    }

    /// Writes to `new` from now on, and closes the logs that it does not have.
    pub(crate) fn commit(&self, new: Logs) {
        let old = self.logs.load_full();
        let new = Arc::new(new);
        self.logs.store(Arc::clone(&new));
        // Closed here, because a selector that drops the last reference must not wait for the disk.
        for (_, log) in old.iter().filter(|it| !new.iter().any(|kept| Arc::ptr_eq(&kept.1, &it.1)))
        {
            log.close();
        }
        self.has_any.store(!new.is_empty(), Relaxed);
    }

    pub(crate) fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// Returns the lines that the open logs have lost, or `None` if there is no log.
    pub(crate) fn dropped(&self) -> Option<u64> {
        let logs = self.logs.load();
        // Several hosts may share one file.
        let distinct: std::collections::HashMap<_, _> =
            logs.iter().map(|(_, log)| (Arc::as_ptr(log), log.dropped())).collect();
        distinct.into_values().reduce(|a, b| a + b)
    }

    pub(crate) fn reopen(&self) {
        for (_, log) in self.logs.load().iter() {
            log.reopen();
        }
    }

    pub(crate) fn record(&self, host: Option<&str>, path: &str, line: &Line<'_>) {
        let logs = self.logs.load();
        let own = logs.iter().find(|(spec, _)| {
            spec.host_names.iter().flatten().any(|name| Some(name.as_str()) == host)
        });
        let engine = logs.iter().find(|(spec, _)| spec.host_names.is_none());
        let engine = engine.filter(|(_, log)| {
            own.is_none_or(|(spec, own_log)| !spec.is_exclusive && !Arc::ptr_eq(own_log, log))
        });
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        for (spec, log) in own.into_iter().chain(engine) {
            if !spec.excluded_extensions.iter().any(|it| it.eq_ignore_ascii_case(extension)) {
                log.record(line);
            }
        }
    }
}

fn open(spec: &AccessLogSpec) -> Result<Arc<OpenLog>, ServerError> {
    if let Some(folder) = spec.path.parent() {
        let made = DirBuilder::new().recursive(true).mode(0o750).create(folder);
        made.map_err(|cause| ServerError::part("access log", &spec.path.to_string_lossy(), cause))?;
    }
    AccessLog { path: spec.path.clone(), json: spec.json }.open().map(Arc::new)
}

/// Asks about the file, or else about the nearest folder above it that exists.
fn check_writable(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut answers = path.ancestors().map(|it| access(it, Access::WRITE_OK));
    Ok(answers.find(|answer| *answer != Err(Errno::NOENT)).unwrap_or(Ok(()))?)
}
