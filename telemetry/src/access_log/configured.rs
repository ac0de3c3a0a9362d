//! The access logs of `domain.xml`: the engine's and the virtual hosts'. A reload can change them.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arc_swap::ArcSwap;
use cofferdam_engine::spec::AccessLogSpec;

use super::{AccessLog, Line, OpenLog};

pub(crate) struct ConfiguredLogs {
    logs: ArcSwap<Vec<(AccessLogSpec, Arc<OpenLog>)>>,
    has_any: AtomicBool,
    /// Whether the program has a log of its own, which takes the place of the engine's.
    is_overridden: bool,
}

impl ConfiguredLogs {
    pub(crate) fn new(is_overridden: bool) -> Self {
        Self { logs: ArcSwap::default(), has_any: false.into(), is_overridden }
    }

    /// Opens the new logs, and closes those that are no longer wanted.
    ///
    /// One that cannot be opened is only a warning, because release 0.1.0 started without it.
    pub(crate) fn configure(&self, specs: &[AccessLogSpec]) {
        let (old, mut new) = (self.logs.load_full(), Vec::<(AccessLogSpec, _)>::new());
        for spec in specs.iter().filter(|it| it.host_names.is_some() || !self.is_overridden) {
            let mut known = old.iter().chain(&new);
            let same = known.find(|(it, _)| it.path == spec.path && it.json == spec.json);
            let log = same.map(|(_, log)| Arc::clone(log)).or_else(|| open(spec));
            new.extend(log.map(|log| (spec.clone(), log)));
        }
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

fn open(spec: &AccessLogSpec) -> Option<Arc<OpenLog>> {
    // If this fails, so does the opening, which says why.
    _ = spec.path.parent().map(fs::create_dir_all);
    let log = if spec.json { AccessLog::json(&spec.path) } else { AccessLog::combined(&spec.path) };
    let warn = |error| tracing::warn!("{error}; its requests are not logged until a reload");
    log.open().map(Arc::new).map_err(warn).ok()
}
