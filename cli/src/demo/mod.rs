//! The built-in demo: its handler, its pools, and the same as files.

mod flood;
mod handler;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use cofferdam::monitor::Policy;
use cofferdam::{Admin, App, Domain, Listener, Server, ServerBuilder, Workers};
use flood::Flood;
use handler::Demo;

pub(crate) const HANDLER_NAME: &str = "demo";
const LISTENER: &str = "http1";

/// What `init` writes. They describe the server of [`describe`].
pub(crate) const FILES: [(&str, &str); 2] = [
    ("domain.xml", include_str!("files/domain.xml")),
    ("demo/WEB-INF/jeus-web-dd.xml", include_str!("files/jeus-web-dd.xml")),
];

/// Returns a domain whose applications can name the demo handler.
pub(crate) fn domain(path: &Path, server: Option<String>) -> Domain {
    server
        .into_iter()
        .fold(Domain::new(path).handler(HANDLER_NAME, Demo::default()), Domain::server)
}

/// Returns a domain with no file, so that an admin can deploy folders.
pub(crate) fn for_deploys() -> Domain {
    Domain::default().handler(HANDLER_NAME, Demo::default())
}

pub(crate) fn start(builder: ServerBuilder, port: u16, admin: Admin) -> anyhow::Result<Server> {
    let flood = Arc::new(Flood::default());
    let pressed = Arc::clone(&flood);
    let builder =
        describe(builder, port).admin(admin.button(Flood::LABEL, move || pressed.begin()));
    let server = builder.domain(for_deploys()).start()?;
    let address = server.address(LISTENER).context("the demo has no listener")?;
    flood.target.get_or_init(|| address);
    // After an upgrade the terminal may be gone, which is no reason to stop serving.
    _ = introduce(&server, &format!("http://{address}/demo"));
    Ok(server)
}

fn describe(builder: ServerBuilder, port: u16) -> ServerBuilder {
    let watch = |seconds| Policy::new(Duration::from_secs(seconds));
    let app = App::new("demo", "/demo")
        .base("base", Workers::new(8..=64).queue(1024).auto_fence(true).watch(watch(10)))
        .group("slow", ["/slow"], Workers::new(2..=8).queue(16).watch(watch(10).interrupt(true)))
        .group("stuck", ["/stuck"], Workers::new(2..=4).queue(8).watch(watch(3)))
        .handler("/", Demo::default());
    builder
        .listener(Listener::http(
            LISTENER,
            format!("127.0.0.1:{port}"),
            Workers::new(1..=8).queue(64),
        ))
        .app(app)
}

fn introduce(server: &Server, url: &str) -> anyhow::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "The demo is at {url}. Each of these runs on the pool beside it:\n")?;
    for (path, effect) in [
        ("/hello", "answers at once"),
        ("/slow?ms=5000", "sleeps"),
        ("/stuck?ms=9000", "blocks, and the watchdog reports it"),
    ] {
        let pool = server.explain(&format!("{url}{path}"), None)?;
        writeln!(out, "  curl {:45} {:20} {effect}", format!("'{url}{path}'"), pool.pool())?;
    }
    writeln!(
        out,
        "\nFill one pool, here or from the dashboard, and see /hello answer all the same:\n"
    )?;
    writeln!(
        out,
        "  curl -sZ --parallel-immediate '{url}/slow?ms=5000&n=[1-40]' & curl {url}/hello\n"
    )?;
    Ok(writeln!(out, "`cofferdam init DIR` writes this server out as files. Ctrl-C stops it.\n")?)
}
