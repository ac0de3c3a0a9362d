//! Finds a request's pool, its handler, and the learned route that it belongs to.

use std::net::IpAddr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::{Answer, EscapedTarget};
use cofferdam_router::{
    BlockedPatterns, Connection, Group, RequestHead, ResolveError, Resolved, RouteId, Router,
};
use compact_str::CompactString;
use http::request::Parts;
use http::{Method, StatusCode, header};

use super::labels::LabelSource;
use super::{ListenerSettings, Mounted, RequestState};
use crate::bulkhead::{Bulkhead, PoolRoutes};

pub(crate) struct Table {
    /// A context's data is the handler for what no other takes.
    pub router: Router<Arc<Bulkhead>, Option<Arc<Mounted>>, Arc<Mounted>>,
    pub blocked: BlockedPatterns,
}

/// What routing found. It keeps the pool and the handler alive through any change.
pub struct RouteMatch {
    pub bulkhead: Arc<Bulkhead>,
    pub mounted: Arc<Mounted>,
    /// Where the handler's URI ends in the path.
    pub handler_end: usize,
    /// The learned route, or 0 if the pool learns none.
    pub key: u64,
    pub(crate) likely_route: Option<RouteId>,
    /// Whether its answer has more to teach the learner.
    pub(super) may_teach: AtomicBool,
    pub(super) labels: Option<LabelSource>,
    /// The authority's port, if it may have chosen the virtual host.
    port: Option<u16>,
    /// The pattern that a `Routes` has matched.
    pub pattern: OnceLock<Arc<str>>,
    host: CompactString,
    path: CompactString,
    session_id: Option<Box<str>>,
    fence_by: Option<Box<[u8]>>,
    /// The header lines that its service group asked for, so that it can be routed again.
    group_headers: Box<[(String, Vec<u8>)]>,
}

impl RouteMatch {
    /// Returns the canonical host.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Returns the canonical path.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns the path's `;jsessionid`.
    pub fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }

    pub fn fence_by_value(&self) -> Option<&[u8]> {
        self.fence_by.as_deref()
    }
}

impl Table {
    pub(super) fn empty() -> Self {
        let router = Router::builder().build().expect("an empty router has no mistakes");
        Self { router, blocked: BlockedPatterns::new() }
    }

    /// The error is the answer to a request that has no handler.
    pub(super) fn route(
        &self,
        listener: &ListenerSettings,
        head: &Parts,
        client: IpAddr,
    ) -> Result<RouteMatch, Box<Answer>> {
        if head.method == Method::CONNECT {
            return Err(refuse(StatusCode::NOT_IMPLEMENTED, "this is not a forward proxy"));
        }
        if head.method == Method::OPTIONS && head.uri.path() == "*" {
            return Err(Box::new(http::Response::new(Default::default()).into()));
        }
        let (connection, is_lenient) = (listener.connection(), |it: &Arc<Mounted>| it.is_lenient);
        let (authority, raw_path) = (authority(head)?, head.uri.path());
        let Resolved { host, port, path, route: found, .. } = (self.router)
            .resolve(connection, &self.blocked, authority, raw_path, head, is_lenient)
            .map_err(|cause| refuse(status_for(cause), &cause.to_string()))?;
        let mounted = (found.handler().or(found.context().as_ref()))
            .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "no handler has this path"))?;
        if !mounted.is_lenient && head.extensions.get::<EscapedTarget>().is_some() {
            return Err(refuse(StatusCode::BAD_REQUEST, "the URL has a byte that must be escaped"));
        }
        let classify = |routes: &PoolRoutes| {
            let (method, value) = (head.method.as_str(), routes.fence_by_value(head));
            let value = value.filter(|value| !value.is_empty());
            let found =
                routes.learner.classify_fully(method, path.as_str(), value.as_deref(), now());
            (found.route.into(), found.likely_route, found.parameters, found.is_settled, value)
        };
        let (key, likely_route, parameters, is_settled, fence_by) =
            found.pool().with_routes(classify).unwrap_or_default();
        Ok(RouteMatch {
            bulkhead: Arc::clone(found.pool()),
            mounted: Arc::clone(mounted),
            handler_end: found.handler_end(),
            key,
            likely_route,
            may_teach: AtomicBool::new(!is_settled),
            labels: LabelSource::new(head, client, parameters, &found.pool().settings.load()),
            port,
            pattern: OnceLock::new(),
            host: host.into(),
            path: path.as_str().into(),
            session_id: path.session_id().filter(|id| !id.is_empty()).map(Box::from),
            fence_by: fence_by.map(Box::from),
            group_headers: found.group().map(|it| headers_asked_for(it, head)).unwrap_or_default(),
        })
    }

    /// Returns the pool that this table has for a request that an earlier one routed.
    pub(crate) fn pool_for(&self, state: &RequestState) -> Option<Arc<Bulkhead>> {
        let raw_path = state.meta.target().split('?').next().unwrap_or_default();
        let (listener, blocked) = (state.listener.settings(), BlockedPatterns::new());
        let (connection, host) = (listener.connection(), state.route.host());
        let with_port = state.route.port.map(|port| format!("{host}:{port}"));
        let host = with_port.as_deref().unwrap_or(host);
        let found = self.router.resolve(connection, &blocked, host, raw_path, state, |_| true);
        Some(Arc::clone(found.ok()?.route.pool()))
    }
}

/// What is left of a request's head once it has gone to its handler.
impl RequestHead for RequestState {
    fn method(&self) -> &str {
        self.meta.method.as_str()
    }

    fn query(&self) -> &str {
        self.meta.query()
    }

    fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.route.group_headers.iter().filter(move |it| it.0 == name).map(|it| it.1.as_slice())
    }
}

impl ListenerSettings {
    fn connection(&self) -> Connection<'_, Arc<Bulkhead>> {
        Connection::new(&self.bulkhead).pinned(self.pinned)
    }
}

fn headers_asked_for(group: &Group, head: &Parts) -> Box<[(String, Vec<u8>)]> {
    let mut lines = Vec::new();
    for name in group.header_names() {
        lines.extend(head.header_values(name).map(|value| (name.to_owned(), value.to_vec())));
    }
    lines.into()
}

fn status_for(cause: ResolveError) -> StatusCode {
    if cause == ResolveError::NoContext { StatusCode::NOT_FOUND } else { StatusCode::BAD_REQUEST }
}

/// RFC 9112, section 3.2.2: the authority of an absolute target overrides the Host header.
pub(super) fn authority(head: &Parts) -> Result<&str, Box<Answer>> {
    match (head.uri.authority(), head.headers.get(header::HOST)) {
        (Some(authority), _) => Ok(authority.as_str()),
        (None, Some(host)) => {
            host.to_str().map_err(|_| refuse(StatusCode::BAD_REQUEST, "the host is not ASCII"))
        }
        (None, None) => Ok(""),
    }
}

fn refuse(status: StatusCode, cause: &str) -> Box<Answer> {
    Box::new(Answer::error(status, cause))
}
