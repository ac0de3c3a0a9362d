//! Finds what would fail at a start in a valid spec, and binds and dials nothing.
//!
//! It is apart from the validator because it reads files. A live change must not fail over a
//! certificate that it does not touch.

use crate::spec::{Problems, ServerSpec};

#[cfg_attr(not(feature = "tls"), expect(unused_variables, unused_mut))]
pub(crate) fn dry_run(spec: &ServerSpec) -> Problems {
    let mut problems = Problems::default();
    #[cfg(feature = "tls")]
    for listener in &spec.connections {
        problems.check(listener.kind(), &listener.name, try_transport(&listener.transport));
    }
    #[cfg(feature = "tls")]
    for (host, certificate) in spec.host_certificates() {
        problems.check("virtual host", &host.name, certificate.load());
    }
    #[cfg(all(feature = "proxy", feature = "tls"))]
    for app in &spec.apps {
        for mount in &app.mounts {
            if let crate::spec::HandlerSpec::Proxy(proxy) = &mount.handler {
                problems.check("application", &app.id, proxy.load_roots());
            }
        }
    }
    #[cfg(feature = "xml")]
    if let Some(mail) = &spec.mail {
        problems.check("smtp-handler", &mail.host, mail.load());
    }
    #[cfg(feature = "xml")]
    if let Some(webhook) = &spec.webhook {
        problems.check("setting", "alert-webhook", crate::Webhook::new(webhook.url.expose()));
    }
    problems
}

#[cfg(feature = "tls")]
fn try_transport(transport: &crate::spec::Transport) -> Result<(), crate::error::Cause> {
    match transport {
        crate::spec::Transport::Port(port) => {
            if let Some(certificate) = &port.tls {
                certificate.load()?;
            }
        }
        #[cfg(feature = "reverse")]
        crate::spec::Transport::Dial(connector) => {
            let builder = super::protocols::connector(connector)?;
            drop(builder.prepare(std::sync::Arc::new(NeverStarted))?);
        }
    }
    Ok(())
}

/// The dispatcher of a connector that is prepared and then dropped.
#[cfg(feature = "reverse")]
struct NeverStarted;

#[cfg(feature = "reverse")]
impl cofferdam_connector::server::Dispatcher for NeverStarted {
    fn dispatch(
        self: std::sync::Arc<Self>,
        _: cofferdam_connector::server::Inbound,
    ) -> cofferdam_connector::reactor::LocalFuture<cofferdam_connector::server::Answer> {
        unreachable!("a connector that was never started has no requests")
    }
}
