//! The routes that a pool has learned.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_pool::admission::{Admission, Label};
use cofferdam_router::{self as router, Learner};
use http::request::Parts;

use super::{Bulkhead, Fenced};
use crate::spec::FenceBy;

pub struct PoolRoutes {
    pub learner: Learner,
    fence_by: Option<FenceBy>,
}

impl PoolRoutes {
    fn new(fence_by: Option<FenceBy>) -> Self {
        let learner = match &fence_by {
            None => Learner::new(),
            Some(FenceBy::Query(name)) => {
                Learner::new().fence_by(router::FenceBy::Query(name.into()))
            }
            // A value that may come from a header may be a secret, so it is shown as a header's is.
            Some(FenceBy::Header(name) | FenceBy::HeaderOrQuery(name, _)) => {
                Learner::new().fence_by(router::FenceBy::Header(name.as_str().into()))
            }
        };
        Self { learner, fence_by }
    }

    /// Returns the value of the `fence-by` header or query parameter.
    pub fn fence_by_value<'a>(&self, head: &'a Parts) -> Option<Cow<'a, [u8]>> {
        let header = |name| head.headers.get(name).map(|value| value.as_bytes().into());
        let query = |name: &str| {
            let mut pairs = form_urlencoded::parse(head.uri.query()?.as_bytes());
            Some(pairs.find(|(key, _)| key == name)?.1.into_owned().into_bytes().into())
        };
        match self.fence_by.as_ref()? {
            FenceBy::Header(name) => header(name),
            FenceBy::Query(name) => query(name),
            FenceBy::HeaderOrQuery(as_header, name) => header(as_header).or_else(|| query(name)),
        }
    }
}

impl Bulkhead {
    pub fn routes(&self) -> Option<Arc<PoolRoutes>> {
        self.routes.load_full()
    }

    /// Like [`routes`](Self::routes), for the request path: it changes no reference count.
    pub fn with_routes<T>(&self, action: impl FnOnce(&PoolRoutes) -> T) -> Option<T> {
        self.routes.load().as_deref().map(action)
    }

    /// Returns a learned route as text, such as `GET /api/users/{id}/export`.
    pub fn route_name(&self, route: u64) -> Option<String> {
        Some(self.routes()?.learner.template(route.into())?.to_string())
    }

    /// Returns a label in words. `name` is what a request has called it, and `route` that of one
    /// of its requests.
    pub fn label_name(&self, label: Label, name: Option<&str>, route: u64) -> String {
        label.words(name, self.route_name(route).as_deref().unwrap_or("a rare route"))
    }

    /// Learns routes below these context paths from now on. What was learned stays, unless
    /// `fence-by` has changed.
    pub(crate) fn learn_routes(&self, context_paths: impl Iterator<Item = String>) {
        let fence_by = &self.settings.load().fence_by;
        let kept = self.routes().filter(|routes| routes.fence_by == *fence_by);
        let routes = kept.unwrap_or_else(|| Arc::new(PoolRoutes::new(fence_by.clone())));
        for path in context_paths {
            routes.learner.add_context(&path);
        }
        self.routes.store(Some(routes));
    }
}

impl Fenced for Bulkhead {
    fn id(&self) -> &str {
        self.id()
    }

    fn admission(&self) -> &Admission {
        &self.admission
    }

    fn route_name(&self, route: u64) -> Option<String> {
        self.route_name(route)
    }

    fn is_current(&self) -> bool {
        !self.retired.load(Relaxed)
    }
}
