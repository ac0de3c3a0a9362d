//! The flags of `cofferdam proxy`, as the files of `--write`. `server` must say the same.

use super::Args;
use super::server::{LISTENER, STALL_TIMEOUT};
use super::xml_text::{Lines, escape, escape_path};

/// Returns each file's path and text.
pub(super) fn generate(args: &Args) -> anyhow::Result<[(&'static str, String); 2]> {
    Ok([("domain.xml", domain(args)?), ("app/WEB-INF/jeus-web-dd.xml", descriptor(args)?)])
}

fn domain(args: &Args) -> anyhow::Result<String> {
    let (address, port) = (args.listen.ip(), args.listen.port());
    let (places, stall_timeout) = (args.places(), STALL_TIMEOUT.as_millis());
    let queue_wait = args.response_timeout.as_millis();
    let blocked_after = args.blocked_after().as_millis();

    let mut spool = Lines::new(8);
    if let Some(dir) = &args.spool_dir {
        spool.add(format!("<spool-dir>{}</spool-dir>", escape_path(dir)?));
    }
    if let Some(limit) = args.spool_limit {
        spool.add(format!("<spool-limit>{limit}</spool-limit>"));
    }
    let mut trusted = Lines::new(12);
    for range in &args.trusted_proxies {
        trusted.add(format!("<trusted-proxies>{range}</trusted-proxies>"));
    }
    let mut balancers = Lines::new(12);
    for range in args.balancers() {
        balancers.add(format!("<proxy-protocol-from>{range}</proxy-protocol-from>"));
    }
    let balancers = balancers.text;
    let mut labels = Lines::new(14);
    if let Some(source) = &args.client_by {
        labels.add(format!("<client-by>{}</client-by>", escape(&source.to_string())?));
    }
    if let Some(source) = &args.fence_by {
        labels.add(format!("<fence-by>{}</fence-by>", escape(&source.to_string())?));
    }
    for pattern in &args.important {
        labels.add(format!("<important>{}</important>", escape(&pattern.to_string())?));
    }
    let (spool, trusted, labels) = (spool.text, trusted.text, labels.text);
    let fences = if args.observe { "observe" } else { "true" };
    let meaning = match args.workers {
        Some(_) => "the sum of the upstreams' workers",
        None => "only a ceiling, as an upstream has no workers",
    };
    let (tls, hosts) = (args.edge.listener_tls()?, args.edge.hosts_and_well_known()?);
    let reports = args.reports.elements()?;
    let (redirect_port, redirect) = args.edge.redirect_to(port, &balancers);

    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- After an edit: `cofferdam check domain.xml`, and SIGHUP to a running server. Times are in ms. -->
<domain xmlns="http://www.tmaxsoft.com/xml/ns/jeus">
  <servers>
    <server>
      <name>server1</name>
      <listeners>
        <listener>
          <name>web</name>
          <listen-address>{address}</listen-address>
          <listen-port>{port}</listen-port>{tls}
        </listener>{redirect_port}
      </listeners>
      <web-engine>{spool}{reports}
        <web-connections>
          <http-listener>
            <name>{LISTENER}</name>
            <server-listener-ref>web</server-listener-ref>{trusted}{balancers}
            <!-- No limit here: spool-limit bounds an upload that is buffered. -->
            <max-post-size>-1</max-post-size>
            <stall-timeout>{stall_timeout}</stall-timeout>
            <!-- max is {meaning}. With no max-queue, a burst waits. -->
            <thread-pool>
              <min>0</min>
              <max>{places}</max>
              <max-queue-wait>{queue_wait}</max-queue-wait>
              <auto-fence>{fences}</auto-fence>{labels}
              <thread-state-notify>
                <max-thread-active-time>{blocked_after}</max-thread-active-time>
              </thread-state-notify>
            </thread-pool>
          </http-listener>{redirect}
        </web-connections>{hosts}
      </web-engine>
    </server>
  </servers>
  <deployed-applications>
    <deployed-application>
      <id>app</id>
      <!-- Its upstreams are in app/WEB-INF/jeus-web-dd.xml. -->
      <path>app</path>
    </deployed-application>
  </deployed-applications>
</domain>
"#
    ))
}

fn descriptor(args: &Args) -> anyhow::Result<String> {
    let mut handler = Lines::new(4);
    let workers = args.workers.map(|it| format!(r#" workers="{it}""#)).unwrap_or_default();
    let protocol = if args.http2 { r#" protocol="http2""# } else { "" };
    for upstream in &args.upstreams {
        let url = escape(&upstream.to_string())?;
        handler.add(format!(r#"<proxy{workers}{protocol}>{url}</proxy>"#));
    }
    if let Some(root) = &args.root {
        handler.add(format!("<root>{}</root>", escape_path(root)?));
    }
    if args.no_sticky {
        handler.add("<sticky>none</sticky>");
    }
    if let Some(path) = &args.health_check {
        handler.add(format!("<health-check><path>{}</path></health-check>", escape(path)?));
    }
    for name in &args.pass_header {
        handler.add(format!("<pass-header>{}</pass-header>", escape(name.as_str())?));
    }
    if let Some(path) = &args.ca_file {
        handler.add(format!("<ca-file>{}</ca-file>", escape_path(path)?));
    }
    let (handler, hold_streams) = (handler.text, &args.hold_streams);
    let statics = args.statics.elements()?;
    let wait_for_upstream = args.wait_for_upstream.as_millis();
    let (response_timeout, stream_timeout) =
        (args.response_timeout.as_millis(), args.stream_timeout.as_millis());

    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<jeus-web-dd xmlns="http://www.tmaxsoft.com/xml/ns/jeus">
  <context-path>/</context-path>
  <handler>
    <uri>/</uri>{handler}
    <hold-streams>{hold_streams}</hold-streams>
    <lenient-urls>true</lenient-urls>
    <wait-for-upstream>{wait_for_upstream}</wait-for-upstream>
    <response-timeout>{response_timeout}</response-timeout>
    <read-timeout>{stream_timeout}</read-timeout>
    <tunnel-idle-timeout>{stream_timeout}</tunnel-idle-timeout>
  </handler>{statics}
</jeus-web-dd>
"#
    ))
}
