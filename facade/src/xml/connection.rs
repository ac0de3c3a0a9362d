//! The elements of `<web-connections>`, as listeners and connectors.

use cofferdam_config::{self as config, ConnectionKind};

use super::{connector, listener_kinds, workers};
use crate::spec::ConnectionPlan;
use crate::{Listener, ServerError};

pub(super) fn plan(model: &config::Connection) -> Result<ConnectionPlan, ServerError> {
    let (name, workers) = (model.name.as_str(), workers(&model.pool)?);
    let mut plan = match &model.kind {
        ConnectionKind::Http(port) => on_port(Listener::http(name, port.address, workers), port),
        ConnectionKind::Ajp13(ajp) => {
            on_port(listener_kinds::ajp13(name, ajp, workers), &ajp.listener)
        }
        ConnectionKind::Tcp(tcp) => {
            on_port(listener_kinds::tcp(name, tcp, workers)?, &tcp.listener)
        }
        ConnectionKind::Webtob(reverse) => connector::webtob(name, reverse, workers),
        ConnectionKind::Tmax(reverse) => connector::tmax(name, reverse, workers),
        _ => return Err(ServerError::part("connection", name, "this kind is not supported")),
    };
    let (given, limits) = (&model.limits, &mut plan.limits);
    set(&mut limits.max_connections, given.max_connections);
    set(&mut limits.max_concurrent_streams, given.max_concurrent_streams);
    set(&mut limits.max_header_size, given.max_header_size);
    set(&mut limits.max_header_count, given.max_header_count);
    set(&mut limits.max_body_size, given.max_post_size);
    set(&mut limits.head_timeout, given.head_timeout);
    set(&mut limits.stall_timeout, given.stall_timeout);
    set(&mut limits.min_data_rate, given.min_data_rate);
    model
        .trusted_proxies
        .iter()
        .for_each(|network| plan.trust(network.address, network.prefix_len));
    Ok(plan)
}

fn on_port(listener: Listener, port: &config::Listener) -> ConnectionPlan {
    let listener = listener
        .limits(|limits| set(&mut limits.idle_timeout, port.keep_alive_timeout))
        .socket_options(|options| set(&mut options.backlog, port.backlog));
    port.tls
        .iter()
        .fold(listener, |listener, tls| listener.tls(&tls.certificate_file, &tls.key_file))
        .0
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}
