//! A handler that picks a function by method and path, through middleware.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use http::header::ALLOW;
use http::{Method, StatusCode};

use super::{Error, Handler, Request, RequestExt, Responder, Result};

type Endpoint = Box<dyn Fn(Request) -> Result + Send + Sync>;
type Middleware = Box<dyn Fn(Request, Next<'_>) -> Result + Send + Sync>;
type ErrorMap = Box<dyn Fn(&Error) -> Option<Error> + Send + Sync>;

/// A [`Handler`] that picks a function by method and path.
///
/// Patterns are relative to the URI at which it is mounted. `{name}` matches a segment and `{*name}`
/// the rest; [`RequestExt::param`] reads them. `HEAD` is served by `GET`. A bad or repeated pattern
/// fails the start.
///
/// ```
/// use cofferdam::{App, Error, RequestExt, Routes, Server, http::StatusCode, reply};
///
/// let api = Routes::new()
///     .wrap(|request, next| match request.headers().contains_key("authorization") {
///         true => next.run(request),
///         false => Err(Error::new(StatusCode::UNAUTHORIZED, "log in first")),
///     })
///     .get("/orders/{id}", |request| Ok(reply::text(request.param::<String>("id")?)));
///
/// let server = Server::builder().app(App::new("shop", "/").handler("/api", api)).test()?;
/// assert_eq!(server.get("/api/orders/7")?.status(), 401);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Routes(Arc<Table>);

#[derive(Default)]
struct Table {
    /// Both lead to an index of `resources`.
    matcher: matchit::Router<usize>,
    patterns: HashMap<String, usize>,
    resources: Vec<Resource>,
    middleware: Vec<Middleware>,
    error_maps: Vec<ErrorMap>,
    mistakes: Vec<String>,
}

struct Resource {
    pattern: Arc<str>,
    methods: Vec<(Method, Endpoint)>,
}

macro_rules! method_routes {
    ($($name:ident $method:ident),*) => {$(
        #[doc = concat!("Serves `", stringify!($method), "` on `pattern`.")]
        pub fn $name(self, pattern: &str, endpoint: impl Fn(Request) -> Result + Send + Sync + 'static) -> Self {
            self.route(Method::$method, pattern, endpoint)
        }
    )*};
}

impl Routes {
    /// Starts with no routes, so that every request is a 404.
    pub fn new() -> Self {
        Self::default()
    }

    method_routes!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

    /// Serves `method` on `pattern`.
    pub fn route(
        mut self,
        method: Method,
        pattern: &str,
        endpoint: impl Fn(Request) -> Result + Send + Sync + 'static,
    ) -> Self {
        let table = self.table();
        match table.resource(pattern) {
            Ok(methods) if methods.iter().all(|(known, _)| *known != method) => {
                methods.push((method, Box::new(endpoint)))
            }
            Ok(_) => table.mistakes.push(format!("route `{method} {pattern}` is given twice")),
            Err(cause) => table.mistakes.push(format!("route `{pattern}`: {cause}")),
        }
        self
    }

    /// Runs `middleware` around every request to these routes. The first one added is the outermost.
    pub fn wrap(
        mut self,
        middleware: impl Fn(Request, Next<'_>) -> Result + Send + Sync + 'static,
    ) -> Self {
        self.table().middleware.push(Box::new(middleware));
        self
    }

    /// Gives errors of the type `E` their own status, wherever `?` returns one from these routes or
    /// their middleware. `E` may also be a source of the error. `None` leaves it as it is.
    ///
    /// ```
    /// # use cofferdam::{Error, Routes, http::StatusCode};
    /// use std::io;
    ///
    /// let routes = Routes::new().map_error(|error: &io::Error| match error.kind() {
    ///     io::ErrorKind::NotFound => Some(Error::new(StatusCode::NOT_FOUND, "none")),
    ///     _ => None,
    /// });
    /// ```
    pub fn map_error<E: std::error::Error + 'static>(
        mut self,
        map: impl Fn(&E) -> Option<Error> + Send + Sync + 'static,
    ) -> Self {
        self.table().error_maps.push(Box::new(move |error| map(error.find()?)));
        self
    }

    fn table(&mut self) -> &mut Table {
        Arc::get_mut(&mut self.0).expect("routes do not change while they serve a request")
    }
}

impl Table {
    fn resource(&mut self, pattern: &str) -> Result<&mut Vec<(Method, Endpoint)>, String> {
        if !pattern.starts_with('/') {
            return Err("it must begin with `/`".into());
        }
        if !self.patterns.contains_key(pattern) {
            self.matcher
                .insert(pattern, self.resources.len())
                .map_err(|error| error.to_string())?;
            self.patterns.insert(pattern.into(), self.resources.len());
            self.resources.push(Resource { pattern: pattern.into(), methods: Vec::new() });
        }
        Ok(&mut self.resources[self.patterns[pattern]].methods)
    }

    fn dispatch(&self, mut request: Request) -> Result {
        let found = self.matcher.at(request.info().handler_path());
        let found =
            found.map_err(|_| Error::new(StatusCode::NOT_FOUND, "no route has this path"))?;
        let Resource { pattern, methods } = &self.resources[*found.value];
        request.info().0.route.pattern.get_or_init(|| Arc::clone(pattern));
        let serving = |method: &Method| methods.iter().find(|(known, _)| known == method);
        let stand_in = || serving(&Method::GET).filter(|_| request.method() == Method::HEAD);
        let Some((_, endpoint)) = serving(request.method()).or_else(stand_in) else {
            return method_not_allowed(methods.iter().map(|(method, _)| method.as_str()).collect());
        };
        if !found.params.is_empty() {
            let params = Params(
                found.params.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            );
            request.extensions_mut().insert(params);
        }
        endpoint(request)
    }
}

pub(crate) fn method_not_allowed(mut allowed: Vec<&str>) -> Result {
    if allowed.contains(&"GET") && !allowed.contains(&"HEAD") {
        allowed.push("HEAD");
    }
    let allowed = allowed.join(", ");
    let mut response =
        Error::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("use {allowed}")).to_response();
    response.headers_mut().insert(ALLOW, allowed.try_into()?);
    Ok(response)
}

impl Handler for Routes {
    fn handle(&self, request: Request, responder: Responder) {
        let table = &self.0;
        // Middleware and the span want the route before it is dispatched to.
        if (!table.middleware.is_empty() || !responder.span.is_none())
            && let Ok(found) = table.matcher.at(request.info().handler_path())
        {
            let pattern = &table.resources[*found.value].pattern;
            request.info().0.route.pattern.get_or_init(|| Arc::clone(pattern));
            responder.span.record("route", &**pattern);
        }
        responder.conclude(Next { table, depth: 0 }.run(request));
    }

    fn start(&self) -> Result<()> {
        if self.0.mistakes.is_empty() {
            Ok(())
        } else {
            Err(Error::internal(self.0.mistakes.join("; ")))
        }
    }
}

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.patterns.keys()).finish()
    }
}

/// What lies inside a middleware: the later ones, and then the route.
#[derive(Debug)]
pub struct Next<'a> {
    table: &'a Arc<Table>,
    depth: usize,
}

impl Next<'_> {
    /// Passes the request on.
    pub fn run(self, request: Request) -> Result {
        let outcome = match self.table.middleware.get(self.depth) {
            Some(middleware) => middleware(request, Self { depth: self.depth + 1, ..self }),
            None => self.table.dispatch(request),
        };
        outcome.map_err(|error| {
            self.table.error_maps.iter().find_map(|map| map(&error)).unwrap_or(error)
        })
    }

    #[cfg(feature = "tower")]
    pub(super) fn into_owned(self) -> OwnedNext {
        OwnedNext { table: Arc::clone(self.table), depth: self.depth }
    }
}

#[cfg(feature = "tower")]
pub(super) struct OwnedNext {
    table: Arc<Table>,
    depth: usize,
}

#[cfg(feature = "tower")]
impl OwnedNext {
    pub(super) fn run(&self, request: Request) -> Result {
        Next { table: &self.table, depth: self.depth }.run(request)
    }
}

#[derive(Clone)]
pub(super) struct Params(Vec<(String, String)>);

impl Params {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
