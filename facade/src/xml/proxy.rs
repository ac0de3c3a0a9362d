//! `<proxy>`, and the settings of its `<handler>`.

use cofferdam_config::Sticky;
use cofferdam_engine::spec::PemFile;
use cofferdam_proxy::{HealthCheck, HoldStreams, ProxySpec, Stickiness, Upstream};

pub(super) fn spec(model: &cofferdam_config::Proxy) -> Result<ProxySpec, String> {
    let defaults = ProxySpec::new(model.upstreams.iter().map(upstream).collect());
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
        root: model.root.clone(),
        connect_timeout: model.connect_timeout.unwrap_or(defaults.connect_timeout),
        wait_for_upstream: model.wait_for_upstream.unwrap_or(defaults.wait_for_upstream),
        response_timeout: model.response_timeout.unwrap_or(defaults.response_timeout),
        read_timeout: model.read_timeout.unwrap_or(defaults.read_timeout),
        abandon_hold: model.abandon_hold.unwrap_or(defaults.abandon_hold),
        tunnel_idle_timeout: model.tunnel_idle_timeout.unwrap_or(defaults.tunnel_idle_timeout),
        ca_file: model.ca_file.as_ref().map(PemFile::new),
        idle_timeout: model.upstream_idle_timeout.unwrap_or(defaults.idle_timeout),
        hold_streams: model.hold_streams.map_or(Ok(defaults.hold_streams), hold_streams)?,
        buffer_uploads: model.buffer_uploads,
        lenient_urls: model.lenient_urls,
        passed_headers: model.passed_headers.clone(),
        health_check: model.health_check.as_ref().map(health_check),
        ..defaults
    })
}

fn upstream(model: &cofferdam_config::Upstream) -> Upstream {
    let upstream = model.workers.into_iter().fold(Upstream::new(&model.url), Upstream::workers);
    let upstream = if model.backup { upstream.backup() } else { upstream };
    if model.http2 { upstream.http2() } else { upstream }
}

fn hold_streams(model: cofferdam_config::HoldStreams) -> Result<HoldStreams, String> {
    match model {
        cofferdam_config::HoldStreams::ExceptEvents => Ok(HoldStreams::ExceptEvents),
        cofferdam_config::HoldStreams::All => Ok(HoldStreams::All),
        cofferdam_config::HoldStreams::None => Ok(HoldStreams::None),
        _ => Err("this value of hold-streams is not supported".into()),
    }
}

fn health_check(model: &cofferdam_config::HealthCheck) -> HealthCheck {
    let check =
        model.interval.into_iter().fold(HealthCheck::new(&model.path), HealthCheck::interval);
    let check = model.host.iter().fold(check, HealthCheck::host);
    model.timeout.into_iter().fold(check, HealthCheck::timeout)
}
