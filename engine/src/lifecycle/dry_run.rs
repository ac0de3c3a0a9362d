//! Finds what would fail at a start in a valid spec, and binds and dials nothing.
//!
//! It is apart from the validator because it reads files. A live change must not fail over a
//! certificate that it does not touch.

use std::sync::Arc;

use super::Extension;
use crate::spec::{Problems, ServerSpec};

pub fn dry_run(spec: &ServerSpec, extensions: &[Arc<dyn Extension>]) -> Problems {
    let mut problems = Problems::default();
    #[cfg(feature = "tls")]
    {
        for listener in &spec.connections {
            problems.check(listener.kind(), &listener.name, try_transport(&listener.transport));
        }
        for (host, certificate) in spec.host_certificates() {
            problems.check("virtual host", &host.name, certificate.load());
        }
    }
    for extension in extensions {
        extension.dry_run(spec, &mut problems);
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
        crate::spec::Transport::Dial(connector) => {
            let builder = super::protocols::connector(connector)?;
            drop(builder.prepare(Arc::new(NeverStarted))?);
        }
    }
    Ok(())
}

/// The dispatcher of a connector that is prepared and then dropped.
#[cfg(feature = "tls")]
struct NeverStarted;

#[cfg(feature = "tls")]
impl cofferdam_connector::server::Dispatcher for NeverStarted {
    fn dispatch(
        self: Arc<Self>,
        _: cofferdam_connector::server::Inbound,
    ) -> cofferdam_connector::reactor::LocalFuture<cofferdam_connector::server::Answer> {
        unreachable!("a connector that was never started has no requests")
    }
}
