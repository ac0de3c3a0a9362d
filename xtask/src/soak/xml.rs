//! Elements of the engine's configuration files.

use super::process::Port;
use super::transport::Transport;

pub(super) const SECRET: &str = "the-secret-of-the-soak";

/// Its workers end soon, so that an engine at rest has none.
pub(super) fn pool(max: u32) -> String {
    format!("<min>0</min><max>{max}</max><max-idle-time>200</max-idle-time>")
}

pub(super) fn base(name: &str, settings: &str) -> String {
    format!("<base><name>{name}</name>{settings}</base>")
}

pub(super) fn watch(interrupt: bool) -> String {
    format!(
        "<thread-state-notify><max-thread-active-time>100</max-thread-active-time>
           <interrupt-thread>{interrupt}</interrupt-thread></thread-state-notify>"
    )
}

pub(super) fn listener(name: &str, port: &Port, tls: bool) -> String {
    let ssl =
        "<ssl><certificate-file>cert.pem</certificate-file><key-file>key.pem</key-file></ssl>";
    let (ip, port, ssl) = (port.address.ip(), port.address.port(), if tls { ssl } else { "" });
    format!(
        "<listener><name>{name}</name>
           <listen-address>{ip}</listen-address><listen-port>{port}</listen-port>{ssl}</listener>\n"
    )
}

pub(super) fn connection(transport: Transport, name: &str, limits: &str, size: u32) -> String {
    let framing = "<framing>length-prefix</framing><dispatch-path>/demo/echo</dispatch-path>";
    let (element, own) = match transport {
        Transport::Ajp => ("ajp13-listener", format!("<secret>{SECRET}</secret>")),
        Transport::Tcp => ("tcp-listener", framing.to_owned()),
        _ => ("http-listener", String::new()),
    };
    let pool = pool(size);
    format!(
        "<{element}><name>{name}</name><server-listener-ref>{name}</server-listener-ref>
           {own}{limits}<thread-pool>{pool}</thread-pool></{element}>\n"
    )
}

pub(super) fn connector(transport: Transport, gateway: &Port, links: u32) -> String {
    let (element, nio) = match transport {
        Transport::Tmax => ("tmax-connector", String::new()),
        _ => ("webtob-connector", format!("<use-nio>{}</use-nio>", !transport.is_blocking())),
    };
    let pool = match transport.is_blocking() {
        true => format!("<min>{links}</min><max>{links}</max>{}", watch(false)),
        false => pool(4),
    };
    let (name, ip, port) = (transport.name(), gateway.address.ip(), gateway.address.port());
    format!(
        "<{element}><name>{name}</name>{nio}<secret>{SECRET}</secret>
           <network-address><ip-address>{ip}</ip-address><port>{port}</port></network-address>
           <connection-count>{links}</connection-count><thread-pool>{pool}</thread-pool></{element}>\n"
    )
}

pub(super) fn app(id: &str, folder: &str) -> String {
    format!(
        "<deployed-application><id>{id}</id><path>{folder}</path>
           <context-path>/{folder}</context-path></deployed-application>\n"
    )
}

pub(super) fn domain(listeners: &str, connections: &str, engine: &str, apps: &str) -> String {
    format!(
        "<domain><servers><server><name>soak</name><listeners>{listeners}</listeners>
           <web-engine>{engine}<web-connections>{connections}</web-connections></web-engine>
         </server></servers><deployed-applications>{apps}</deployed-applications></domain>"
    )
}
