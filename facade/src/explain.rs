//! Shows the five steps by which a URL gets its pool.

use std::fmt;

use cofferdam_router::{Connection, Step};
use http::Uri;

use crate::ServerError;
use crate::request::canonical;
use crate::spec::{ListenerSpec, ServerSpec};

/// How a URL gets its pool. It displays as a table of the five steps.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
pub struct Explanation {
    pool: String,
    step: u8,
    connection: String,
    virtual_host: Option<String>,
    application: String,
    context_path: String,
    path: String,
    /// The URI of the service group that matched.
    group_uri: Option<String>,
    steps: Vec<Candidate>,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
struct Candidate {
    step: u8,
    level: String,
    pool: Option<String>,
}

impl Explanation {
    /// Returns the id of the pool.
    pub fn pool(&self) -> &str {
        &self.pool
    }

    /// Returns the step that decided, from 1 to 5.
    pub fn step(&self) -> u8 {
        self.step
    }

    pub(crate) fn new(
        spec: &ServerSpec,
        url: &str,
        connection: Option<&str>,
    ) -> Result<Self, ServerError> {
        let refused = |cause: String| ServerError::part("URL", url, cause);
        let is_bare = !url.starts_with('/') && !url.contains("://");
        let uri: Uri = if is_bare { format!("http://{url}").parse() } else { url.parse() }
            .map_err(|it| refused(format!("{it}")))?;
        let connection = connection_for(spec, &uri, connection)?;
        let authority = uri.authority().map_or("", |it| it.as_str());
        let (host, path) = canonical(&spec.blocked, authority, uri.path())
            .map_err(|cause| refused(format!("{cause} (400)")))?;
        let router = spec.router(|id| id, |index| &spec.apps[index], |_, _| ());
        let (router, own_pool) = (router.map_err(ServerError::server)?, connection.pool_id());
        let route =
            router.route(Connection::new(&own_pool).pinned(connection.is_pinned()), &host, &path);
        let route = route.ok_or_else(|| refused("no application claims it (404)".into()))?;
        let candidate = |step: Step| Candidate {
            step: step.number(),
            level: step.to_string(),
            pool: route.candidate(step).cloned(),
        };
        Ok(Self {
            pool: route.pool().clone(),
            step: route.step().number(),
            connection: connection.name.clone(),
            virtual_host: route.virtual_host().map(Into::into),
            application: route.context().id.clone(),
            context_path: route.context_path().into(),
            path: path.to_string(),
            group_uri: route.group_prefix().map(Into::into),
            steps: Step::ALL.iter().copied().map(candidate).collect(),
        })
    }
}

/// The connection of this name, or else the listener on the URL's port, or else the first.
fn connection_for<'a>(
    spec: &'a ServerSpec,
    uri: &Uri,
    name: Option<&str>,
) -> Result<&'a ListenerSpec, ServerError> {
    let mut connections = spec.connections.iter();
    if let Some(name) = name {
        let named = connections.find(|it| it.name == name);
        return named.ok_or_else(|| ServerError::unknown("connection", name));
    }
    let default_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
    let suffix = format!(":{}", uri.port_u16().unwrap_or(default_port));
    let on_port = connections.find(|it| it.port().is_some_and(|it| it.address.ends_with(&suffix)));
    on_port.or(spec.connections.first()).ok_or_else(|| ServerError::Unknown("connection".into()))
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "path         {}", self.path)?;
        writeln!(f, "connection   {}", self.connection)?;
        writeln!(f, "host         {}", self.virtual_host.as_deref().unwrap_or("the default host"))?;
        writeln!(f, "application  {} at {}\n", self.application, self.context_path)?;
        for Candidate { step, level, pool } in &self.steps {
            write!(f, "{step}. {level:<18} {}", pool.as_deref().unwrap_or("-"))?;
            if let Some(uri) =
                self.group_uri.as_ref().filter(|_| *step == Step::ServiceGroup.number())
            {
                write!(f, " (matches {uri})")?;
            }
            writeln!(f, "{}", if *step == self.step { "  <- decides" } else { "" })?;
        }
        write!(f, "\npool         {}", self.pool)
    }
}
