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
//! | `metrics`, `access-log` | `Metrics` and the state folder; `AccessLog` |
//! | `admin` | The admin listener and its dashboard; and `metrics`, `access-log`, `stack-traces` and `xml` |
//! | `upgrade` | `Upgrades`: a new version with no gap, and sockets from systemd; and `admin` and `signals` |
//! | `full` (default) | All of the above |
//! | `form` | Typed queries and forms |
//! | `layer` | A tower layer that gives an axum or tonic server fences |
//! | `tower`, `axum` | `TowerService` and `Routes::layer`; and axum's `ConnectInfo` and `OriginalUri` |

mod builder;
#[cfg(feature = "telemetry")]
mod extensions;
mod server;
#[cfg(feature = "signals")]
mod signals;
pub mod tcp;
mod testing;
#[cfg(feature = "upgrade")]
mod upgrade;
#[cfg(feature = "xml")]
mod xml;

#[cfg(feature = "ajp")]
pub use builder::Ajp13;
#[cfg(feature = "reverse")]
pub use builder::Connector;
pub use builder::{App, Host, Listener, Mount, ServerBuilder};
#[cfg(feature = "admin")]
pub use cofferdam_admin::Admin;
#[cfg(feature = "client")]
pub use cofferdam_connector::client;
pub use cofferdam_connector::reactor::SocketOptions;
pub use cofferdam_connector::server::Limits;
pub use cofferdam_engine::spec::FenceBy;
pub use cofferdam_engine::{
    Body, BodyWriter, CutOff, Error, ErrorInfo, Explanation, Files, Handler, IntoHandler, Next,
    Outcome, Request, RequestExt, RequestInfo, Responder, Response, Result, Routes, RunningRequest,
    ServerError, ThreadInfo, Upgraded, Workers, handler_fn, reply, sse,
};
#[cfg(feature = "tower")]
pub use cofferdam_engine::{NextService, TowerService};
pub use cofferdam_monitor as monitor;
#[cfg(feature = "layer")]
pub use cofferdam_pool::layer;
pub use cofferdam_pool::{self as pool, Pool, task};
#[cfg(feature = "proxy")]
pub use cofferdam_proxy::{Forward, HealthCheck, HoldStreams, Proxy, Upstream};
pub use cofferdam_router::{ClientBy, Group, PatternError, RequestPattern};
#[cfg(feature = "telemetry")]
pub use cofferdam_telemetry::{AccessLog, Metrics, Webhook};
pub use http;
pub use server::Server;
#[cfg(feature = "signals")]
pub use signals::Signals;
pub use testing::{TestBody, TestServer};
#[cfg(feature = "upgrade")]
pub use upgrade::Upgrades;
#[cfg(feature = "xml")]
pub use xml::Domain;

#[cfg(all(doctest, feature = "signals"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
