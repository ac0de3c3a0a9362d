//! The flags of `cofferdam proxy`, as a server. `files` must say the same.

use std::time::Duration;

use cofferdam::monitor::Policy;
use cofferdam::{App, HealthCheck, HoldStreams, Listener, Proxy, ServerBuilder, Upstream, Workers};
use ipnet::IpNet;

use super::Args;

pub(super) const LISTENER: &str = "http1";
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn describe(args: &Args, builder: ServerBuilder) -> ServerBuilder {
    let app = args.statics.describe(App::new("app", "/").handler("/", proxy(args)));
    let mut builder = builder.name("server1").listener(listener(args)).app(app);
    builder = args.spool_dir.iter().fold(builder, ServerBuilder::spool_dir);
    builder = args.spool_limit.into_iter().fold(builder, ServerBuilder::spool_limit);
    let redirect = args.edge.redirect_listener(args.listen.port());
    builder = redirect
        .map(|it| behind_balancers(args, it))
        .into_iter()
        .fold(builder, ServerBuilder::listener);
    args.edge.describe(args.reports.describe(builder))
}

fn workers(args: &Args) -> Workers {
    let workers = Workers::new(0..=args.places())
        .max_queue_wait(args.response_timeout)
        .auto_fence(true)
        .observe(args.observe)
        .watch(Policy::new(args.blocked_after()));
    let workers = args.important.iter().cloned().fold(workers, Workers::important);
    let workers = args.fence_by.clone().into_iter().fold(workers, Workers::fence_by);
    args.client_by.clone().into_iter().fold(workers, Workers::client_by)
}

fn listener(args: &Args) -> Listener {
    let mut listener = Listener::http(LISTENER, args.listen, workers(args)).limits(|limits| {
        // The spool's limit bounds an upload that is buffered.
        limits.max_body_size = u64::MAX;
        limits.stall_timeout = STALL_TIMEOUT;
    });
    for network in &args.trusted_proxies {
        listener = listener.trust_proxies(network.addr(), network.prefix_len());
    }
    args.edge.secure(behind_balancers(args, listener))
}

fn behind_balancers(args: &Args, listener: Listener) -> Listener {
    let add =
        |listener: Listener, it: IpNet| listener.proxy_protocol_from(it.addr(), it.prefix_len());
    args.balancers().into_iter().fold(listener, add)
}

fn proxy(args: &Args) -> Proxy {
    let upstreams = args.upstreams.iter().map(|url| {
        let upstream = Upstream::new(url.to_string());
        let upstream = args.workers.map(usize::from).into_iter().fold(upstream, Upstream::workers);
        if args.http2 { upstream.http2() } else { upstream }
    });
    let mut proxy = Proxy::from_upstreams(upstreams)
        .hold_streams(match args.hold_streams.as_str() {
            "all" => HoldStreams::All,
            "none" => HoldStreams::None,
            _ => HoldStreams::ExceptEvents,
        })
        .lenient_urls(true)
        .wait_for_upstream(args.wait_for_upstream)
        .response_timeout(args.response_timeout)
        .read_timeout(args.stream_timeout)
        .tunnel_idle_timeout(args.stream_timeout);
    proxy = args.root.iter().fold(proxy, Proxy::root);
    if args.no_sticky {
        proxy = proxy.sticky(false);
    }
    if let Some(path) = &args.health_check {
        proxy = proxy.health_check(HealthCheck::new(path));
    }
    proxy = args.pass_header.iter().map(|name| name.as_str()).fold(proxy, Proxy::pass_header);
    args.ca_file.iter().fold(proxy, Proxy::ca_file)
}
