//! Turns JEUS-style `domain.xml` and `jeus-web-dd.xml` files into a checked model, or into a list
//! of every mistake in them, each with file, line, cause and fix.
//!
//! ```
//! use cofferdam_config::Loader;
//!
//! let domain = "
//! <domain><servers><server>
//!   <name>server1</name>
//!   <listeners><listener><name>web</name><listen-port>8080</listen-port></listener></listeners>
//!   <web-engine><web-connections><http-listener>
//!     <name>http1</name>
//!     <server-listener-ref>web</server-listener-ref>
//!     <thread-pool><min>4</min><max>16</max></thread-pool>
//!   </http-listener></web-connections></web-engine>
//! </server></servers></domain>";
//!
//! // Without `in_memory`, the loader reads the disk.
//! let loader = Loader::new().in_memory([("domain.xml", domain)]);
//! let server = loader.load("domain.xml", None)?.model;
//! assert_eq!(server.connections[0].pool.id, "connection/http1");
//!
//! let loader = Loader::new().in_memory([("domain.xml", domain.replace("max>", "maxx>"))]);
//! assert_eq!(
//!     loader.load("domain.xml", None).unwrap_err().to_string(),
//!     "domain.xml:8: <thread-pool> has no setting <maxx>; change it to <max>",
//! );
//! # Ok::<(), cofferdam_config::Diagnostics>(())
//! ```
//!
//! It runs nothing: it binds no port, resolves no host name and starts no thread. A limit that the
//! files leave out is `None` in the model, because the server owns the defaults.

mod diagnostic;
mod files;
mod jeus;
mod loader;
mod model;
mod read;
mod report;
mod schema;
mod validator;
mod xml;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use loader::{Loaded, Loader};
#[cfg(feature = "clap")]
pub use model::parse_millis;
pub use model::{
    AccessLog, Ajp13, Application, BlockedUrlPatterns, ClientTls, Condition, Connection,
    ConnectionKind, FileList, Framing, Handler, HandlerTarget, HealthCheck, HoldStreams, Limits,
    Listener, Login, Network, Pool, PoolSettings, Proxy, Reverse, Secret, Server, ServerTls,
    ServiceGroup, Smtp, SmtpSecurity, Sticky, Tcp, Upstream, VirtualHost, Watchdog, WebhookFormat,
};
pub use report::{PoolSummary, Report};
pub use validator::Finding;
