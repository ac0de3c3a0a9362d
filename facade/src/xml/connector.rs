//! `<webtob-connector>` and `<tmax-connector>`.

use cofferdam_config::Reverse;

use crate::spec::ConnectionPlan;
use crate::{Connector, Workers};

pub(super) fn webtob(name: &str, model: &Reverse, workers: Workers) -> ConnectionPlan {
    plan(Connector::webtob(name, gateway(model), workers, model.secret.expose()), model)
}

pub(super) fn tmax(name: &str, model: &Reverse, workers: Workers) -> ConnectionPlan {
    plan(Connector::tmax(name, gateway(model), workers, model.secret.expose()), model)
}

fn gateway(Reverse { host, port, .. }: &Reverse) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn plan(connector: Connector, model: &Reverse) -> ConnectionPlan {
    let connector = connector
        .registration_id(&model.registration_id)
        .connection_count(model.connection_count)
        .use_nio(model.use_nio);
    let connector = match &model.tls {
        Some(tls) => {
            let connector = tls.ca_file.iter().fold(connector.tls(), Connector::tls_roots);
            tls.server_name.iter().fold(connector, Connector::tls_server_name)
        }
        // The loader has refused plain text that the file does not allow.
        None => connector.allow_plain_text(),
    };
    connector.into_plan()
}
