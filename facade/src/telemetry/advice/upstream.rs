//! What the upstreams behind a URI can work on at once.

use cofferdam_router::{CanonicalPath, Connection, Context, Router};

use crate::spec::{HandlerSpec, ServerSpec};

#[derive(Clone, Copy)]
pub(super) enum Backend {
    /// The pool's own threads do the work.
    Local,
    /// The sum of their `workers`, if each upstream has that setting.
    Upstreams(Option<usize>),
}

impl Backend {
    /// `uri` is relative to the context of the application `app`.
    pub(super) fn of(spec: &ServerSpec, app: &str, uri: &str) -> Self {
        let Some(HandlerSpec::Proxy(proxy)) = handler(spec, app, uri) else { return Self::Local };
        let upstreams = proxy.upstreams.iter().filter(|upstream| !upstream.backup);
        Self::Upstreams(upstreams.map(|upstream| upstream.workers).sum())
    }
}

fn handler<'a>(spec: &'a ServerSpec, app: &str, uri: &str) -> Option<&'a HandlerSpec> {
    let app = spec.apps.iter().find(|it| it.id == app)?;
    let mut context = Context::new("/", ());
    for mount in app.mounts.iter().filter(|mount| !mount.is_fallback()) {
        context = context.handler(&mount.uris, &mount.handler);
    }
    let router = Router::builder().context(context).build().ok()?;
    router.route(Connection::new(&()), "", &CanonicalPath::parse(uri).ok()?)?.handler().copied()
}
