//! What the upstreams behind a URI can work on at once.

use cofferdam_engine::spec::{HandlerSpec, ServerSpec};
use cofferdam_proxy::ProxySpec;
use cofferdam_router::{CanonicalPath, Connection, Context, Router};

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
        let proxy = handler(spec, app, uri).and_then(HandlerSpec::settings::<ProxySpec>);
        proxy.map_or(Self::Local, |proxy| Self::Upstreams(proxy.workers()))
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
