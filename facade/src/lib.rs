//! A web engine for blocking handlers, in which one stuck endpoint cannot sink the rest.
//!
//! Selector threads read each request and hand it to a pool of [`Workers`] that is chosen by URI,
//! [`App`], virtual [`Host`] or [`Listener`]. A full pool answers 503 and borrows from no other.
//!
//! ```
//! use cofferdam::{App, Listener, RequestExt, Routes, Server, Workers, reply};
//!
//! let routes = Routes::new()
//!     .get("/hello", |_| Ok(reply::text("Hello!")))
//!     .get("/reports/{year}", |request| {
//!         let year: u16 = request.param("year")?;
//!         Ok(reply::text(format!("{year}, on {}", request.info().pool())))
//!     });
//! let shop = App::new("shop", "/")
//!     .handler("/", routes)
//!     .group("slow", ["/reports"], Workers::new(1..=4).queue(8));
//! let builder = Server::builder()
//!     .listener(Listener::http("web", "127.0.0.1:8080", Workers::new(4..=32)))
//!     .app(shop);
//!
//! // `start` would bind the port. `test` runs the same routing and pools without one.
//! let server = builder.test()?;
//! assert_eq!(server.get("/reports/2026")?.body(), "2026, on context/shop/slow");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It does not run Java, starts no tokio runtime, and never kills a thread.
//!
//! | Feature | Adds |
//! |---|---|
//! | `json` | JSON bodies |
//! | `signals` | `Server::run_until_signal` |
//! | `tls`, `http2` | TLS and HTTP/2 |
//! | `ajp`, `reverse` | AJP13 listeners; connectors that dial out to a gateway |
//! | `client`, `proxy` | The HTTP client; the proxy handler and webhook alerts |
//! | `compression` | gzip for responses |
//! | `mail` | Alerts by mail |
//! | `stack-traces` | `ServerBuilder::stack_traces` |
//! | `xml` | `domain.xml` files, and all that they can ask for |
//! | `metrics`, `access-log` | `Metrics` and the log of incidents; `AccessLog` |
//! | `admin` | The admin listener and its dashboard; and `metrics`, `access-log`, `stack-traces` and `xml` |
//! | `upgrade` | `Upgrades`: a new version with no gap, and sockets from systemd; and `admin` and `signals` |
//! | `full` (default) | All of the above |
//! | `form` | Typed queries and forms |
//! | `layer` | A tower layer that gives an axum or tonic server fences |
//! | `tower`, `axum` | `TowerService` and `Routes::layer`; and axum's `ConnectInfo` and `OriginalUri` |

#[cfg(feature = "admin")]
mod admin;
mod builder;
mod builtin;
mod bulkhead;
mod error;
mod explain;
mod handler;
#[cfg(any(feature = "metrics", feature = "access-log"))]
mod monitoring;
mod request;
mod runtime;
mod server;
#[cfg(feature = "signals")]
mod signals;
mod spec;
pub mod tcp;
#[cfg(any(feature = "metrics", feature = "access-log"))]
mod telemetry;
mod testing;
#[cfg(feature = "upgrade")]
mod upgrade;
#[cfg(feature = "proxy")]
mod webhook;
#[cfg(feature = "xml")]
mod xml;

#[cfg(feature = "admin")]
pub use admin::Admin;
#[cfg(feature = "ajp")]
pub use builder::Ajp13;
#[cfg(feature = "reverse")]
pub use builder::Connector;
pub use builder::{App, Host, Listener, Mount, ServerBuilder};
pub use builtin::files::Files;
#[cfg(feature = "proxy")]
pub use builtin::proxy::Proxy;
#[cfg(feature = "client")]
pub use cofferdam_connector::client;
pub use cofferdam_connector::reactor::SocketOptions;
pub use cofferdam_connector::server::Limits;
pub use cofferdam_monitor as monitor;
#[cfg(feature = "layer")]
pub use cofferdam_pool::layer;
pub use cofferdam_pool::{self as pool, Pool, task};
pub use cofferdam_router::Group;
pub use error::ServerError;
pub use explain::Explanation;
pub use handler::{
    Body, BodyWriter, Error, ErrorInfo, Handler, Next, Request, RequestExt, RequestInfo, Responder,
    Response, Result, Routes, Upgraded, handler_fn, reply, sse,
};
#[cfg(feature = "tower")]
pub use handler::{NextService, TowerService};
pub use http;
#[cfg(feature = "metrics")]
pub use monitoring::Metrics;
pub use request::CutOff;
pub use runtime::{Outcome, RunningRequest, ThreadInfo};
pub use server::Server;
#[cfg(feature = "signals")]
pub use signals::Signals;
pub use spec::Workers;
#[cfg(feature = "proxy")]
pub use spec::proxy::{HealthCheck, HoldStreams, Upstream};
#[cfg(feature = "access-log")]
pub use telemetry::AccessLog;
pub use testing::{TestBody, TestServer};
#[cfg(feature = "upgrade")]
pub use upgrade::Upgrades;
#[cfg(feature = "proxy")]
pub use webhook::Webhook;
#[cfg(feature = "xml")]
pub use xml::Domain;

#[cfg(all(doctest, feature = "signals"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
