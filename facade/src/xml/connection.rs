//! The elements of `<web-connections>`, as listeners and connectors.

use cofferdam_config::{self as config, ConnectionKind, Framing};
use cofferdam_engine::spec::{
    AjpSpec, Certificate, ConnectorKind, ConnectorSpec, ConnectorTls, FramingSpec, ListenerSpec,
    PemFile, PortSpec, Protocol, Secret, Transport,
};

use super::workers;
use crate::ServerError;

pub(super) fn spec(model: &config::Connection) -> Result<ListenerSpec, ServerError> {
    let unsupported = || ServerError::part("connection", &model.name, "this kind is not supported");
    let (transport, listener) = match &model.kind {
        ConnectionKind::Http(it) => (port(it, Protocol::Http), Some(it)),
        ConnectionKind::Ajp13(it) => (port(&it.listener, ajp(it)), Some(&it.listener)),
        ConnectionKind::Tcp(it) => {
            (port(&it.listener, tcp(it).ok_or_else(unsupported)?), Some(&it.listener))
        }
        ConnectionKind::Webtob(it) => (connector(ConnectorKind::Webtob, it), None),
        ConnectionKind::Tmax(it) => (connector(ConnectorKind::Tmax, it), None),
        _ => return Err(unsupported()),
    };
    let mut spec = ListenerSpec::new(model.name.clone(), workers(&model.pool)?, transport);
    let (given, limits) = (&model.limits, &mut spec.limits);
    set(&mut limits.max_connections, given.max_connections);
    set(&mut limits.max_concurrent_streams, given.max_concurrent_streams);
    set(&mut limits.max_header_size, given.max_header_size);
    set(&mut limits.max_header_count, given.max_header_count);
    set(&mut limits.max_body_size, given.max_post_size);
    set(&mut limits.head_timeout, given.head_timeout);
    set(&mut limits.stall_timeout, given.stall_timeout);
    set(&mut limits.min_data_rate, given.min_data_rate);
    set(&mut limits.idle_timeout, listener.and_then(|it| it.keep_alive_timeout));
    spec.redirect_to_https = listener.and_then(|it| it.redirect_to_https);
    limits.body_read_timeout = given.postdata_read_timeout;
    spec.rules.max_query_size = given.max_querystring_size;
    spec.rules.max_parameter_count = given.max_parameter_count;
    spec.rules.compressed_types = model.compressed_types.clone();
    for network in &model.allowed_servers {
        spec.rules.allow_peers(network.address, network.prefix_len);
    }
    for network in &model.trusted_proxies {
        spec.trust(network.address, network.prefix_len);
    }
    Ok(spec)
}

fn port(model: &config::Listener, protocol: Protocol) -> Transport {
    let mut port = PortSpec::new(model.address.to_string(), protocol);
    set(&mut port.options.backlog, model.backlog);
    port.tls = model.tls.as_ref().map(certificate);
    for network in &model.proxy_protocol_from {
        port.expect_proxy_protocol(network.address, network.prefix_len);
    }
    Transport::Port(port)
}

pub(super) fn certificate(model: &config::ServerTls) -> Certificate {
    Certificate::new(&model.certificate_file, &model.key_file)
}

fn ajp(model: &config::Ajp13) -> Protocol {
    Protocol::Ajp(AjpSpec {
        secret: model.secret.as_ref().map(|secret| Secret::new(secret.expose())),
        packet_size: model.packet_size.unwrap_or(AjpSpec::DEFAULT_PACKET_SIZE),
    })
}

fn tcp(model: &config::Tcp) -> Option<Protocol> {
    let max_frame_size = model.max_frame_size;
    let framing = match model.framing {
        Framing::Line => FramingSpec::Line { max_frame_size },
        Framing::LengthPrefix => FramingSpec::LengthPrefix { max_frame_size },
        _ => return None,
    };
    Some(Protocol::Tcp { framing, dispatch_path: Some(model.dispatch_path.clone()) })
}

fn connector(kind: ConnectorKind, model: &config::Reverse) -> Transport {
    let config::Reverse { host, port, .. } = model;
    let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    Transport::Dial(ConnectorSpec {
        kind,
        gateway: format!("{host}:{port}"),
        secret: Secret::new(model.secret.expose()),
        registration_id: model.registration_id.clone(),
        connection_count: model.connection_count,
        use_nio: model.use_nio,
        tls: model.tls.as_ref().map(|tls| ConnectorTls {
            roots: tls.ca_file.as_ref().map(PemFile::new),
            server_name: tls.server_name.clone(),
        }),
        // The loader has refused plain text that the file does not allow.
        allow_plain_text: model.tls.is_none(),
    })
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}
