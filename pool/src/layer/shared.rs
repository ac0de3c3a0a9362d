//! What the clones of one layer share: the places, their limits, and the records for a monitor.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_router::{Parameters, RequestLabels, Target};
use foldhash::fast::RandomState;
use http::Method;
use http::request::Parts;

use super::records::Records;
use crate::admission::{
    Admission, Entry, FenceChange, FenceEvent, Label, LabelKind, Labels, Refusal, Settings,
};
use crate::sync::Mutex;

const DEFAULT_QUEUE: usize = 1024;
const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(30);
/// A name may come from a client, so it is cut to this many characters.
const LONGEST_NAME: usize = 200;

/// Reads tokio's clock, so that the layer agrees with its timer in a test that pauses time.
pub(super) fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

pub(super) struct Shared {
    pub(super) admission: Admission,
    pub(super) limits: Mutex<Limits>,
    pub(super) records: Records,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) places: usize,
    pub(super) queue: Option<usize>,
    pub(super) max_wait: Duration,
}

impl Limits {
    fn settings(self) -> Settings {
        let queue = self.queue.unwrap_or(usize::MAX);
        Settings::new(self.places).queue(queue).max_wait(self.max_wait).auto_fence(true)
    }
}

impl Shared {
    pub(super) fn new(places: usize) -> Self {
        let limits = Limits { places, queue: Some(DEFAULT_QUEUE), max_wait: DEFAULT_MAX_WAIT };
        Self {
            admission: Admission::new(limits.settings()),
            limits: Mutex::new(limits),
            records: Records::default(),
            hasher: RandomState::default(),
        }
    }

    pub(super) fn configure(&self, change: impl FnOnce(&mut Limits)) {
        let mut limits = self.limits.lock();
        change(&mut limits);
        self.admission.configure(limits.settings(), now());
    }

    /// Returns the request's labels, and what admission has decided.
    pub(super) fn enter(
        &self,
        head: &Parts,
        template: Option<&str>,
        request: &RequestLabels,
        now: Instant,
    ) -> (Labels, Result<Entry, Refusal>) {
        let (method, route) =
            template.map_or(("*", "(other)"), |it| (method_name(&head.method), it));
        let mut hasher = self.hasher.build_hasher();
        hasher.write(method.as_bytes());
        hasher.write(route.as_bytes());
        let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
        let parameters = Parameters::of(template, path);
        let target = Target { method: head.method.as_str(), host: "", path, query, parameters };
        let labels = Labels::of_request(hasher.finish(), request, &target);
        let name = |label: Label| match request.describe(&target, label.number) {
            Some(words) => words.into(),
            None => route_name(method, route),
        };
        self.tick(now);
        (labels, self.admission.enter_named(labels, name, now))
    }

    pub(super) fn label_name(&self, label: Label, name: Option<&str>, route: u64) -> Arc<str> {
        label.words(name, &self.route_name(route)).into()
    }

    pub(super) fn route_name(&self, route: u64) -> Arc<str> {
        let name = self.admission.name_of(Label::new(LabelKind::Route, route));
        name.unwrap_or_else(|| "a rare route".into())
    }

    /// Raises and lifts fences, if it is time to. Arriving and waiting requests do this in turn.
    pub(super) fn tick(&self, now: Instant) {
        let events = self.admission.tick_if_due(now);
        if !events.is_empty() {
            self.report(events);
        }
    }

    #[cold]
    fn report(&self, events: Vec<FenceEvent>) {
        let events = events
            .into_iter()
            .map(|it| (self.label_name(it.label, it.name.as_deref(), it.route), it));
        if self.records.is_monitored() {
            return self.records.fence_events.lock().extend(events);
        }
        for (label, FenceEvent { change, running, refused, .. }) in events {
            match change {
                FenceChange::Raised => {
                    tracing::warn!(%label, running, "fenced off requests that have stopped answering");
                }
                FenceChange::Lifted => tracing::info!(%label, refused, "lifted a fence"),
            }
        }
    }
}

/// Other methods share one name, or a client could make a new route with each request.
fn method_name(method: &Method) -> &str {
    match *method {
        Method::GET | Method::HEAD => "GET",
        Method::POST | Method::PUT | Method::PATCH | Method::DELETE | Method::OPTIONS => {
            method.as_str()
        }
        _ => "OTHER",
    }
}

fn route_name(method: &str, route: &str) -> Arc<str> {
    let printable = route.chars().map(|it| if it.is_control() { '?' } else { it });
    format!("{method} {}", printable.take(LONGEST_NAME).collect::<String>()).into()
}
