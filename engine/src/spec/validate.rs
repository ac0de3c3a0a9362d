//! The one validator. Builders, files, the admin API and `cofferdam check` all end here.

use std::collections::HashSet;

use super::{AppSpec, ServerSpec};
use crate::error::{Cause, ServerError};

/// What is wrong with one part of a server.
pub struct Problem {
    /// The part's kind and name, such as `pool` and `host/shop`. `None` for the whole server.
    pub part: Option<(&'static str, String)>,
    pub cause: Cause,
}

impl From<Problem> for ServerError {
    fn from(problem: Problem) -> Self {
        match problem.part {
            Some((kind, name)) => Self::part(kind, &name, problem.cause),
            None => Self::server(problem.cause),
        }
    }
}

/// The problems found so far.
#[derive(Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn first(self) -> Result<(), ServerError> {
        self.0.into_iter().next().map_or(Ok(()), |problem| Err(problem.into()))
    }

    pub fn add(&mut self, kind: &'static str, name: &str, cause: impl Into<Cause>) {
        self.0.push(Problem { part: Some((kind, name.to_owned())), cause: cause.into() });
    }

    pub fn check<T>(
        &mut self,
        kind: &'static str,
        name: &str,
        result: Result<T, impl Into<Cause>>,
    ) {
        if let Err(cause) = result {
            self.add(kind, name, cause);
        }
    }

    fn check_names(&mut self, kind: &'static str, names: impl Iterator<Item = String>) {
        let mut seen = HashSet::new();
        for name in names {
            if name.is_empty() || name.contains(char::is_control) {
                self.add(kind, &name, "a name cannot be empty or hold control characters");
            } else if let Some(name) = seen.replace(name) {
                self.add(kind, &name, "the name is taken");
            }
        }
    }
}

impl ServerSpec {
    /// Finds every mistake that shows without reading a file or touching the system.
    pub fn validate(&self) -> Problems {
        let mut problems = Problems::default();
        problems.check_names("connection", self.connections.iter().map(|it| it.name.clone()));
        problems.check_names("application", self.apps.iter().map(|it| it.id.clone()));
        problems.check_names("pool", self.pools().map(|pool| pool.id));
        for pool in self.pools() {
            problems.check("pool", &pool.id, pool.workers.validate());
        }
        for connection in &self.connections {
            problems.check(connection.kind(), &connection.name, connection.validate());
        }
        for app in &self.apps {
            validate_app(app, &mut problems);
        }
        if let Err(cause) = self.responses.header_map() {
            problems.0.push(Problem { part: None, cause: cause.into() });
        }
        if let Err(cause) = self.router(|_| (), |_| (), |_, _| ()) {
            problems.0.push(Problem { part: None, cause: cause.into() });
        }
        problems
    }
}

fn validate_app(app: &AppSpec, problems: &mut Problems) {
    if app.pools.iter().filter(|pool| pool.group.is_none()).count() > 1 {
        problems.add("application", &app.id, "it has more than one base pool");
    }
    for mount in &app.mounts {
        if let super::HandlerSpec::Selector(spec) = &mount.handler {
            problems.check("application", &app.id, spec.0.validate());
        }
    }
}
