//! `<proxy>`, and the settings of its `<handler>`.

use cofferdam_config::Sticky;

use crate::spec::proxy::Stickiness;
use crate::spec::{PemFile, ProxySpec};

pub(super) fn spec(model: &cofferdam_config::Proxy) -> Result<ProxySpec, String> {
    let defaults = ProxySpec::new(model.upstreams.iter().map(|it| it.url.clone()).collect());
    let stickiness = match model.sticky {
        Sticky::None => Stickiness::None,
        Sticky::Cookie => Stickiness::Cookie,
        Sticky::JvmRoute => {
            Stickiness::JvmRoute(model.upstreams.iter().filter_map(|it| it.route.clone()).collect())
        }
        _ => return Err("this kind of stickiness is not supported".into()),
    };
    Ok(ProxySpec {
        stickiness,
        connect_timeout: model.connect_timeout.unwrap_or(defaults.connect_timeout),
        response_timeout: model.response_timeout.unwrap_or(defaults.response_timeout),
        read_timeout: model.read_timeout.unwrap_or(defaults.read_timeout),
        abandon_hold: model.abandon_hold.unwrap_or(defaults.abandon_hold),
        tunnel_idle_timeout: model.tunnel_idle_timeout.unwrap_or(defaults.tunnel_idle_timeout),
        ca_file: model.ca_file.as_ref().map(PemFile::new),
        ..defaults
    })
}
