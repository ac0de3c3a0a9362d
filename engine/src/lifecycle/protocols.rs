//! Turns a listener's or connector's spec into the connector crate's objects.

use std::sync::Arc;

use cofferdam_connector::server::tcp::{Framing, LengthPrefixed, Lines, Tcp};
use cofferdam_connector::server::{Dispatcher, Http, Service};

use super::Settings;
use crate::spec::{FramingSpec, Protocol};

pub(super) fn service(
    protocol: &Protocol,
    dispatcher: Arc<dyn Dispatcher>,
    settings: &Settings,
) -> Service {
    match protocol {
        Protocol::Http => {
            Service::new(Http::new(dispatcher).preserve_header_case(settings.preserves_header_case))
        }
        Protocol::Ajp(spec) => {
            let mut ajp = cofferdam_connector::server::ajp::Ajp::new(dispatcher);
            if let Some(secret) = &spec.secret {
                ajp = ajp.secret(secret.expose());
            }
            Service::new(ajp.packet_size(spec.packet_size))
        }
        Protocol::Tcp { framing, dispatch_path } => {
            let path = dispatch_path.as_deref().unwrap_or("/");
            Service::new(Tcp::new(dispatcher, make_framing(framing, path)))
        }
    }
}

fn make_framing(spec: &FramingSpec, path: &str) -> Arc<dyn Framing> {
    match spec {
        FramingSpec::Line { max_frame_size } => Arc::new(match max_frame_size {
            Some(bytes) => Lines::new(path).max_frame_size(*bytes),
            None => Lines::new(path),
        }),
        FramingSpec::LengthPrefix { max_frame_size } => Arc::new(match max_frame_size {
            Some(bytes) => LengthPrefixed::new(path).max_frame_size(*bytes),
            None => LengthPrefixed::new(path),
        }),
        FramingSpec::Custom(framing) => Arc::clone(&framing.0),
    }
}

/// Reads the connector's roots, and dials nothing yet.
#[cfg(feature = "tls")]
pub(super) fn connector(
    spec: &crate::spec::ConnectorSpec,
) -> Result<cofferdam_connector::server::reverse::ConnectorBuilder, crate::error::Cause> {
    let (host, port) = spec.host_and_port()?;
    let mut builder =
        cofferdam_connector::server::reverse::Connector::builder(host, port, spec.wire_secret()?)
            .registration_id(&spec.registration_id)
            .connection_count(spec.connection_count);
    if let Some(tls) = &spec.tls {
        builder = builder.tls(tls.load_roots()?);
        if let Some(name) = &tls.server_name {
            builder = builder.server_name(name);
        }
    }
    Ok(builder)
}
