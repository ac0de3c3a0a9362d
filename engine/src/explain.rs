//! Shows the five steps by which a URL gets its pool.

use std::fmt;

use cofferdam_router::{Connection, ResolveError, Resolved, Step};
use http::header::HOST;
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, Uri};

use crate::ServerError;
use crate::lifecycle::Running;
use crate::spec::{ListenerSpec, ServerSpec};

/// How a URL gets its pool. It displays as a table of the five steps.
#[derive(Clone, Debug, serde::Serialize)]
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
    route: Option<String>,
}

#[derive(Clone, Debug, serde::Serialize)]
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

    /// Returns the learned route, such as `GET /users/{id}`, if the server is running and the pool
    /// learns routes.
    pub fn route(&self) -> Option<&str> {
        self.route.as_deref()
    }

    /// Explains a request as the server would route it now.
    pub fn on_running_server(
        running: &Running,
        head: &Parts,
        connection: Option<&str>,
    ) -> Result<Self, ServerError> {
        let explanation = Self::of_request(&running.spec, head, connection)?;
        let route = running.bulkheads[&explanation.pool].routes().and_then(|routes| {
            let (method, value) = (head.method.as_str(), routes.fence_by_value(head));
            let value = value.as_deref().filter(|value| !value.is_empty());
            let route = routes.learner.peek(method, &explanation.path, value);
            Some(routes.learner.template(route)?.to_string())
        });
        Ok(Self { route, ..explanation })
    }

    /// Explains a request as a server with this spec would route it.
    pub fn of_request(
        spec: &ServerSpec,
        head: &Parts,
        connection: Option<&str>,
    ) -> Result<Self, ServerError> {
        let connection = connection_for(spec, &head.uri, connection)?;
        let mount = |app: usize, mount: usize| &spec.apps[app].mounts[mount];
        let router = spec.router(|id| id, |app| &spec.apps[app], mount);
        let (router, own_pool) = (router.map_err(ServerError::server)?, connection.pool_id());
        let host = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        let resolved = router.resolve(
            Connection::new(&own_pool).pinned(connection.is_pinned()),
            &spec.blocked,
            head.uri.authority().map(Authority::as_str).or(host).unwrap_or_default(),
            head.uri.path(),
            head,
            |mount| mount.is_lenient(),
        );
        let Resolved { path, route, .. } = resolved.map_err(|cause| {
            let cause = match cause {
                ResolveError::NoContext => "no application claims it (404)".to_owned(),
                cause => format!("{cause} (400)"),
            };
            ServerError::part("URL", &head.uri.to_string(), cause)
        })?;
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
            route: None,
        })
    }
}

/// The head of a request for a whole URL, a host and path, or a path. A header is `Name: value`.
pub fn request_head<'a>(
    method: &str,
    url: &str,
    headers: impl IntoIterator<Item = &'a str>,
) -> Result<Parts, ServerError> {
    let (mut head, ()) = http::Request::new(()).into_parts();
    let is_bare = !url.starts_with('/') && !url.contains("://");
    let uri = if is_bare { format!("http://{url}").parse() } else { url.parse::<Uri>() };
    head.uri = uri.map_err(|cause| ServerError::part("URL", url, cause))?;
    head.method = method.parse().map_err(|cause| ServerError::part("method", method, cause))?;
    for line in headers {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        let parsed = name.parse::<HeaderName>().ok().zip(value.trim().parse().ok());
        let malformed = || ServerError::part("header", name, "write it as `Name: value`");
        let (name, value) = parsed.ok_or_else(malformed)?;
        head.headers.append(name, value);
    }
    Ok(head)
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
        write!(f, "\npool         {}", self.pool)?;
        match &self.route {
            Some(route) => write!(f, "\nroute        {route}"),
            None => Ok(()),
        }
    }
}
