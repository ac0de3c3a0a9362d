//! WebtoB- and Tmax-style connectors in a whole server, behind the real `cofferdam gateway`.

mod changes;
mod gateway;
#[path = "../../../connector/tests/ajp/httpd.rs"]
mod httpd;
mod pools;
mod restarts;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod tls;

use std::net::SocketAddr;
use std::process::Command;

use cofferdam::{Handler, RequestExt, handler_fn, reply};
use support::{Process, Site, cofferdam, eventually, get};

const ANY_PORT: &str = "127.0.0.1:0";
const SECRET: &str = "open sesame";
const WEBTOB: &str = "webtob-connector";
const TMAX: &str = "tmax-connector";
const TWO_WORKERS: &str = "<thread-pool><min>2</min><max>2</max></thread-pool>";

/// The real binary.
struct Gateway {
    process: Process,
    public: SocketAddr,
    registration: SocketAddr,
}

impl Gateway {
    fn command(listen: &str, register: &str) -> Command {
        let mut command = cofferdam();
        command.args(["gateway", "--listen", listen, "--register", register]);
        command.env("COFFERDAM_GATEWAY_SECRET", SECRET);
        command
    }

    fn start(options: &[&str]) -> Self {
        Self::run(Self::command(ANY_PORT, ANY_PORT).args(options))
    }

    fn run(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        let registration = process.await_log("registers engines on ").parse().unwrap();
        Self { public: process.address("gateway"), registration, process }
    }

    /// The element of a connector that dials this gateway.
    fn connector(&self, element: &str, name: &str, settings: &str) -> String {
        format!(
            "<{element}><name>{name}</name><secret>{SECRET}</secret>{settings}<network-address>
               <ip-address>127.0.0.1</ip-address><port>{}</port>
             </network-address></{element}>",
            self.registration.port()
        )
    }

    /// How many links have registered under `id`. The log tells of ten in ten seconds.
    fn registrations(&self, id: &str) -> usize {
        self.process.log().matches(&format!("id={id:?}")).count()
    }

    /// Waits until a request gets past the gateway's own 503.
    #[track_caller]
    fn await_engine(&self) {
        eventually("an engine has registered", || get(self.public, "/unclaimed").status == 404);
    }
}

/// The demo handler at `/shop`, with the service group `reports`, behind these connectors.
fn shop(connectors: &str) -> Site {
    let site = Site::empty();
    site.write_domain(&web_engine(connectors), &["shop"]);
    site.write_app(
        "shop",
        "<thread-pool><service-group>
           <name>reports</name><uri>/reports</uri><min>1</min><max>2</max>
         </service-group></thread-pool>
         <handler><uri>/</uri><name>demo</name></handler>",
    );
    site
}

fn tell_pool() -> impl Handler {
    handler_fn(|request| Ok(reply::text(request.info().pool().to_owned())))
}

fn web_engine(connections: &str) -> String {
    format!("<web-engine><web-connections>{connections}</web-connections></web-engine>")
}
