//! The checked model: plain data that holds no positions in files.

mod application;
mod connection;
mod mail;
mod pool;
mod secret;
mod server;

pub use application::{
    Application, Condition, FileList, Handler, HandlerTarget, HealthCheck, HoldStreams, Proxy,
    ServiceGroup, Sticky, Upstream,
};
pub use connection::{
    Ajp13, ClientTls, Connection, ConnectionKind, Framing, Limits, Listener, Network, Reverse,
    ServerTls, Tcp,
};
pub use mail::{Login, Smtp, SmtpSecurity};
#[cfg(feature = "clap")]
pub use pool::parse_millis;
pub use pool::{Pool, PoolSettings, Watchdog};
pub use secret::Secret;
pub use server::{AccessLog, BlockedUrlPatterns, Server, VirtualHost, WebhookFormat};
