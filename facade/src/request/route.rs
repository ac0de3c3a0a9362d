//! Finds a request's pool, its handler, and the learned route that it belongs to.

use std::borrow::Cow;
use std::sync::Arc;

use cofferdam_connector::reactor::now;
use cofferdam_connector::server::Answer;
use cofferdam_router::{BlockedPatterns, CanonicalPath, Connection, Router, canonical_host};
use http::request::Parts;
use http::{Method, StatusCode, header};

use super::fields::Fields;
use super::{ListenerSettings, Mounted, RequestState};
use crate::bulkhead::{Bulkhead, PoolRoutes};

pub(crate) struct Table {
    /// A context's data is the handler for what no other takes.
    pub(crate) router: Router<Arc<Bulkhead>, Option<Arc<Mounted>>, Arc<Mounted>>,
    pub(crate) blocked: BlockedPatterns,
}

/// What routing found. It keeps the pool and the handler alive through any change.
pub(crate) struct RouteMatch {
    pub(crate) bulkhead: Arc<Bulkhead>,
    pub(crate) mounted: Arc<Mounted>,
    /// Where the handler's URI ends in the path.
    pub(crate) handler_end: usize,
    /// The learned route, or 0 if the pool learns none.
    pub(crate) key: u64,
    /// The host, the path, the session id and the `fence-by` value.
    fields: Fields<4>,
}

impl RouteMatch {
    /// Returns the canonical host.
    pub(crate) fn host(&self) -> &str {
        self.fields.text(0)
    }

    /// Returns the canonical path.
    pub(crate) fn path(&self) -> &str {
        self.fields.text(1)
    }

    /// Returns the path's `;jsessionid`.
    #[cfg(feature = "proxy")]
    pub(crate) fn session_id(&self) -> Option<&str> {
        Some(self.fields.text(2)).filter(|id| !id.is_empty())
    }

    pub(super) fn fence_by_value(&self) -> Option<&[u8]> {
        Some(self.fields.bytes(3)).filter(|value| !value.is_empty())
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
    ) -> Result<RouteMatch, Box<Answer>> {
        if head.method == Method::CONNECT {
            return Err(refuse(StatusCode::NOT_IMPLEMENTED, "this is not a forward proxy"));
        }
        if head.method == Method::OPTIONS && head.uri.path() == "*" {
            return Err(Box::new(http::Response::new(Default::default()).into()));
        }
        let (host, path) = canonical(&self.blocked, authority(head)?, head.uri.path())
            .map_err(|cause| refuse(StatusCode::BAD_REQUEST, &cause))?;
        let found = (self.router.route(listener.connection(), &host, &path))
            .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "no application has this path"))?;
        let mounted = (found.handler().or(found.context().as_ref()))
            .ok_or_else(|| refuse(StatusCode::NOT_FOUND, "no handler has this path"))?;
        let classify = |routes: &PoolRoutes| {
            let (method, value) = (head.method.as_str(), routes.fence_by_value(head));
            let value = value.filter(|value| !value.is_empty());
            (routes.learner.classify(method, path.as_str(), value.as_deref(), now()).into(), value)
        };
        let (key, fence_by) = found.pool().with_routes(classify).unwrap_or_default();
        Ok(RouteMatch {
            bulkhead: Arc::clone(found.pool()),
            mounted: Arc::clone(mounted),
            handler_end: found.handler_end(),
            key,
            fields: Fields::new([
                host.as_bytes(),
                path.as_str().as_bytes(),
                path.session_id().unwrap_or_default().as_bytes(),
                fence_by.as_deref().unwrap_or_default(),
            ]),
        })
    }

    /// Returns the pool that this table has for a request that an earlier one routed.
    pub(crate) fn pool_for(&self, state: &RequestState) -> Option<Arc<Bulkhead>> {
        let raw_path = state.meta.target().split('?').next().unwrap_or_default();
        let (path, listener) = (CanonicalPath::parse(raw_path).ok()?, state.listener.settings());
        let found = self.router.route(listener.connection(), state.route.host(), &path)?;
        Some(Arc::clone(found.pool()))
    }
}

impl ListenerSettings {
    fn connection(&self) -> Connection<'_, Arc<Bulkhead>> {
        Connection::new(&self.bulkhead).pinned(self.pinned)
    }
}

/// Makes the one spelling of a host and a path that decides everything after.
pub(crate) fn canonical<'a>(
    blocked: &BlockedPatterns,
    authority: &'a str,
    path: &'a str,
) -> Result<(Cow<'a, str>, CanonicalPath<'a>), String> {
    if blocked.blocks(path) {
        return Err("the path holds a blocked pattern".into());
    }
    let host = if authority.is_empty() { Ok("".into()) } else { canonical_host(authority) };
    Ok((
        host.map_err(|cause| cause.to_string())?,
        CanonicalPath::parse(path).map_err(|cause| cause.to_string())?,
    ))
}

/// RFC 9112, section 3.2.2: the authority of an absolute target overrides the Host header.
fn authority(head: &Parts) -> Result<&str, Box<Answer>> {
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
